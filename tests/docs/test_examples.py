"""Runs each page's `sh` and `python` blocks in order, in a folder with bench.toml and runs/demo.

`<!-- needs: daemon -->` starts a simulated daemon for a block, and tests/packaging runs those that
need a `clone`. A line that ends in `# until Ctrl-C` is interrupted once it is waiting.
"""

import contextlib
import fcntl
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas
import pytest

from seadaq.bench.loading import BUILT_IN_BENCH
from seadaq.errors import DaemonError
from seadaq.stream import DEFAULT_STREAM
from seadaq.stream.client import Client
from tests.support.daemons import SEADAQ, wait_for
from tests.support.pages import PAGES, examples_of, name_of

pytestmark = [pytest.mark.long, pytest.mark.timeout(400)]

# The commands as they are typed, on this test's own endpoints.
WRAPPER = """#!/bin/bash
case $1 in
    calibrate | run | record | plot) own=(--stream {stream}) ;;
    bridge) own=(--stream {stream} --to {stream}.bridge) ;;
esac
exec {seadaq} "$1" "${{own[@]}}" "${{@:2}}"
"""


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """Made once, by whichever worker comes first."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with (shared / "demo.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (shared / "demo/report.html").exists():
            endpoints = [f"--{kind}=ipc://{shared}/{kind}" for kind in ("stream", "control")]
            options = ["--sim", "--lockstep", "--do=all", f"--out={shared}/demo", *endpoints]
            subprocess.run([*SEADAQ, "run", *options], check=True)
    return shared / "demo"


class Reader:
    """Types what a page says."""

    def __init__(self, folder, sockets, benches):
        self.folder, self.stream, self._benches = folder, f"ipc://{sockets}/stream", benches
        wrapper = sockets / "seadaq"
        wrapper.write_text(WRAPPER.format(stream=self.stream, seadaq=shlex.join(SEADAQ)))
        wrapper.chmod(0o755)
        path = os.pathsep.join([str(sockets), str(Path(sys.executable).parent), os.environ["PATH"]])
        env = os.environ | {"PATH": path, "QT_QPA_PLATFORM": "offscreen", "MPLBACKEND": "agg"}
        self._options = {"cwd": folder, "env": env, "stdin": subprocess.DEVNULL}

    def follow(self, example):
        code = example.code.replace(DEFAULT_STREAM, self.stream)
        with self._daemon() if example.needs == "daemon" else contextlib.nullcontext():
            if example.language == "python":
                (self.folder / "example.py").write_text(code)
                tester = ["-m", "pytest", "-p", "seadaq.testing"] * ("def test_" in code)
                self._run(sys.executable, *tester, "example.py")
            elif "# until Ctrl-C" in code:
                for line in code.splitlines():
                    self._interrupt(line)
            else:
                self._run("bash", "-e", "-o", "pipefail", "-c", code)

    def _run(self, *command):
        done = subprocess.run(command, capture_output=True, text=True, **self._options)
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}{done.stderr}"

    def _start(self, line):
        return self._benches.own(subprocess.Popen(["bash", "-c", f"exec {line}"], **self._options))

    def _interrupt(self, line):
        process = self._start(line)
        wait_for(lambda: process.poll() is not None or catches_sigterm(process))
        time.sleep(0.5)
        assert process.poll() is None, line
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0, line

    @contextlib.contextmanager
    def _daemon(self):
        process = self._start("seadaq run bench.toml --sim --lockstep --out runs/daemon")

        def answers():
            assert process.poll() is None
            with contextlib.suppress(DaemonError), contextlib.closing(Client()) as client:
                return client.status()["recorders"]

        wait_for(answers)
        yield
        process.terminate()
        assert process.wait(60) == 0


def catches_sigterm(process):
    """As each of these commands does once it has started."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    caught = int(status.partition("SigCgt:")[2].split()[0], 16)
    return status.startswith("Name:\tpython") and caught >> (signal.SIGTERM - 1) & 1


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)], ids=name_of)
def test_every_example_runs(page, demo, tmp_path, sockets, benches):
    shutil.copytree(demo, tmp_path / "runs/demo")
    shutil.copy(BUILT_IN_BENCH, tmp_path / "bench.toml")
    reader = Reader(tmp_path, sockets, benches)
    for example in examples_of(page):
        if example.needs != "clone":
            reader.follow(example)
    if page.name == "compare.md":
        assert_has_five_gains(tmp_path)


def assert_has_five_gains(folder):
    table, curves = (pandas.read_csv(folder / name) for name in ("kp.csv", "kp-bode.points.csv"))
    assert table["torque_loop.kp"].tolist() == [1, 2, 3, 4, 5]
    assert table["bandwidth_hz"].is_monotonic_increasing
    assert {*table["note"]} <= {*curves["series"]}
    assert {*curves["y_label"]} == {"magnitude (dB)", "phase (°)"}
    assert (folder / "kp-bode.pdf").read_bytes().startswith(b"%PDF")
