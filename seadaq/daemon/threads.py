"""The daemon's threads. An exception in any of them cuts the torque and ends the daemon."""

import signal
import threading
from collections.abc import Callable

from seadaq._cext.core import Tick
from seadaq.daemon import interrupts


class Threads:
    def __init__(self, tick: Tick) -> None:
        self._tick = tick
        self.crash: BaseException | None = None

    def start(self, name: str, work: Callable[..., None], *arguments: object) -> threading.Thread:
        def guarded() -> None:
            # Only the main thread may handle these. They must not interrupt the loop.
            signal.pthread_sigmask(signal.SIG_BLOCK, interrupts.SIGNALS)
            try:
                work(*arguments)
            except BaseException as error:
                self._tick.stop(now=True)
                self.crash = self.crash or error

        thread = threading.Thread(target=guarded, name=name, daemon=True)
        thread.start()
        return thread
