"""Scripting a running daemon."""

import contextlib
import os
import threading
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, cast

from seadaq.errors import DaemonError, DeviceError, InputError, SeadaqError
from seadaq.stream.control import Connection, find_control
from seadaq.stream.law import Law, LawThread, is_finite_number
from seadaq.stream.script import Row, ScriptSocket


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


_LIMITED = (
    "to keep the script stable and within the limits, the daemon changed its {}. Such rows have "
    "the flag SCRIPT_LIMITED, and `seadaq check` shows the stiffness and damping that are stable"
)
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
        self._script: ScriptSocket | None = None
        self._law: LawThread | None = None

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
            if self._script and os.getpid() == self._pid:
                self._script.close()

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

    def do(
        self,
        name: str,
        *,
        scale: float = 1.0,
        force: bool = False,
        law: Law | None = None,
        lease: float = 0.05,
        **keys: Any,
    ) -> Path | None:
        """Run an experiment. The motor must be armed, or disarmed for the kind "observe".

        Parameters
        ----------
        name : str
            A name in the bench file's `[experiments]`, or any name if `kind` is given.
        scale : float
            A factor on the amplitude and the offset.
        force : bool
            Turn the precheck's refusals into warnings.
        law : callable, optional
            Gets each tick's row, and returns a torque at the output, which joins the request. It
            runs in a thread, and may call `set_impedance`. If it raises, the daemon ramps down and
            `do` raises the same error. With a law, a new `name` needs only a `duration`.
        lease : float
            Seconds by which the law may be late before the daemon ramps down, at most 5.
        **keys
            Keys of the experiment to change for this run. With `kind`, they define a new one.
            `note` is any text: it goes into the recording, and labels it in `compare`.

        Returns
        -------
        pathlib.Path or None
            The recording, or None if the daemon runs with `--recorder none`.
        """
        fields = {"name": name, "scale": scale, "force": force, "keys": keys}
        reply = self._request("do", **fields) if law is None else self._run_law(law, lease, fields)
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

    def set_impedance(
        self,
        stiffness: float,
        damping: float,
        rest: float,
        torque: float = 0.0,
        *,
        lease: float = 0.2,
    ) -> None:
        """Add a spring, a damper and a torque at the load to the engaged controller.

        They are in force from the next tick, with no fade. An unstable request gets more damping,
        or else less stiffness. The daemon ramps down and disarms unless the next comes in time.

        Parameters
        ----------
        stiffness, damping : float
            At the output, in Nm/rad and Nm·s/rad. At a linear output, in N/m and N·s/m.
        rest : float
            In rad or m, from the zero.
        torque : float
            In Nm or N.
        lease : float
            Seconds within which the next call must come, at most 5.
        """
        values, script = (stiffness, damping, rest, torque), self._open_script()
        longest = script.longest_lease
        if not (all(map(is_finite_number, (*values, lease))) and 0 < lease <= longest):
            raise InputError(
                f"an impedance needs finite numbers and a lease up to {longest:g} s, and it has "
                f"{values!r:.200} and {lease!r:.20}"
            )
        if not script.plausible_rest[0] <= rest <= script.plausible_rest[1]:
            raise InputError(
                f"a rest of {rest:g} is far outside limits.travel", "give it in rad or m"
            )
        if self._law is None:
            script.receive_waiting()
            if not script.is_in_command:
                self._take_command(script)
            _warn_if_limited(script)
        script.send_impedance(values, lease)

    def ticks(self) -> Iterator[Row]:
        """Each tick's signals as it happens, until you leave the loop.

        In lockstep, the device waits for the loop's body. On the wall clock, a body that is too
        slow gets the newest row, and `row["lost"]` counts those that were skipped.

        Yields
        ------
        dict
            The signals of a recording's row by name, such as ``row["load_angle"]``.
        """
        self._refuse_in_law()
        script = self._open_script()
        script.restart_count()
        try:
            while True:
                script.follow()
                row = script.next_row()
                if script.was_stopped:
                    self._take_command(script)  # raises the cause
                _warn_if_limited(script)
                if row is not None:
                    yield row
                elif not self.status()["connected"]:
                    raise DeviceError("the device is not connected, so no ticks come")
        finally:
            script.pause()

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

    def _open_script(self) -> ScriptSocket:
        self._script = self._script or ScriptSocket(self._connection.endpoint)
        return self._script

    def _take_command(self, script: ScriptSocket) -> None:
        script.was_stopped = False
        self._request("impedance", script=script.number)
        script.is_in_command = True

    def _run_law(self, law: Law, lease: float, fields: dict[str, Any]) -> dict[str, Any]:
        """The law has a socket of its own, whose closing ends its thread."""
        self._refuse_in_law()
        if not callable(law):
            raise InputError(f"a law is a function of a row, and {law!r:.80} is not")
        if earlier := self._script:
            earlier.pause()
            earlier.is_in_command = False
        self._script = script = ScriptSocket(self._connection.endpoint)
        name = str(getattr(law, "__qualname__", type(law).__qualname__))[:200]
        thread, failure, reply = LawThread(law, script), None, {}
        self._law = thread
        thread.start()
        try:
            keys = {"script": script.number, "name": name, "lease": lease}
            reply = self._request("do", law=keys, **fields)
        except SeadaqError as error:
            failure = error
        finally:
            self._script, self._law = earlier, None
            thread.finish(failure)
        _warn_if_limited(script, stacklevel=4)
        return reply

    def _refuse_in_law(self) -> None:
        if threading.current_thread() is self._law:
            raise InputError("a law can call only set_impedance", "to stop, let it raise an error")

    def _request(self, command: str, **fields: Any) -> dict[str, Any]:
        self._refuse_in_law()
        if command in ("arm", "do", "set_point", "impedance", "stop"):
            self._may_be_in_command = command != "stop"
        if self._script and command not in ("status", "impedance"):
            self._script.pause()  # or a device in lockstep would wait for this call
            if command in ("arm", "stop", "reset"):
                self._script.is_in_command = False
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


def _warn_if_limited(script: ScriptSocket, stacklevel: int = 3) -> None:
    if script.limited:
        changes, script.limited = script.limited, []
        warnings.warn(_LIMITED.format(" and its ".join(changes)), stacklevel=stacklevel)
