import json
import signal
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from seadaq.cli.main import main
from tests.support.tools import unavailable

pytest_plugins = ["seadaq.testing", "tests.support.daemons"]

PUBLIC_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def signals_as_at_a_terminal():
    """A background job ignores SIGINT and nohup SIGHUP, and every child would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session", autouse=True)
def private_runtime_directory():
    """No test may stop the user's own daemons, or change what they remember."""
    with (
        tempfile.TemporaryDirectory(prefix="seadaq-") as folder,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("XDG_RUNTIME_DIR", folder)
        patch.delenv("RUNTIME_DIRECTORY", raising=False)
        yield


@pytest.fixture(scope="session")
def public_data():
    """The folder of public measurements, which is not part of the project."""
    if not PUBLIC_DATA.is_dir():
        unavailable(f"{PUBLIC_DATA} is absent")
    return PUBLIC_DATA


@pytest.fixture
def sockets(monkeypatch):
    """This test's own runtime directory, with a path short enough for Unix sockets."""
    with tempfile.TemporaryDirectory(prefix="seadaq-") as folder:
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        yield Path(folder)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs a `seadaq` command in this process."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run
