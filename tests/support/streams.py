"""A real publisher that a test drives directly, and recorder processes that listen to it."""

import contextlib
import subprocess
import sys
import time

import zmq

from seadaq.bench.signals import signal_units
from seadaq.stream.publisher import Publisher
from tests.support.benches import make_bench
from tests.support.recordings import end_event, make_rows, setup_event, start_event


class FakePublisher(Publisher):
    """Replaces the daemon, with rows that a test can predict."""

    def __init__(self, stream, rate=1000, bench=None, replay=None):
        super().__init__(name="feed", stream=stream, replay=replay, rate=rate, units=signal_units())
        self.rate, self.take, self.status = rate, 0, {"state": "armed", "fault": None, "lost": 0}
        self.bench = bench or make_bench()
        self._status_sent = 0.0
        self.send_event(setup_event(self.bench))

    def play(self, count, batch=20):
        for size in [batch] * (count // batch) + [count % batch]:
            self.send_rows(make_rows(size, self.rows_sent, self.rate).tobytes())

    def start(self, name="sweep"):
        self.take, self.name = self.take + 1, name
        self.send_event(setup_event(self.bench))
        self.send_event(start_event(self.bench, name, take=self.take))

    def end(self, outcome="done"):
        return self.send_event(end_event(self.name, 0, self.take, outcome))

    def until(self, condition, timeout=30):
        """Serve, and send the status, until `condition()` gives something."""
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            assert time.monotonic() < deadline, "timed out"
            self.serve(0.005)
            if time.monotonic() - self._status_sent > 0.05:
                self._status_sent = time.monotonic()
                self.send_status(self.status)
        return result

    def recorder(self):
        """The state of the only recorder, once it has registered."""
        (state,) = self.until(lambda: list(self.recorders.values()))
        return state


@contextlib.contextmanager
def plain_socket(kind, endpoint):
    """A socket as another program would open it."""
    with zmq.Context() as context, context.socket(kind) as made:
        made.setsockopt(zmq.LINGER, 0)
        made.connect(endpoint)
        yield made


@contextlib.contextmanager
def running(*arguments, **options):
    """A Python process that does not outlive the block."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, text=True, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def own_recorder(feed, out, *arguments, **options):
    endpoints = ("--stream", feed.stream, "--replay", feed.replay)
    return running("-m", "seadaq.recorder", *endpoints, "--out", out, *arguments, **options)
