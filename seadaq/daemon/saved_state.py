"""A device's heat, latched fault and changed settings, saved in a file for the next process."""

import contextlib
import json
import math
import threading
from pathlib import Path
from typing import Any

from pydantic import BaseModel, field_validator

from seadaq.bench.schema import Bench
from seadaq.bench.tables.section import NonNegative, Number
from seadaq.daemon.clients.control_socket import own_runtime_directory
from seadaq.daemon.faults import EXPLANATIONS
from seadaq.drivers.base import ChangedSettings, Driver
from seadaq.drivers.power_up import PowerUp, host_time
from seadaq.drivers.settings_review import same_value
from seadaq.errors import DaemonError, WarningText
from seadaq.stream.control import SERVICE_DIRECTORY

Fault = tuple[str, float, float]  # the cause, the value and the limit

_SUFFIX = ".seadaq-memory"
_HEAT_STEP = 0.005  # the file is written when the heat has changed by this share of its limit


class _Record(BaseModel):
    power_up: PowerUp
    written_at: Number
    heat: NonNegative  # in Nm² s, at `written_at`
    cooling: NonNegative
    fault: Fault | None
    changed_settings: ChangedSettings = {}

    @field_validator("fault")
    @classmethod
    def _refuse_unknown_cause(cls, fault: Fault | None) -> Fault | None:
        if fault and fault[0] not in EXPLANATIONS:
            raise ValueError("unknown cause")
        return fault

    def heat_now(self, *, lockstep: bool) -> float:
        """In lockstep the device's time stands still while no host answers it."""
        passed = 0.0 if lockstep else max(host_time() - self.written_at, 0.0)
        return max(self.heat - self.cooling * passed, 0.0)


class SavedState:
    def __init__(self, bench: Bench, handshake: dict[str, Any], *, reset: bool = False) -> None:
        """Loads what earlier processes saved. A damaged file is replaced only with `reset`."""
        self._lockstep = bool(handshake.get("lockstep"))
        self._lock = threading.Lock()
        self._last_heat = math.inf
        self._failure: WarningText | None = None
        self.warnings: list[WarningText] = []
        self.warnings_shown = 0
        power_up, limits = PowerUp.of(bench.device, handshake), bench.limits
        port = power_up.port.strip("/").replace("/", "-")
        self._path = own_runtime_directory() / f"{port}-{power_up.id}{_SUFFIX}"
        self._record = _Record(power_up=power_up, written_at=0, heat=0, cooling=0, fault=None)
        try:
            earlier = self._find_earlier(simulated=handshake["simulated"])
        except (OSError, ValueError) as error:
            problem = (
                f"{self._path} is damaged or unreadable, so the device's last fault and its heat "
                "are unknown"
            )
            if not reset:
                raise DaemonError(problem, "check the bench, then pass --reset") from error
            self.warnings.append(WarningText(f"{problem}, and the motor is assumed hot"))
            if limits.continuous_motor_torque:
                self._record.heat, self._record.cooling = limits.heat, limits.cooling
        else:
            if earlier:
                self._record.heat = earlier.heat_now(lockstep=self._lockstep)
                self._record.cooling, self._record.fault = earlier.cooling, earlier.fault
                self._record.changed_settings = earlier.changed_settings
        # Some handshakes clear the driver's fault, so it has to be saved here.
        self._record.fault = self._record.fault or handshake.get("fault")
        self._record.written_at = host_time()
        self._write()
        if self._failure:
            raise DaemonError(self._failure.cause, self._failure.remedy)

    @property
    def heat(self) -> float:
        return self._record.heat_now(lockstep=self._lockstep)

    @property
    def fault(self) -> Fault | None:
        return self._record.fault

    def save_fault(self, fault: Fault | None) -> None:
        with self._lock:
            if fault is not self._record.fault:
                self._record.fault = fault
                self._write()

    def track_settings(self, driver: Driver) -> None:
        """`driver` then also puts back what a process that was killed or unplugged could not."""
        for name, (original, left) in self._record.changed_settings.items():
            found, used = driver.changed_settings.get(name, (left, left))
            if same_value(float(found), float(left)):
                driver.changed_settings[name] = original, used
        driver.on_restored = lambda: self._save_settings({})
        self._save_settings(driver.changed_settings)

    def save_heat(self, bench: Bench, heat: float, torque: float) -> None:
        """Call it often. `heat` is in Nm² s, and `torque` is the motor's present torque."""
        limits = bench.limits
        with self._lock:
            is_due = self._failure is not None
            if limits.continuous_motor_torque and heat != self._last_heat:
                # If this process is killed, the motor keeps heating until the next call is
                # due, and then until the device's watchdog runs out.
                rise, self._last_heat = max(heat - self._last_heat, 0.0), heat
                if torque**2 > limits.cooling:
                    heat = max(heat, min(heat + 2 * rise, limits.heat))
                    heat += torque**2 * bench.device.watchdog
                if abs(heat - self.heat) > _HEAT_STEP * limits.heat:
                    record, is_due = self._record, True
                    record.heat, record.cooling = heat, limits.cooling
                    record.written_at = host_time()
            if is_due:
                self._write()

    def _save_settings(self, changed: ChangedSettings) -> None:
        with self._lock:
            if changed != self._record.changed_settings:
                self._record.changed_settings = dict(changed)
                self._write()

    def _find_earlier(self, *, simulated: bool) -> _Record | None:
        """The device may have been on another port, or in use by the service."""
        records = [_read(self._path)] if self._path.exists() else []
        for folder in (self._path.parent, SERVICE_DIRECTORY):
            for path in folder.glob(f"*{_SUFFIX}"):
                # A damaged file is reported when its own port is opened.
                with contextlib.suppress(OSError, ValueError):
                    records.append(_read(path))
        now = self._record.power_up
        return max(
            (record for record in records if now.continues(record.power_up, simulated=simulated)),
            key=lambda record: (now.is_on_same_port(record.power_up), record.written_at),
            default=None,
        )

    def _write(self) -> None:
        record = self._record
        record.heat, record.written_at = self.heat, host_time()
        try:
            # No fsync: the file must survive the process, but not a reboot.
            draft = self._path.with_suffix(".seadaq-draft")
            draft.write_text(json.dumps(record.model_dump()))
            draft.replace(self._path)
        except OSError as error:
            failure = WarningText(
                f"cannot write {self._path} ({error.strerror}), so the next run would not know of "
                "a fault or of the motor's heat",
                "make room there, or set XDG_RUNTIME_DIR to another folder",
            )
            self.warnings += [failure] * (self._failure is None)
            self._failure = failure
        else:
            self._failure = None


def _read(path: Path) -> _Record:
    return _Record.model_validate(json.loads(path.read_text()))
