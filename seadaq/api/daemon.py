"""`start_daemon`: what `seadaq run` does without `--do`, for a script or a test."""

import contextlib
import json
import os
import tempfile
import time
from pathlib import Path
from typing import Self

from seadaq import errors
from seadaq.bench.schema import Bench
from seadaq.child import Child
from seadaq.errors import DaemonError, InputError
from seadaq.files.bench import load_bench
from seadaq.stream.client import Client


class RunningDaemon:
    """A daemon in its own process. It disarms and ends with the `with` block, or with this process.

    Attributes
    ----------
    client : Client
        Connected to it.
    bench : Bench
        As in its file, with its calibration.
    out : Path
        The folder of its recordings.
    simulated : bool
    stream, control : str
        Its endpoints, for `seadaq plot --stream` and `seadaq status --control`.
    pid : int
    """

    def __init__(
        self, bench: Bench, out: Path, client: Client, pid: int, opened: contextlib.ExitStack
    ) -> None:
        status = client.status()
        self.client, self.bench, self.out, self.pid = client, bench, out, pid
        self.simulated = status["simulated"]
        self.stream, self.control = status["stream"], status["control"]
        self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<RunningDaemon: {self.bench.name}{', simulated' * self.simulated}, to {self.out}>"

    def close(self) -> None:
        """Ramp the torque down, finish the recordings and end the daemon."""
        self._opened.close()


def start_daemon(
    bench: str | os.PathLike[str] | None = None,
    *,
    sim: bool = False,
    lockstep: bool = False,
    out: str | os.PathLike[str] | None = None,
    reset: bool = False,
    port: str | os.PathLike[str] | None = None,
    stream: str | None = None,
) -> RunningDaemon:
    """Start a daemon with its recorder, and connect to it. It is disarmed, and has no zero yet.

    Parameters
    ----------
    bench : path, optional
        The bench file. With `sim`, the default is the built-in bench.
    sim, lockstep : bool
        Whether a simulator is the device, and whether that waits for the host.
    out : path, optional
        The folder for the recordings. The default is runs/DATE-TIME.
    reset : bool
        Clear a fault from an earlier run.
    port : path, optional
        In place of `device.port`.
    stream : str, optional
        The stream's endpoint. By default the daemon has a private one, so several can run at once.

    Returns
    -------
    RunningDaemon

    Raises
    ------
    InputError, DeviceError, DaemonError
        If the bench file is invalid, or the device does not answer or is in use.
    """
    if not sim and (bench is None or lockstep):
        raise InputError(f"{'lockstep' if bench else 'starting with no bench file'} needs sim=True")
    if isinstance(bench, Bench):
        raise InputError("a daemon needs the path of the bench file, which its recordings keep")
    loaded, folder = load_bench(bench), Path(out or Path("runs", time.strftime("%Y%m%d-%H%M%S")))
    with contextlib.ExitStack() as opened:
        private = Path(opened.enter_context(tempfile.TemporaryDirectory(prefix="seadaq-")))
        endpoints = {"stream": stream or f"ipc://{private}/stream", "control": f"ipc://{private}/c"}
        options = {"sim": sim, "lockstep": lockstep, "reset": reset, "quiet": True}
        child = Child("seadaq.campaign")
        opened.callback(child.close)
        opened.callback(child.process.terminate)
        overrides = endpoints | {"port": port}
        line = {"bench": bench, "out": folder, "options": options, "overrides": overrides}
        if not (answer := child.ask(json.dumps(line, default=os.fspath))):
            raise DaemonError("the daemon ended as it started")
        if failure := json.loads(answer):
            raise getattr(errors, failure["kind"], DaemonError)(failure["error"])
        client = Client(control=endpoints["control"])
        opened.callback(_stop_and_close, client)
        return RunningDaemon(loaded, folder, client, child.process.pid, opened)


def _stop_and_close(client: Client) -> None:
    with contextlib.closing(client), contextlib.suppress(DaemonError):  # it has already ended
        client.stop()
