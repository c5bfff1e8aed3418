"""Each contender as a process, answering the timing device on a pty."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

from benchmarks.compiling import ROOT, program
from seadaq import Client, DaemonError
from seadaq.files.bench import load_bench

BENCH = ROOT / "benchmarks/bench.toml"
DELAY = 0.002
"""Seconds. A shorter one ends in the lateness fault whenever a virtual machine is starved."""
_PATIENCE = 30


@dataclass
class Timing:
    seconds: NDArray[np.float32]
    """From each sample written to its answer read; infinite where none came."""
    late: NDArray[np.bool_]
    cpu: float
    """The host's, in seconds a tick."""

    def percentile(self, share: float) -> float:
        return float(np.percentile(self.seconds, share, method="nearest"))


@dataclass
class Host:
    device: subprocess.Popen[bytes]
    process: subprocess.Popen[bytes]
    rate: int
    neighbour: subprocess.Popen[bytes] | None = field(default=None, kw_only=True)

    def freeze(self) -> None:
        """So that it costs the other contenders nothing. The device's time stands still too."""
        for pid in self._pids():
            os.kill(pid, signal.SIGSTOP)

    def thaw(self) -> None:
        for pid in reversed(self._pids()):
            os.kill(pid, signal.SIGCONT)

    def _pids(self) -> list[int]:
        pid = self.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        neighbours = [self.neighbour.pid] if self.neighbour else []
        return [self.device.pid, pid, *map(int, children), *neighbours]

    def start_timing(self, seconds: float) -> None:
        self._count, self._before = round(seconds * self.rate), self._clocks()
        cast(IO[bytes], self.device.stdin).write(b"%d\n" % self._count)
        cast(IO[bytes], self.device.stdin).flush()

    def finish_timing(self) -> Timing:
        answer = cast(IO[bytes], self.device.stdout).read(5 * self._count)
        cpu, wall = self._clocks() - self._before
        seconds = np.frombuffer(answer, np.float32, self._count)
        late = np.frombuffer(answer, np.bool_, offset=seconds.nbytes)
        return Timing(seconds, late, cpu / wall / self.rate)

    def timed(self, seconds: float) -> Timing:
        self.start_timing(seconds)
        return self.finish_timing()

    def _clocks(self) -> NDArray[np.float64]:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        cpu = 1e-9 * sum(int(thread.read_text().split()[0]) for thread in threads)
        return np.array([cpu, time.monotonic()])


@dataclass
class DaemonHost(Host):
    client: Client
    control: str
    stream: str
    recording: Future[Path | None] = field(init=False)


@contextlib.contextmanager
def running(*command: Any, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen([str(word) for word in command], cwd=ROOT, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def cores_awake() -> Iterator[None]:
    """As the kernel's idle=poll does. Waking a core can take longer than all that is measured."""
    with contextlib.ExitStack() as spinning:
        for core in os.sched_getaffinity(0):
            spinning.enter_context(running(program("awake"), core))
        yield


@contextlib.contextmanager
def _device(rate: int, *mode: str) -> Iterator[tuple[subprocess.Popen[bytes], str]]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(program("device"), rate, round(DELAY * rate), *mode, **pipes) as device:
        yield device, cast(IO[bytes], device.stdout).readline().decode().strip()


def _once_answering(host: Host) -> Host:
    deadline = time.monotonic() + _PATIENCE
    while host.timed(0.1).late.mean() > 0.9:
        assert time.monotonic() < deadline, "the host does not keep up"
    return host


@contextlib.contextmanager
def echo(rate: int, *, busy: bool = False) -> Iterator[Host]:
    spinner = (sys.executable, "-c", "from benchmarks.busy_daemon import spin; spin()")
    with (
        running(*spinner) if busy else contextlib.nullcontext() as neighbour,
        _device(rate, "streaming") as (device, port),
        running(program("echo"), port) as process,
    ):
        yield _once_answering(Host(device, process, rate, neighbour=neighbour))


@contextlib.contextmanager
def plain_python(rate: int) -> Iterator[Host]:
    script = (sys.executable, "-m", "benchmarks.plain_loop")
    with (
        tempfile.TemporaryDirectory() as folder,
        _device(rate, "streaming") as (device, port),
        running(*script, port, rate, round(DELAY * rate), f"ipc://{folder}/stream") as process,
    ):
        yield _once_answering(Host(device, process, rate))


@contextlib.contextmanager
def armed_daemon(
    rate: int, *, busy: bool = False, env: dict[str, str] | None = None
) -> Iterator[DaemonHost]:
    """`seadaq run` with its recorder, and the controller engaged."""
    with contextlib.ExitStack() as opened:
        folder = Path(opened.enter_context(tempfile.TemporaryDirectory()))
        device, port = opened.enter_context(_device(rate))
        text = BENCH.read_text().replace("rate = 1000\n", f"rate = {rate}\n")
        text = text.replace("delay_ticks = 2\n", f"delay_ticks = {round(DELAY * rate)}\n")
        (path := folder / "bench.toml").write_text(text)
        assert load_bench(path).device.rate == rate
        stream, control = f"ipc://{folder}/stream", f"ipc://{folder}/control"
        command = [
            sys.executable,
            "-m",
            "benchmarks.busy_daemon" if busy else "seadaq",
            "run",
            path,
        ]
        command += [f"--port={port}", f"--stream={stream}", f"--control={control}"]
        log = opened.enter_context((folder / "log").open("w"))
        process = opened.enter_context(running(*command, f"--out={folder}", stderr=log, env=env))
        client = opened.enter_context(_connected(control, process, folder / "log"))
        client.zero()
        client.arm("soft")
        yield DaemonHost(device, process, rate, client, control, stream)
        status = client.status()
        assert status["state"] == "armed", status["fault"]


@contextlib.contextmanager
def daemon(
    rate: int, *, busy: bool = False, seconds: float = 600, env: dict[str, str] | None = None
) -> Iterator[DaemonHost]:
    """In an experiment that lasts `seconds`."""
    with ThreadPoolExecutor(1) as waiter, armed_daemon(rate, busy=busy, env=env) as host:
        host.recording = waiter.submit(_sway, host.control, seconds)
        while not host.client.status()["progress"]:
            assert not host.recording.done(), host.recording.result()
            time.sleep(0.05)
        if busy:
            host.process.send_signal(signal.SIGUSR1)
        yield host


def _sway(control: str, seconds: float) -> Path | None:
    with contextlib.closing(Client(control=control)) as client:
        return client.do("sway", duration=seconds)


def _connected(control: str, process: subprocess.Popen[bytes], log: Path) -> Client:
    while process.poll() is None:
        with contextlib.suppress(DaemonError):
            return Client(control=control)
        time.sleep(0.05)
    raise RuntimeError(log.read_text())
