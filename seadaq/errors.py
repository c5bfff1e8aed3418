"""The errors and warnings that seadaq reports. Each has a cause and, where known, a remedy."""

from typing import Self


class SeadaqError(Exception):
    """The base of every error that is shown to the user without a traceback.

    ``str(error)`` is "source: cause: remedy", without the parts that are None.

    Attributes
    ----------
    cause : str
        What happened, with values and units.
    remedy : str or None
        What the user can do about it.
    source : str or None
        The port or file that it concerns.
    """

    exit_status = 1

    def __init__(
        self, cause: str = "", remedy: str | None = None, *, source: str | None = None
    ) -> None:
        super().__init__(cause)
        self.cause, self.remedy, self.source = cause, remedy, source

    def __str__(self) -> str:
        return ": ".join(str(part) for part in (self.source, self.cause, self.remedy) if part)


class InputError(SeadaqError):
    """Wrong usage, or a file with invalid contents."""

    exit_status = 2


class AnalysisError(SeadaqError):
    """The data cannot support the result that was asked for."""


class DeviceError(SeadaqError):
    """The port or its device is missing, silent, unsuitable or in a fault."""


class DaemonError(SeadaqError):
    """The daemon cannot be reached, or refuses a request in its present state."""


class WarningText(str):
    """The string "cause: remedy", which also keeps the two parts as attributes."""

    cause: str
    remedy: str | None

    def __new__(cls, cause: str, remedy: str | None = None) -> Self:
        text = super().__new__(cls, f"{cause}: {remedy}" if remedy else cause)
        text.cause, text.remedy = cause, remedy
        return text
