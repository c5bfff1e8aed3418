"""The units, by systemd's own tools and by running their command lines. None is installed."""

import configparser
import os
import re
import shlex
import socket
import subprocess
import sysconfig
from pathlib import Path

import pytest

from seadaq.daemon import realtime
from seadaq.files.recording.load import load_recording
from seadaq.stream.control import SERVICE_DIRECTORY
from tests.support.daemons import FORGIVING, TIMEOUT, wait_for
from tests.support.tools import require

FOLDER = Path(__file__).parents[2] / "systemd"
DAEMON, RECORDER = UNITS = ("seadaq.service", "seadaq-recorder.service")
INSTALLED = {"/opt/seadaq/bin": sysconfig.get_path("scripts")}


def relocated(text, places):
    for written, here in places.items():
        text = text.replace(written, str(here))
    return text


def service(unit):
    parser = configparser.ConfigParser(strict=False, interpolation=None)
    parser.read(FOLDER / unit)
    return parser["Service"]


def analyze(*arguments):
    command = [require("systemd-analyze"), "--no-pager", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def system_calls(group):
    names = analyze("syscall-filter", group).stdout.split("\n")[1:]
    for name in filter(None, map(str.strip, names)):
        if name.startswith("@"):
            yield from system_calls(name)
        elif not name.startswith("#"):
            yield name


def test_systemd_has_nothing_to_say_against_the_units(tmp_path):
    for unit in UNITS:
        (tmp_path / unit).write_text(relocated((FOLDER / unit).read_text(), INSTALLED))
    # A misspelt key is only a message, so the status alone would not do.
    done = analyze("verify", "--recursive-errors=no", *(tmp_path / unit for unit in UNITS))
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.mark.parametrize("unit", UNITS)
def test_systemd_rates_the_exposure_at_most_2_5_of_10(unit):
    done = analyze("security", "--offline=true", "--threshold=25", FOLDER / unit)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give the files their owner")
def test_sysusers_makes_the_user_and_group_of_both_units(tmp_path):
    (tmp_path / "etc").mkdir()
    command = [require("systemd-sysusers"), "--root", tmp_path, FOLDER / "seadaq.sysusers"]
    subprocess.run(command, check=True, capture_output=True)
    user, group = ((tmp_path / "etc" / name).read_text().split(":") for name in ("passwd", "group"))
    assert {(service(unit)["User"], service(unit)["Group"]) for unit in UNITS} == {
        (user[0], group[0])
    }
    assert user[-1].strip().endswith("nologin")


def test_the_daemons_unit_allows_its_priority_and_is_where_commands_look():
    assert service(DAEMON).getint("LimitRTPRIO") >= realtime.PRIORITY
    assert Path("/run", service(DAEMON)["RuntimeDirectory"]) == SERVICE_DIRECTORY


def test_the_daemons_unit_keeps_its_memory_and_can_see_its_clients():
    assert service(DAEMON)["RuntimeDirectoryPreserve"] == "yes"
    assert "ProtectProc" not in service(DAEMON)


class Started:
    """A unit's command line, with its notify socket, under a trace of calls outside its filter."""

    def __init__(self, benches, sockets, unit, places, *options):
        self._service, self._trace = service(unit), sockets / f"{unit}.trace"
        self.manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.manager.bind(str(sockets / unit))
        self.manager.settimeout(TIMEOUT)
        allowed = set(system_calls(self._service["SystemCallFilter"])) - {"socket"}
        traced = "!" + ",".join(f"?{name}" for name in allowed)
        tracer = [require("strace"), "-Dfqq", "--seccomp-bpf", "-o", self._trace]
        tracer += ["-e", "signal=none", "-e", f"trace={traced}"]
        command = shlex.split(relocated(self._service["ExecStart"], INSTALLED | places))
        written = shlex.split(relocated(self._service.get("Environment", ""), places))
        environment = os.environ | dict(setting.split("=") for setting in written)
        environment |= {
            "NOTIFY_SOCKET": str(sockets / unit),
            "RUNTIME_DIRECTORY": str(places["/run"]),
        }
        self.process = benches.own(
            subprocess.Popen(
                [*tracer, *command, *options],
                env=environment,
                cwd=places["/nonexistent"],
                stdin=subprocess.DEVNULL,
            )
        )

    def hear(self):
        return self.manager.recv(4096).decode().split("\n")

    def wait_for(self, message):
        wait_for(lambda: message in self.hear(), message)

    def stop(self):
        self.process.terminate()
        self.wait_for("STOPPING=1")
        assert self.process.wait(self._service.getint("TimeoutStopSec")) == 0
        self.manager.close()
        calls = re.findall(r"^\d+ +(\w+)\((\w*)", self._trace.read_text(), re.MULTILINE)
        assert {name for name, _ in calls} == {"socket"}
        assert {family for _, family in calls} <= set(
            self._service["RestrictAddressFamilies"].split()
        )


def test_the_command_lines_notify_record_and_stop_within_their_filters(benches, sockets, tmp_path):
    running = benches.simulated(
        lockstep=False,
        device=FORGIVING,
        endpoints={"stream": "tcp://127.0.0.1:*", "control": None},
        sim={"fixture": "locked"},
    )
    places = {
        "/etc/seadaq/bench.toml": running.bench_path,
        "/var/lib/seadaq": tmp_path / "state",
        "/var/cache/seadaq": tmp_path / "cache",
        "/run": sockets / "run",
        "/nonexistent": tmp_path / "root",
    }
    places["/nonexistent"].mkdir()
    assert {service(unit)["Type"] for unit in UNITS} == {"notify"}

    daemon = Started(benches, sockets, DAEMON, places)
    assert daemon.hear() == ["READY=1"]
    assert daemon.hear() == ["WATCHDOG=1", "STATUS=disarmed"]
    running.control = f"ipc://{sockets}/run/bench.sock"
    client = benches.connect(running).client
    # The test has a port of its own, which is all that differs from the unit.
    recorder = Started(benches, sockets, RECORDER, places, f"--stream={client.status()['stream']}")
    assert recorder.hear() == ["READY=1"]
    assert recorder.hear() == recorder.hear() == ["WATCHDOG=1"]

    running.arm().client.do("sweep", band=[5, 50], duration=1, fixture="locked")
    daemon.wait_for("STATUS=armed")
    assert running.simulator.state()["enabled"]
    daemon.stop()
    assert not running.simulator.state()["enabled"]
    recorder.stop()
    assert load_recording(tmp_path / "state/sweep.mcap").outcome == "done"
    assert (tmp_path / "state/sweep.frf.png").exists()
    assert not list(places["/nonexistent"].iterdir()), "a service cannot write where it starts"
