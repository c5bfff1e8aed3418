"""Child processes that end with their parent: each runs until its stdin closes."""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

from seadaq.errors import SeadaqError

_EXIT_TIMEOUT = 10.0
_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")


def _start(module: str, *arguments: str, text: bool) -> subprocess.Popen[Any]:
    # -P keeps files in the user's folder from shadowing modules. A session of its own keeps
    # Ctrl-C away, so that the child outlasts the parent's ramp down.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=text,
        start_new_session=True,
    )


class Child:
    def __init__(self, module: str, *arguments: str) -> None:
        self.process: subprocess.Popen[str] = _start(module, *arguments, text=True)

    @property
    def is_running(self) -> bool:
        return self.process.poll() is None

    def ask(self, line: str) -> str:
        """Write a line and read one, which is empty if the child has ended."""
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        with contextlib.suppress(BrokenPipeError):
            print(line, file=self.process.stdin, flush=True)
        return str(self.process.stdout.readline().strip())

    def close(self) -> None:
        if self.process.stdout is None or self.process.stdout.closed:
            return
        try:
            self.process.communicate(timeout=_EXIT_TIMEOUT)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.communicate()


def call_in_child(function: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result:
    """`function(*arguments)` in another process, so that this one's threads keep the GIL."""
    with _start(__name__, text=False) as process:
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            os.write(process.stdin.fileno(), pickle.dumps((function, arguments)))
            answer: _Result | SeadaqError = pickle.load(process.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError) as error:
            raise SeadaqError(
                f"the process for {function.__name__} ended early, with status {process.wait()}: "
                "check that there is enough free memory"
            ) from error
    if isinstance(answer, SeadaqError):
        raise answer
    return answer


def _answer_call() -> None:
    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    function, arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        answer = function(*arguments)
    except SeadaqError as error:
        answer = error
    # With protocol 5 the parent reads an array straight into its memory, without the GIL.
    with contextlib.suppress(BrokenPipeError):
        pickle.dump(answer, sys.stdout.buffer, protocol=5)
        sys.stdout.flush()


if __name__ == "__main__":
    _answer_call()
