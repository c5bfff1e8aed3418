"""A bare `seadaq stop` reaches every daemon in the test's own runtime directory."""

import signal
import subprocess

import pytest

from seadaq.daemon.daemon import Daemon
from seadaq.files.bench import read_bench_file
from tests.support.daemons import HOLDING, wait_for


@pytest.fixture(autouse=True)
def service(monkeypatch, sockets):
    """In place of the machine's own."""
    monkeypatch.setattr("seadaq.stream.control.SERVICE_DIRECTORY", sockets / "service")
    return sockets / "service"


def at_default_endpoint(benches, folder, name):
    running = benches.simulated(name=name, endpoints={"control": None}, **HOLDING)
    running.control = f"ipc://{folder}/{name}.sock"
    return running, Daemon(read_bench_file(running.bench_path), records=False)


def is_off(running):
    state = running.simulator.state()
    return (state["torque"], state["enabled"]) == (0, False)


def test_it_stops_them_all_wherever_their_sockets_are(benches, cli, sockets, service, monkeypatch):
    idle, first = at_default_endpoint(benches, sockets, "bench")
    with monkeypatch.context() as patch:
        patch.setenv("RUNTIME_DIRECTORY", str(service))
        knee, second = at_default_endpoint(benches, service, "knee")
    with first, second:
        armed = [benches.connect(knee), benches.in_process(name="ankle", **HOLDING)]
        for running in armed:
            running.arm("held")
        assert cli("stop", "--name", "bench").out == "disarmed\n"
        assert not any(map(is_off, armed))
        stopped = cli("stop")
        assert (stopped.status, all(map(is_off, armed))) == (0, True)
        names = sorted(line.partition(": disarmed")[0] for line in stopped.out.splitlines())
        assert names == ["ankle", "bench", "knee"]
        result, single = cli("stop", "--json").json, cli("stop", "--json", "--name=bench").json
        assert result.keys() == single.keys() | {"daemons"}
        assert (result["control"], len(result["daemons"])) == (idle.control, 3)
    assert not list(service.glob("*.sock*"))


def test_a_frozen_or_dead_daemon_hides_no_other(benches, cli, monkeypatch, sockets):
    monkeypatch.setattr("seadaq.stream.control.ANSWER_TIME", 1.5)
    frozen = benches.as_process("--recorder=none")
    armed = benches.in_process(name="ankle", **HOLDING).arm("held")
    frozen.process.send_signal(signal.SIGSTOP)
    # The service's directory is the test's own here too.
    text = "import pathlib, seadaq.stream.control as c, seadaq.cli.main as m; "
    text += f"c.SERVICE_DIRECTORY = pathlib.Path({str(sockets)!r}); c.ANSWER_TIME = 60; "
    command = [frozen.process.args[0], "-c", text + "exit(m.main(['stop']))"]
    stop = benches.own(subprocess.Popen(command, stdout=-1, stderr=-1, text=True))
    assert stop.stdout.readline().startswith("ankle: disarmed")
    assert (is_off(armed), stop.poll()) == (True, None)

    outcome = cli("stop", "--json")
    assert (outcome.status, "state" in outcome.json) == (1, False)
    assert f"{frozen.control} is not confirmed" in outcome.json["error"]
    assert [each.get("state") for each in outcome.json["daemons"]] == [None, "disarmed"]

    frozen.process.kill()
    assert (stop.wait(), "not confirmed" in stop.stderr.read()) == (1, True)
    armed.client.arm("held")
    wait_for(lambda: frozen.process.poll() is not None)
    assert (cli("stop").status, is_off(armed)) == (0, True)


def test_with_no_daemon_it_says_so(cli):
    outcome = cli("stop")
    assert (outcome.status, "no daemon answers" in outcome.err) == (1, True)
