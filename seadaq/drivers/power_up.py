"""Whether a device is the one that an earlier process saw, and has stayed powered since."""

import itertools
import math
import time
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from seadaq.bench.tables.hardware import Device

_READING_ERROR = 0.5
"""Seconds between a driver's reading of its clock and ours of the host's, on a busy host."""
_DRIFT = 0.02
"""A driver's clock may have no crystal."""
_CLOCK_WRAPS_AT = 2**31 / 1000
_NINE_DIGITS = 10**8 / 1000


def host_time() -> float:
    """It runs on while the host sleeps, and nobody can set it."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class PowerUp(BaseModel):
    driver: str
    id: int
    port: str
    plugged_in: int | None
    """When the port's device file was made."""
    boot_id: int | None
    uptime: float | None
    uptime_read_at: float | None

    @classmethod
    def of(cls, device: Device, handshake: dict[str, Any]) -> Self:
        port = Path(device.port or "").resolve()
        return cls(
            driver=device.driver,
            id={"moteus": device.id or 1, "odrive": device.id or 0}.get(device.driver, 0),
            port=str(port),
            plugged_in=_plugged_in(port),
            **{key: handshake.get(key) for key in ("boot_id", "uptime", "uptime_read_at")},
        )

    def is_on_same_port(self, other: "PowerUp") -> bool:
        return (self.port, self.plugged_in) == (other.port, other.plugged_in)

    def continues(self, earlier: "PowerUp", *, simulated: bool) -> bool:
        if (self.driver, self.id, self.boot_id) != (earlier.driver, earlier.id, earlier.boot_id):
            return False
        # Two drivers on one supply start together. One that is still on its own port is not ours.
        is_still_there = _plugged_in(Path(earlier.port)) == earlier.plugged_in
        if is_still_there and not self.is_on_same_port(earlier):
            return False
        if self.uptime is None or earlier.uptime is None:
            return self.boot_id is not None or self.port == earlier.port
        passed = (self.uptime_read_at or 0) - (earlier.uptime_read_at or 0)
        allowed = _READING_ERROR + (0 if simulated else _DRIFT * passed)
        pairs = itertools.product(self._meanings(self.uptime), self._meanings(earlier.uptime))
        errors = (math.remainder(now - then - passed, _CLOCK_WRAPS_AT) for now, then in pairs)
        return min(map(abs, errors)) <= allowed

    def _meanings(self, uptime: float) -> list[float]:
        """An ODrive cuts a tenth digit off its milliseconds."""
        may_be_cut = self.driver == "odrive" and uptime >= _NINE_DIGITS
        return [uptime, 10 * uptime] if may_be_cut else [uptime]


def _plugged_in(port: Path) -> int | None:
    try:
        return port.stat().st_ctime_ns
    except OSError:
        return None
