"""Real-time scheduling and locked memory, where they are allowed."""

import contextlib
import ctypes
import os
import struct
import sysconfig

from seadaq.errors import WarningText

PRIORITY = 49  # just below the kernel's interrupt threads, which carry the port's bytes
# MCL_CURRENT | MCL_ONFAULT: pages that are in use, without reading in every mapped library.
_LOCK_USED_PAGES = 1 | 4
_M_MMAP_THRESHOLD, _LARGE_BLOCK = -3, 512 * 1024
_SCHED_SETATTR = {"x86_64-linux-gnu": 314, "aarch64-linux-gnu": 274}
_LONG_SLICE_NS = 10_000_000


def raise_priority() -> bool:
    """Give the calling thread real-time priority. False if that is not allowed."""
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(PRIORITY))
    except OSError:
        return False
    return True


def restore_priority() -> None:
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def allow_preemption(pid: int = 0) -> None:
    """Let the kernel's worker that carries the port's bytes interrupt this thread, or `pid`.

    Since Linux 6.12, a waking thread goes ahead of one that has asked for longer time slices.
    """
    if call := _SCHED_SETATTR.get(sysconfig.get_config_var("MULTIARCH")):
        attributes = struct.pack("IIQiIQQQ", 48, 0, 0, os.nice(0), 0, _LONG_SLICE_NS, 0, 0)
        ctypes.CDLL(None).syscall(call, pid, attributes, 0)


def lock_memory() -> bool:
    return bool(ctypes.CDLL(None).mlockall(_LOCK_USED_PAGES) == 0)


def release_freed_memory() -> None:
    """Make glibc free large arrays, such as the precheck's, instead of keeping their memory."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK)


def missing_privileges_warning(*, prioritised: bool, locked: bool) -> WarningText | None:
    """What the user should allow, if `raise_priority` or `lock_memory` has failed."""
    missing = [
        *([] if prioritised else [("real-time priority", f"rtprio {PRIORITY}")]),
        *([] if locked else [("locked memory", "memlock unlimited")]),
    ]
    if not missing:
        return None
    what, limits = (" and ".join(part) for part in zip(*missing, strict=True))
    return WarningText(
        f"the loop runs without {what}, so a busy machine can make commands late",
        f"allow {limits} in /etc/security/limits.conf, or run the systemd service",
    )
