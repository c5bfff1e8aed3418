"""A pytest plugin, which installing seadaq registers."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from seadaq.api.daemon import RunningDaemon
    from seadaq.sim.simulator import Simulator


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("seadaq")
    group.addoption(
        "--hardware",
        metavar="BENCH",
        help="Run the tests that use seadaq_daemon on this bench file's device. The motor moves.",
    )
    group.addoption(
        "--hardware-load",
        choices=("free", "locked", "moved"),
        default="free",
        help="How the load is set up. A test whose experiment needs another fixture is skipped.",
    )
    parser.addini("seadaq_bench", "The bench file that seadaq_daemon simulates.", type="paths")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("--hardware") and config.getoption("numprocesses", None):
        raise pytest.UsageError("--hardware has one device, so tests cannot run in parallel")


def pytest_report_header(config: pytest.Config) -> list[str]:
    bench, load = config.getoption("--hardware"), config.getoption("--hardware-load")
    return [f"seadaq: the motor of {bench} will move, with the load {load}"] if bench else []


@pytest.fixture
def seadaq_simulator() -> Iterator[Callable[..., "Simulator"]]:
    """Start simulators that end with the test.

    Yields
    ------
    callable
        Takes the arguments of `seadaq.Simulator` and returns a running one. `keep_truth` is True
        by default, so that `true_torque()` works.
    """
    from seadaq.sim.simulator import Simulator

    with contextlib.ExitStack() as started:

        def start(*arguments: Any, keep_truth: bool = True, **options: Any) -> Simulator:
            return started.enter_context(Simulator(*arguments, keep_truth=keep_truth, **options))

        yield start


@pytest.fixture
def seadaq_daemon(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator["RunningDaemon"]:
    """A running daemon and its `client`: on the simulator, or on `--hardware BENCH`.

    Yields
    ------
    RunningDaemon
        Disarmed and without a zero. It disarms and ends with the test, however that ends.
    """
    from seadaq.api.daemon import start_daemon

    config, out = request.config, tmp_path / "runs"
    if hardware := config.getoption("--hardware"):
        started = start_daemon(config.invocation_params.dir / hardware, out=out)
    else:
        bench = next(iter(config.getini("seadaq_bench")), None)
        started = start_daemon(bench, sim=True, lockstep=True, out=out)
    with started as daemon, pytest.MonkeyPatch.context() as patch:
        source = "simulated" if daemon.simulated else hardware
        request.node.user_properties.append(("seadaq_bench", source))
        if hardware:
            load = config.getoption("--hardware-load")
            patch.setattr(daemon.client, "do", _only_with_load(daemon, load))
        yield daemon


def _only_with_load(daemon: "RunningDaemon", load: str) -> Callable[..., Path | None]:
    """`Client.do` for hardware, where nobody changes the fixture between two tests."""
    from seadaq.bench.changes import experiment_for

    do = daemon.client.do

    def checked(name: str, **options: Any) -> Path | None:
        keys = {k: v for k, v in options.items() if k not in ("scale", "force", "law", "lease")}
        is_new_law = options.get("law") and name not in daemon.bench.experiments
        experiment = experiment_for(
            daemon.bench, name, ({"kind": "hold"} if is_new_law else {}) | keys, 1
        )
        if experiment.fixture != load:
            needed = experiment.fixture
            pytest.skip(
                f"'{name}' needs the load {needed}: see to it, and add --hardware-load {needed}"
            )
        return do(name, **options)

    return checked
