"""A client of the control socket, watched through the kernel, so it needs no heartbeat."""

import io
import os
from dataclasses import dataclass
from typing import Self

import zmq


@dataclass(frozen=True)
class Peer:
    route: bytes  # ZeroMQ's name for the connection
    pid: int  # 0 if the process is outside the daemon's container
    descriptor: int
    inode: int | None  # distinguishes the connection from a later one that gets the same descriptor

    @classmethod
    def sender_of(cls, frames: list[zmq.Frame]) -> Self:
        try:
            # On a Unix socket, the address ends with the ids of the user, group and process.
            pid = int(str(frames[-1].get("Peer-Address")).rpartition(":")[2])
            descriptor = int(frames[-1].get(zmq.SRCFD))
        except (zmq.ZMQError, ValueError):  # the connection broke as it was accepted
            pid, descriptor = 0, -1
        return cls(frames[0].bytes, pid, descriptor, _inode_of(descriptor))

    @property
    def description(self) -> str:
        if not self.pid:
            return "a process outside the daemon's container"
        name = self._stat().partition("(")[2].rpartition(")")[0]
        return f"process {self.pid}" + f" ({name})" * bool(name)

    @property
    def is_connected(self) -> bool:
        return self.inode is not None and _inode_of(self.descriptor) == self.inode

    def is_same_client(self, newer: "Peer") -> bool:
        """A program may open a new connection for each request."""
        return self.route == newer.route or (self.pid == newer.pid and not self.is_connected)

    def process_problem(self) -> str | None:
        """Why its process can no longer act. A forked child would keep the connection open."""
        state = self._stat().rpartition(") ")[2][:1]
        if state == "T":
            return "was suspended"
        return "has ended" if state in ("Z", "X") or not (state or self._exists()) else None

    def _stat(self) -> str:
        """Read 20 times a second. With cold caches, a text file object costs more than the read."""
        try:
            with io.FileIO(f"/proc/{self.pid}/stat") as file:
                return file.read(128).decode(errors="replace")
        except OSError:
            return ""

    def _exists(self) -> bool:
        """/proc may hide the processes of other users."""
        try:
            if self.pid:
                os.kill(self.pid, 0)
        except OSError as error:
            return not isinstance(error, ProcessLookupError)
        return True


def _inode_of(descriptor: int) -> int | None:
    try:
        return os.fstat(descriptor).st_ino
    except OSError:
        return None
