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
    replay: str
    control: str


_last_to_arm: dict[str, Connection] = {}
"""By endpoint. If the garbage collector closed such a connection, the daemon would stop."""


class Client:
    """Commands a running daemon. Leaving the `with` block disarms the motor.

    Each method returns when its work is done. The daemon's warnings become Python warnings. After
    `arm`, this client is in command: the daemon stops if this process ends or is suspended.

    Parameters
    ----------
    name : str, optional
        The bench's name. The default is "bench", or else the only daemon that runs.
    control : str, optional
        The control socket, as "ipc://PATH", instead of `name`.

    Raises
    ------
    InputError
        From any method, for an invalid argument.
    DeviceError
        From any method, for a fault or a device that does not answer.
    DaemonError
        If no daemon answers, or its state or the precheck does not allow the command.
    """

    def __init__(self, name: str | None = None, *, control: str | None = None) -> None:
        self._connection = Connection(find_control(name, control))
        self._pid = os.getpid()
        self._may_be_in_command = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        # Do not hide the block's exception behind the lost daemon that may have caused it.
        ignored = (DaemonError,) if kind else ()
        with contextlib.closing(self), contextlib.suppress(*ignored):
            self.stop()

    def close(self) -> None:
        """Disconnect and release control of the motor. An armed daemon stays armed."""
        try:
            # A forked child has only a copy of the connection, which cannot send.
            if self._may_be_in_command and os.getpid() == self._pid:
                with contextlib.suppress(DaemonError):
                    self._connection.check_reachable()
                    self._connection.request("release")
        finally:
            self._may_be_in_command = False
            self._connection.close()

    def status(self) -> DaemonStatus:
        """Read the daemon's present state.

        Returns
        -------
        dict
            The keys of `seadaq status --json`, such as `state` ("disarmed", "armed" or "fault"),
            `fault`, `progress` (0 to 1), and `signals`: the newest row, in `units`.
        """
        return cast(DaemonStatus, self._request("status"))

    def zero(self, *, force: bool = False) -> None:
        """Zero the encoders and the load cell. The actuator must be disarmed, still and unloaded.

        Parameters
        ----------
        force : bool
            Zero even if the last zero shows a loaded spring, or a load outside `limits.travel`.
        """
        self._request("zero", force=force)

    def arm(self, controller: str | None = None, *, force: bool = False) -> None:
        """Enable the motor and fade in a controller. If already armed, fade to that controller.

        Parameters
        ----------
        controller : str, optional
            A name in the bench file's `[controllers]`. The default is zero torque.
        force : bool
            Turn the precheck's refusals into warnings.
        """
        self._request("arm", controller=controller, force=force, keep_command=True)

    def do(self, name: str, *, scale: float = 1.0, force: bool = False, **keys: Any) -> Path | None:
        """Run an experiment. The motor must be armed, or disarmed for the kind "observe".

        Parameters
        ----------
        name : str
            A name in the bench file's `[experiments]`, or any name if `kind` is given.
        scale : float
            A factor on the amplitude and the offset.
        force : bool
            Turn the precheck's refusals into warnings.
        **keys
            Keys of the experiment to change for this run. With `kind`, they define a new one.

        Returns
        -------
        pathlib.Path or None
            The recording, or None if the daemon runs with `--recorder none`.
        """
        reply = self._request("do", name=name, scale=scale, force=force, keys=keys)
        return Path(reply["recording"]) if reply["recording"] else None

    def set(self, values: Mapping[str, Any], *, force: bool = False) -> None:
        """Change dotted keys of the bench file, all at one tick and with no jump in torque.

        Parameters
        ----------
        values : dict
            Such as ``{"limits.motor_torque": 0.05}``. None removes a key. Limits can only tighten.
        force : bool
            Turn the precheck's refusals into warnings.
        """
        self._request("set", values=dict(values), force=force)

    def set_point(
        self,
        value: float,
        excite: Literal["motor_torque", "output_torque", "rest_angle"] = "output_torque",
        *,
        lease: float = 0.2,
    ) -> None:
        """Hold a set-point. The daemon ramps down and disarms unless the next comes in time.

        Parameters
        ----------
        value : float
            A torque in Nm or an angle in rad. At a linear output, in N or m.
        excite : {"output_torque", "motor_torque", "rest_angle"}
            What `value` sets. "rest_angle" needs a controller with a spring.
        lease : float
            Seconds within which the next set-point must come, at most 5.
        """
        self._request("set_point", value=value, excite=excite, lease=lease)

    def stop(self, *, now: bool = False) -> None:
        """Disarm, and wait until the device reports that the motor is off.

        Parameters
        ----------
        now : bool
            Cut the torque at once, instead of ramping it down over `limits.stop_time`.
        """
        self._request("stop", now=now)

    def reset(self) -> None:
        """Clear a latched fault, once its cause is removed. The daemon stays disarmed."""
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
