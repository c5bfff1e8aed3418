"""The daemon as an unprivileged user, and another user who may not command it."""

import json
import os
import subprocess

import pytest

from tests.support.daemons import FORGIVING, SEADAQ
from tests.support.tools import require, unavailable

OWNER, STRANGER = 61001, 61002
# The clone and the interpreter may lie where only root can read, so both users may read any file.
# That gives no right to write, which is what connecting to a socket needs.
READ_ANYTHING = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]


def unprivileged(user):
    """What to put before a command to run it as `user`."""
    limits = [require("prlimit"), "--rtprio=0", "--memlock=0"]
    identity = [f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    return [*limits, require("setpriv"), *identity, *READ_ANYTHING]


@pytest.mark.skipif(os.getuid() != 0, reason="only root can become two other users")
def test_an_unprivileged_daemon_obeys_its_owner_and_not_a_stranger(benches, sockets):
    if subprocess.run([*unprivileged(OWNER), "true"]).returncode:
        unavailable("root lacks CAP_DAC_READ_SEARCH here; in Docker, add it with --cap-add")
    os.chown(sockets, OWNER, OWNER)
    sockets.chmod(0o755)
    bench, port = sockets / "bench.toml", sockets / "port"
    bench.write_text(benches.write(device=FORGIVING | {"port": str(port)}).read_text())
    os.chown(bench, OWNER, OWNER)
    control = f"--control=ipc://{sockets}/control1"

    def as_user(user, *arguments):
        command = [*unprivileged(user), *SEADAQ, *map(str, arguments)]
        return benches.own(subprocess.Popen(command, stdout=-1, stderr=-1, text=True))

    said = as_user(OWNER, "sim", bench, "--link", port).stderr.readline()
    assert "the simulated device is at" in said
    daemon = as_user(OWNER, "run", bench, "--recorder=none")
    said = [daemon.stderr.readline()]
    assert "taking commands" in said[0], said
    as_user(OWNER, "zero", control).wait()
    assert json.loads(as_user(OWNER, "arm", control, "--json").communicate()[0])["state"] == "armed"
    assert "only its owner and group" in as_user(STRANGER, "stop", control).communicate()[1]
    daemon.terminate()
    warnings = [line for line in daemon.communicate()[1].splitlines() if "real-time" in line]
    assert len(warnings) == 1
    assert "without real-time priority and locked memory" in warnings[0]
    assert daemon.returncode == 0
