"""A value that was found from data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameter:
    """One identified value.

    Attributes
    ----------
    value, std : float
        The estimate and its standard deviation. Both are NaN if it has no effect on the data.
    determined : bool
        False if the data cannot tell it from zero or from another parameter.
    remedy : str or None
        The experiment that would determine it.
    """

    value: float
    std: float
    determined: bool = True
    remedy: str | None = None

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% limits."""
        return self.value - 1.96 * self.std, self.value + 1.96 * self.std
