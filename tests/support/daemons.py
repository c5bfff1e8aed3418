"""Fixtures that run the real daemon against a simulator on a real pty."""

import contextlib
import io
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from seadaq.campaign.experiments import run_experiments
from seadaq.campaign.supervisor import Options
from seadaq.child import Child
from seadaq.cli.main import main
from seadaq.daemon.daemon import Daemon
from seadaq.errors import DaemonError
from seadaq.files.bench import read_bench_file
from seadaq.files.recording.load import load_recording
from seadaq.sim.simulator import Simulator
from seadaq.stream.client import Client
from tests.support.benches import write_bench
from tests.support.fork_server import ForkServer

SEADAQ = [sys.executable, "-P", "-m", "seadaq"]
TIMEOUT = 60

# Armed with "held" and locked, the motor holds about 0.02 Nm.
_PUSH = {"kind": "spring", "stiffness": 1, "rest": 0.2}
_DRAG = {"kind": "damper", "at": "motor", "damping": 0.03}
HOLDING = {
    "controllers": {"held": {"elements": {"push": _PUSH, "drag": _DRAG}}},
    "sim": {"fixture": "locked"},
}
LONG_STEP = {"kind": "step", "fixture": "locked", "amplitude": 0.02, "duration": 3600}
# No busy machine makes a command late at these settings.
FORGIVING = {"rate": 250, "delay_ticks": 25, "watchdog": 1.0}


def wait_for(condition, what="the condition"):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {TIMEOUT} s for {what}"
        time.sleep(0.005)
    return value


def in_background(work):
    """The future of `work()`, which runs in a thread of its own."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future


@dataclass
class Running:
    """A daemon, its simulator, and a client of it."""

    simulator: Simulator
    bench_path: Path
    out: Path
    stream: str
    control: str
    client: Client = None
    daemon: Daemon = None
    """Set if it runs in the test's own process."""
    recorder: Child = None
    process: subprocess.Popen = None
    log: Path = None

    def arm(self, controller=None):
        self.client.zero()
        self.client.arm(controller)
        return self

    def until(self, condition):
        """The first status that meets `condition`."""
        return wait_for(lambda: condition(status := self.client.status()) and status)

    def fault(self):
        return self.until(lambda status: status["fault"])["fault"]

    def hold(self):
        """Arm the controller of HOLDING, and wait until its damper's torque has decayed."""
        self.arm("held")
        self.client.do(
            "pause", kind="step", fixture="locked", controller="held", amplitude=0, duration=1
        )
        return self

    def start(self, experiment):
        """The future of an experiment that another client has begun."""

        def run():
            with contextlib.closing(Client(control=self.control)) as client:
                return client.do(experiment)

        future = in_background(run)
        self.until(lambda status: status["progress"] or future.done())
        return future

    def pass_ticks(self, ticks):
        last = self.simulator.state()["tick"] + ticks
        wait_for(lambda: self.simulator.state()["tick"] >= last)


