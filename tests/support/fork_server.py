"""Forks simulators from one process that has done their imports, which take most of a short test.

Tests that run `seadaq` as a process still start the simulator in the product's way.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
import traceback
from types import SimpleNamespace


class ForkServer:
    def __init__(self):
        self._lock = threading.Lock()
        self._socket = self._process = None

    def start_child(self, module):
        """In place of `seadaq.child.Child`."""
        assert module == "seadaq.sim"
        ours, theirs = socket.socketpair()
        with self._lock, theirs:
            if self._process is None:
                self._socket, server_end = socket.socketpair()
                with server_end:
                    command = [sys.executable, "-P", __file__]
                    self._process = subprocess.Popen(
                        command, stdin=server_end, start_new_session=True
                    )
            socket.send_fds(self._socket, [b"fork"], [theirs.fileno()])
            return _ForkedChild(int(self._socket.recv(32)), ours)

    def close(self):
        if self._process is not None:
            self._socket.close()
            self._process.wait()


class _ForkedChild:
    def __init__(self, pid, connection):
        self.process, self._connection = SimpleNamespace(pid=pid), connection

    def ask(self, line):
        self._connection.sendall(f"{line}\n".encode())
        with self._connection.makefile() as answers:
            return answers.readline().strip()

    def close(self):
        if self._connection.fileno() < 0:
            return
        with self._connection:
            self._connection.shutdown(socket.SHUT_WR)
            self._connection.settimeout(10)
            try:
                self._connection.recv(1)  # returns when the child has ended
            except TimeoutError:
                os.kill(self.process.pid, signal.SIGKILL)


def _serve():
    from seadaq.files.bench import load_bench
    from seadaq.sim.__main__ import main

    load_bench(None)  # builds pydantic's validators
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=os.dup(0))
    while descriptors := socket.recv_fds(requests, 4, 1)[1]:
        if (pid := os.fork()) == 0:
            try:
                requests.close()
                for standard in (0, 1):
                    os.dup2(descriptors[0], standard)
                main()
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(0)
        os.close(descriptors[0])
        requests.send(b"%d" % pid)


if __name__ == "__main__":
    _serve()
