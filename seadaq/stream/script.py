"""A script's own socket to the loop thread, whose end is in cext/core/scripts.pxd."""

import contextlib
import socket
import struct
import time
from collections import deque

import msgpack

from seadaq.errors import DaemonError
from seadaq.stream.control import ANSWER_TIME, SCRIPT_SUFFIX

Row = dict[str, float]

LONGEST_BACKLOG = 0.05  # seconds; older rows are skipped
_MOST_WAITING_ROWS = 200  # a socket takes about 270, and then loses the newest ones
_FOLLOW, _PAUSE, _IMPEDANCE, _LAW = range(1, 5)
_NOT_IN_COMMAND, _LIMITED = 1, 2
_MESSAGE, _NOTICE = struct.Struct("=qq5d"), struct.Struct("=q8d")
_LIMITED_VALUES = ("stiffness", "damping", "rest", "whole torque")
_CODES = {"<i8": "q", "<f8": "d", "<f4": "f", "<u4": "I"}
# So that a script which sends faster than the loop ticks cannot queue up old commands.
_SEND_BUFFER = 8192


class ScriptSocket:
    def __init__(self, control: str) -> None:
        path = control.removeprefix("ipc://") + SCRIPT_SUFFIX
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        # Python's own timeout would cost a further system call for each message.
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            self._socket.setsockopt(
                socket.SOL_SOCKET, option, struct.pack("ll", int(ANSWER_TIME), 0)
            )
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
        try:
            self._socket.connect(path)
            greeting = msgpack.unpackb(self._socket.recv(65_536))
        except (OSError, ValueError) as error:
            greeting = {"error": f"no daemon answers at {path} ({error}): run the script on its PC"}
        if "error" in greeting:
            self._socket.close()
            raise DaemonError(greeting["error"])
        self.number: int = greeting["number"]
        self.longest_lease: float = greeting["longest_lease"]
        self.is_in_command = False
        """Set it when the daemon has agreed. It is cleared when the daemon has disarmed."""
        self.was_stopped = False
        self.limited: list[str] = []
        """What the daemon has changed in a request. It tells only the first time."""
        self.plausible_rest: list[float] = greeting["plausible_rest"]
        self._names = [name for name, _ in greeting["dtype"]]
        self._row = struct.Struct("<" + "".join(_CODES[kind] for _, kind in greeting["dtype"]))
        self._period, self._lockstep = 1 / greeting["rate"], greeting["lockstep"]
        self._longest_backlog = min(max(LONGEST_BACKLOG / self._period, 2), _MOST_WAITING_ROWS)
        self._arrived: list[bytes] = []
        self._due: deque[bytes] = deque()
        self._follows, self._tick = False, -1
        self._given_at, self._is_slow, self._stays_slow = 0.0, False, False

    @property
    def has_time_to_spare(self) -> bool:
        """Whether the script sleeps between rows."""
        return not (self._lockstep or self._stays_slow)

    def close(self) -> None:
        """Also ends another thread's wait for a row."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def send_impedance(self, values: tuple[float, ...], lease: float) -> None:
        self._send(_IMPEDANCE, self._tick, lease, *values)

    def send_law_torque(self, row: Row, torque: float) -> None:
        self._send(_LAW, self._tick, row["time"], 0, 0, 0, torque)

    def follow(self) -> None:
        """Ask for rows. In lockstep, this also lets the device take its next sample."""
        if not self._follows:
            self.receive_waiting()
            self._arrived.clear()
            self._due.clear()
        elif not self._lockstep:
            return
        self._follows = True
        self._send(_FOLLOW, self._tick, 0, 0, 0, 0, 0)

    def pause(self) -> None:
        """No more rows come, and a device in lockstep no longer waits."""
        if self._follows:
            self._follows = False
            with contextlib.suppress(DaemonError):
                self._send(_PAUSE, self._tick, 0, 0, 0, 0, 0)

    def restart_count(self) -> None:
        """The rows until the next one do not count as lost."""
        self._tick = -1

    def next_row(self) -> Row | None:
        """None if none comes within `ANSWER_TIME`.

        After one slow call the script catches up. After two in a row, or a slow first one, it gets
        the newest row.
        """
        was_slow = self._is_slow
        self._is_slow = time.perf_counter() - self._given_at > self._period
        self._stays_slow = was_slow and self._is_slow
        if self._stays_slow:
            self._arrived[:0] = self._due
            self._due.clear()
        if not self._due and not self._take_batch(newest_only=self._stays_slow):
            return None
        row = dict(zip(self._names, self._row.unpack(self._due.popleft()), strict=False))
        if 0 <= self._tick < row["tick"]:
            row["lost"] = row["tick"] - self._tick - 1
        self._tick, self._given_at = row["tick"], time.perf_counter()
        return row

    def receive_waiting(self) -> None:
        while self._receive(socket.MSG_DONTWAIT):
            pass

    def _take_batch(self, *, newest_only: bool) -> bool:
        self.receive_waiting()
        if len(self._arrived) > self._longest_backlog:
            if self._lockstep:
                del self._arrived[:-1]  # the device waits for the answer to the last
            else:
                self._arrived.clear()
        while not self._arrived:
            if not self._receive(0):
                return False
        self._due.extend(self._arrived[-1:] if newest_only else self._arrived)
        self._arrived.clear()
        return True

    def _receive(self, flags: int) -> bool:
        try:
            message = self._socket.recv(self._row.size, flags)
        except BlockingIOError:
            return False
        except OSError:
            message = b""
        if not message:
            raise DaemonError("the daemon has ended")
        if len(message) == self._row.size:
            self._arrived.append(message)
        elif (notice := _NOTICE.unpack(message))[0] == _LIMITED:
            self.limited = [
                f"{name} from {asked:.4g} to {given:.4g}"
                for name, asked, given in zip(_LIMITED_VALUES, notice[1:5], notice[5:], strict=True)
                if asked != given
            ]
        elif self.is_in_command:
            self.is_in_command, self.was_stopped = False, True
        return True

    def _send(self, *fields: float) -> None:
        try:
            self._socket.send(_MESSAGE.pack(*fields))
        except OSError as error:
            raise DaemonError("the daemon has ended, or it takes no more commands") from error
