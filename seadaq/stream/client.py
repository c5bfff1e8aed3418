"""Scripting a running daemon."""

import contextlib
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, cast

from seadaq.errors import DaemonError
from seadaq.stream.control import Connection, find_control


class Fault(TypedDict):
    cause: str
    value: float | None
    limit: float | None
    unit: str
    message: str
    remedy: str


class DaemonStatus(TypedDict):
    name: str
    state: Literal["disarmed", "armed", "fault"]
    fault: Fault | None
    connected: bool
    motor_on: bool
    zeroed: bool
    controller: str | None
    in_command: str | None
    experiment: str | None
    progress: float | None
    rate: float
    tick: int | None
    late: int
    lost: int
    bad_frames: int
    recorders: int
    simulated: bool
    signals: dict[str, float]
    units: dict[str, str]
    run: str
    stream: str
    control: str


_last_to_arm: dict[str, Connection] = {}
"""By endpoint. If the garbage collector closed such a connection, the daemon would stop."""


class Client:
    """Each call returns when its work is done, or raises. Leaving the `with` block disarms.

    After `arm` it is in command: the daemon stops if this process ends or is suspended.
    """

    def __init__(self, name: str | None = None, *, control: str | None = None) -> None:
        self._connection = Connection(find_control(name, control))
        self._pid = os.getpid()
        self._may_be_in_command = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        # An error on its way out says more than the lost daemon that may have caused it.
        ignored = (DaemonError,) if kind else ()
        with contextlib.closing(self), contextlib.suppress(*ignored):
            self.stop()

    def close(self) -> None:
        """Disconnect, and leave the daemon as it is. This hands the command back."""
        try:
            # A forked child has only a copy of the connection, which carries nothing.
            if self._may_be_in_command and os.getpid() == self._pid:
                with contextlib.suppress(DaemonError):
                    self._connection.check_reachable()
                    self._connection.request("release")
        finally:
            self._may_be_in_command = False
            self._connection.close()

    def status(self) -> DaemonStatus:
        return cast(DaemonStatus, self._request("status"))

    def zero(self, *, force: bool = False) -> None:
        """Take the zero, disarmed and still. `force` takes it though the spring seems loaded."""
        self._request("zero", force=force)

    def arm(self, controller: str | None = None, *, force: bool = False) -> None:
        """Fade in a controller, or zero torque. `force` overrides the precheck."""
        self._request("arm", controller=controller, force=force, keep_command=True)

    def do(self, name: str, *, scale: float = 1.0, force: bool = False, **keys: Any) -> Path | None:
        """Run an experiment and return its recording, which is None under `--recorder none`.

        `keys` change the bench file's experiment for this run or, with `kind`, define a new one.
        """
        reply = self._request("do", name=name, scale=scale, force=force, keys=keys)
        return Path(reply["recording"]) if reply["recording"] else None

    def set(self, values: Mapping[str, Any], *, force: bool = False) -> None:
        """Change dotted keys of the bench file, all at one tick and with no jump in torque."""
        self._request("set", values=dict(values), force=force)

    def set_point(
        self,
        value: float,
        excite: Literal["motor_torque", "output_torque", "rest_angle"] = "output_torque",
        *,
        lease: float = 0.2,
    ) -> None:
        """Hold `value`. The daemon ramps down and disarms unless another comes within `lease` s."""
        self._request("set_point", value=value, excite=excite, lease=lease)

    def stop(self, *, now: bool = False) -> None:
        """Ramp down, or cut at once, and wait until the device reports the motor off."""
        self._request("stop", now=now)

    def reset(self) -> None:
        """Clear a latched fault. The daemon stays disarmed."""
        self._request("reset")

    def _request(self, command: str, **fields: Any) -> dict[str, Any]:
        if command in ("arm", "do", "set_point", "stop"):
            self._may_be_in_command = command != "stop"
        try:
            reply = self._connection.request(command, None, **fields)
        except KeyboardInterrupt:
            # At a prompt or in a notebook, there is no `with` block to leave.
            if command in ("arm", "do"):
                self.stop()
            elif command == "stop":
                self._connection.request("stop", now=True)
            raise
        if command == "arm":
            _last_to_arm[self._connection.endpoint] = self._connection
        for warning in reply.pop("warnings", ()):
            warnings.warn(warning, stacklevel=3)
        return reply
