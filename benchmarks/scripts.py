"""How often a trivial law misses the next tick, beside the plain Python loop's late commands."""

import contextlib
import json
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks import hosts
from benchmarks.hosts import Host, Timing
from benchmarks.turnaround import STARTS, in_turns

RATE = 1000


@dataclass
class ScriptedHost(Host):
    counts: np.memmap
    """The law's ticks so far, and how many of them had no fresh answer."""

    def timed(self, seconds: float) -> Timing:
        """`late` is here the law's."""
        before = np.array(self.counts)
        timing = super().timed(seconds)
        ticks, late = self.counts - before
        assert ticks > RATE * seconds / 2, f"the law saw only {ticks} ticks"
        return replace(timing, late=np.arange(ticks) < late)


@contextlib.contextmanager
def scripted_daemon() -> Iterator[Host]:
    # The script outlives the daemon's last check, since its death is a stop.
    with contextlib.ExitStack() as later, hosts.armed_daemon(RATE) as host:
        file = later.enter_context(tempfile.NamedTemporaryFile())
        counts = np.memmap(file.name, np.int64, "w+", shape=2)
        law = (sys.executable, "-m", "benchmarks.trivial_law", host.control, 600, file.name)
        script = later.enter_context(hosts.running(*law))
        while not counts[0]:
            assert script.poll() is None
            time.sleep(0.05)
        # The script is never suspended, since the daemon would take that for a stop.
        yield ScriptedHost(host.device, host.process, RATE, counts)


def measure() -> dict[str, float]:
    late = defaultdict(list)
    contenders = {"script": scripted_daemon, "python": partial(hosts.plain_python, RATE)}
    with hosts.cores_awake():
        for _ in range(2 * STARTS):
            for name, timing in in_turns(contenders):
                late[name].append(timing.late)
    script, python = (100 * float(np.concatenate(late[name]).mean()) for name in contenders)
    return {"script_late": script, "script_python_late": python}


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
