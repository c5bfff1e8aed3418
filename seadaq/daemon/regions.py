"""The stable region for a script's impedance, which the tick gets with each controller."""

import numpy as np

from seadaq.analysis.design.impedance import region_of
from seadaq.bench.schema import Bench
from seadaq.model.stable_region import StableRegion

_UNLIMITED = StableRegion(np.array([0, 1e12]), np.zeros(2), np.full(2, 1e12))
_IRRELEVANT = {"controllers", "experiments", "sim"}


class Regions:
    """Keeps them for the present bench, since each experiment may switch the controller."""

    def __init__(self) -> None:
        self._bench, self._found = "", dict[str, StableRegion | None]()

    def of(self, bench: Bench, controller: str | None, *, force: bool) -> StableRegion | None:
        """None if nothing is known to be stable. With `force`, everything is then allowed."""
        if controller is None:
            return None
        if (text := bench.model_dump_json(exclude=_IRRELEVANT)) != self._bench:
            self._bench, self._found = text, {}
        config = bench.controllers[controller]
        if (key := config.model_dump_json()) not in self._found:
            self._found = dict(list(self._found.items())[-15:]) | {key: region_of(bench, config)}
        return self._found[key] or (_UNLIMITED if force else None)