class Benches:
    """Each method takes changes to the paper's FSEA, as `bench_table` does."""

    def __init__(self, opened, folder, sockets):
        self._opened, self._folder, self._sockets = opened, folder, sockets
        self._count = 0

    def write(self, **changes):
        """A bench file with endpoints of its own."""
        self._count += 1
        endpoints = {
            "stream": f"ipc://{self._sockets}/stream{self._count}",
            "control": f"ipc://{self._sockets}/control{self._count}",
        }
        changes["endpoints"] = endpoints | changes.get("endpoints", {})
        return write_bench(self._folder / f"bench{self._count}.toml", **changes)

    def simulated(self, *, lockstep=True, **changes):
        """A simulator and a bench file that names its port, with no daemon yet."""
        written = read_bench_file(self.write(**changes)).bench
        simulator = Simulator(written, lockstep=lockstep, keep_truth=True)
        self._opened.enter_context(simulator)
        ports = simulator.bench.model_dump(include={"device", "sensor_device"}, exclude_none=True)
        path = self.write(**changes | ports)
        endpoints = read_bench_file(path).bench.endpoints
        return Running(simulator, path, path.with_suffix(""), endpoints.stream, endpoints.control)

    def in_process(self, *, lockstep=True, records=False, **changes):
        """Quick to start, since only the simulator is another process."""
        running = self.simulated(lockstep=lockstep, **changes)
        running.daemon = Daemon(read_bench_file(running.bench_path), records=records)
        self._opened.enter_context(running.daemon)
        return self.connect(running)

    def with_recorder(self, **changes):
        """`in_process`, with the recorder that `seadaq run` would start."""
        running = self.in_process(records=True, **changes)
        replay = running.daemon.state.endpoints["replay"]
        options = f"--stream={running.stream}", f"--replay={replay}", f"--out={running.out}"
        running.recorder = Child("seadaq.recorder", *options)
        self._opened.callback(running.recorder.close)
        return running

    def as_process(self, *options, lockstep=True, **changes):
        """`seadaq run` with `options`, and with its own recorder unless they say otherwise."""
        return self.launch(self.simulated(lockstep=lockstep, **changes), *options)

    def launch(self, running, *options, **popen):
        running.log = self._folder / f"{running.bench_path.stem}.log"
        with running.log.open("a") as log:
            arguments = ["run", running.bench_path, "--out", running.out, *options]
            running.process = self.spawn(*arguments, **{"stderr": log} | popen)
        return self.connect(running)

    def spawn(self, *arguments, constants=None, **popen):
        """Any `seadaq` command as a process, which is killed when the test ends.

        `constants` replaces module constants in it, by dotted name, to shorten a timeout.
        """
        command = [*SEADAQ, *map(str, arguments)]
        if constants:
            lines = [f"import {k.rpartition('.')[0]}; {k} = {v!r}" for k, v in constants.items()]
            command[2:4] = "-c", "\n".join([*lines, "import seadaq.__main__"])
        return self.own(subprocess.Popen(command, **{"stdin": subprocess.DEVNULL} | popen))

    def own(self, process):
        self._opened.enter_context(process)
        self._opened.callback(process.kill)
        return process

    def connect(self, running):
        def connected():
            if running.process:
                assert running.process.poll() is None, running.log.read_text()
            with contextlib.suppress(DaemonError):
                return Client(control=running.control)

        running.client = wait_for(connected, "the daemon")
        self._opened.callback(running.client.close)
        return running

    def characterise(self, *names, lockstep=True, **changes):
        """The JSON of `seadaq run --sim --do`, with each of its recordings opened."""
        path = self.write(**changes)
        arguments = ["run", str(path), "--sim", "--json", f"--out={path.with_suffix('')}"]
        arguments += ["--lockstep"] * lockstep + [f"--do={name}" for name in names]
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            assert main(arguments) == 0
        result = json.loads(printed.getvalue())
        opened = {name: load_recording(path) for name, path in result["recordings"].items()}
        return result | {"recordings": opened}

    def record(self, name, **changes):
        """One recording of `seadaq run --sim --lockstep --do`, without analysis and datasheet."""
        path = self.write(**changes)
        options = Options(path.with_suffix(""), sim=True, lockstep=True)
        outcome = run_experiments(read_bench_file(path), options, [name])
        assert outcome.failure is None
        return load_recording(outcome.recordings[name])


def children_of(process):
    """The ids of a process's children, by the module that each runs."""
    ids = []
    for task in Path(f"/proc/{process.pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a thread has just ended
            ids += map(int, (task / "children").read_text().split())
    commands = {pid: Path(f"/proc/{pid}/cmdline").read_text().split("\0") for pid in ids}
    return {words[3]: pid for pid, words in commands.items() if len(words) > 3}


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


@pytest.fixture(scope="session", autouse=True)
def forked_simulators():
    with contextlib.closing(ForkServer()) as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr("seadaq.sim.simulator.Child", server.start_child)
        yield


@pytest.fixture
def benches(tmp_path, sockets):
    """Starts daemons and simulators, and ends them with the test."""
    with contextlib.ExitStack() as opened:
        yield Benches(opened, tmp_path, sockets)
