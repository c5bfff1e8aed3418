"""Opening the device's port, and refusing a link that cannot hold the bench's rate."""

import contextlib
import errno
import fcntl
import importlib
import math
import os
import termios
from collections.abc import Callable
from typing import Any

import serial

from seadaq._cext.link import Link
from seadaq._cext.sensor_port import SensorPort
from seadaq.bench.schema import Bench
from seadaq.bench.tables.hardware import MAX_DELAY_TICKS, simulator_socket
from seadaq.errors import DeviceError, InputError

_PTY_MAJORS = range(136, 144)
_LATENCY_HINT = "an FTDI adapter also needs its latency timer at 1 ms (`seadaq doctor` checks it)"


class Port:
    """A device that has shaken hands, with its motor off."""

    def __init__(self, bench: Bench) -> None:
        if bench.device.port is None:
            raise InputError("the bench file has no device.port: give one, or use --sim")
        if bench.sensor_device and bench.sensor_device.port is None:
            raise InputError("the bench file has no sensor_device.port: give one, or use --sim")
        with contextlib.ExitStack() as opened:
            port = opened.enter_context(open_serial(bench.device.port, bench.device.baud))
            module = importlib.import_module(f"seadaq._cext.link_{bench.device.driver}")
            self.link: Link = module.DeviceLink(bench, port.fileno())
            if (sensor := bench.sensor_device) and sensor.port:
                second = opened.enter_context(
                    open_serial(sensor.port, sensor.baud, "sensor_device")
                )
                self.link = SensorPort(bench, self.link, second.fileno())
            try:
                self.device: dict[str, Any] = self.link.connect()
            except DeviceError as error:
                at = sensor.port if sensor and "the sensor device" in str(error) else port.port
                raise DeviceError(f"{at}: {error}") from error
            opened.callback(self.link.close)
            beside_simulator = simulator_socket(bench.device.port).is_socket()
            self.device["simulated"] = beside_simulator or self.link.lockstep
            self.close: Callable[[], None] = opened.pop_all().close


def open_serial(path: str, baud: int, table: str = "device") -> serial.Serial:
    try:
        # The zero timeout between bytes sets VMIN to 1, so that an empty read means a hang-up.
        port = serial.Serial(path, baud, exclusive=True, inter_byte_timeout=0)
    except (OSError, ValueError, termios.error) as error:
        raise DeviceError(_explain(path, baud, table, error)) from error
    # A pty would stay exclusive after we have gone.
    if os.major(os.fstat(port.fileno()).st_rdev) not in _PTY_MAJORS:
        fcntl.ioctl(port.fileno(), termios.TIOCEXCL)
    return port


def _explain(path: str, baud: int, table: str, error: Exception) -> str:
    number = getattr(error, "errno", None)
    if number == errno.ENOENT:
        return (
            f"there is no port {path}: plug the device in, or correct {table}.port "
            "(`seadaq doctor` lists the ports); to try without hardware, add --sim"
        )
    if number == errno.EACCES:
        return f"you may not open {path}: run `sudo usermod -aG dialout $USER` and log in again"
    if number in (errno.EBUSY, errno.EAGAIN):
        return f"{path} is in use: stop the other daemon or serial monitor first"
    return (
        f"cannot use {path} as a serial port at {baud} baud: {error}; check {table}.port and baud"
    )


def check_suitable(bench: Bench, device: dict[str, Any]) -> list[str]:
    """Refuse a device that cannot do what the bench asks; otherwise return any warnings."""
    if bench.limits.temperature is not None and not device["temperature"]:
        raise DeviceError(
            "limits.temperature is set, and the device reports no temperature: remove the limit, "
            "and guard the motor with limits.continuous_motor_torque"
        )
    warnings: list[str] = device["warnings"]
    if device.get("lockstep"):
        return warnings
    if problem := _too_slow(bench, device["round_trip"]):
        raise DeviceError(f"the link's round trip takes {problem}; {_LATENCY_HINT}")
    if problem := _too_slow(bench, device["slow_round_trip"]):
        return [*warnings, f"one round trip in ten takes {problem}"]
    return warnings


def _too_slow(bench: Bench, round_trip: float) -> str | None:
    device = bench.device
    paced = device.driver == "seadaq"
    allowed, needed = device.delay_ticks if paced else 1, math.ceil(round_trip * device.rate)
    if needed <= allowed:
        return None
    remedy = f"lower device.rate below {allowed / round_trip:.0f} Hz"
    if not paced:
        remedy += ", or on a UART raise device.baud"
    elif needed <= MAX_DELAY_TICKS:
        remedy = f"set device.delay_ticks = {needed}, or {remedy}"
    budget = 1e3 * allowed / device.rate
    return f"{1e3 * round_trip:.3g} ms, and the bench allows {budget:.3g} ms: {remedy}"
