"""A pytest plugin, which installing seadaq registers."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from seadaq.sim.simulator import Simulator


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
