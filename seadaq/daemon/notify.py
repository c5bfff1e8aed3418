"""Messages to systemd, for a unit of Type=notify."""

import contextlib
import os
import socket


def notify(message: str) -> None:
    """Does nothing outside a service."""
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, contextlib.suppress(OSError):
        abstract = address.startswith("@")
        manager.sendto(message.encode(), socket.MSG_DONTWAIT, "\0" * abstract + address[abstract:])
