"""The one list of signals, from which the row layout and every schema derive."""

import enum
from typing import NamedTuple

import numpy as np


class Signal(NamedTuple):
    name: str
    dtype: str
    unit: str
    """May hold {position}, {effort}, {deflection} or {excitation}, which depend on the bench."""
    meaning: str


# Widest first, so that the packed row is also a C struct and a CDR message.
SIGNALS = (
    Signal("tick", "<i8", "", "the device's sample number; a jump means lost samples"),
    Signal("time", "<f8", "s", "the device's time; on a polled link, when the row was read"),
    Signal("host_time", "<f8", "s", "Unix time at which the host read the sample"),
    Signal("excitation", "<f8", "{excitation}", "the experiment's waveform, or the set-point"),
    Signal("motor_angle", "<f8", "rad", "from the zero"),
    Signal("load_angle", "<f8", "{position}", "from the zero"),
    Signal("deflection", "<f8", "{deflection}", "across the spring and the backlash"),
    Signal("first_count", "<f8", "", "the first encoder's raw count, plus whole wraps"),
    Signal("second_count", "<f8", "", "the second one's; their order is motor, load, spring"),
    Signal("motor_velocity", "<f4", "rad/s", "filtered"),
    Signal("load_velocity", "<f4", "{position}/s", "filtered"),
    Signal("torque_command", "<f4", "Nm", "at the motor: sent in answer to this sample"),
    Signal("torque_applied", "<f4", "Nm", "at the motor: applied from this tick to the next"),
    Signal("torque_measured", "<f4", "Nm", "at the motor: the driver's own reading"),
    Signal("torque_delivered", "<f4", "Nm", "at the motor: the polynomial of torque_applied"),
    Signal("spring_torque", "<f4", "{effort}", "at the output: the spring's law at deflection"),
    Signal("torque_request", "<f4", "{effort}", "at the output: what the virtual model asks for"),
    Signal("load_cell", "<f4", "{effort}", "at the output, from the zero"),
    Signal("external_torque", "<f4", "{effort}", "estimate of the outside torque on the load"),
    Signal("energy", "<f4", "J", "work that the motor has done since arming"),
    Signal("temperature", "<f4", "°C", "the driver's reading"),
    Signal("law_torque", "<f4", "{effort}", "at the output: the last answer of a script's law"),
    Signal("law_delay", "<f4", "s", "the age of the row that it answers; NaN without a law"),
    Signal("impedance_stiffness", "<f4", "{effort}/{position}", "a script's, as it is in force"),
    Signal("impedance_damping", "<f4", "{effort}·s/{position}", "the same"),
    Signal("impedance_rest", "<f4", "{position}", "the same"),
    Signal("impedance_torque", "<f4", "{effort}", "the same"),
    Signal("flags", "<u4", "", "bits, listed below"),
    Signal("lost", "<u4", "", "samples lost on the serial line just before this one"),
)

ROW = np.dtype([(signal.name, signal.dtype) for signal in SIGNALS])
COUNT_SIGNALS = ("first_count", "second_count")
ENCODER_SIGNALS = {"motor": "motor_angle", "load": "load_angle", "spring": "deflection"}
# What the sensing chain and the observer compute from the counts.
SENSED_SIGNALS = (
    *ENCODER_SIGNALS.values(),
    *("motor_velocity", "load_velocity", "spring_torque", "external_torque"),
)


class Flag(enum.IntFlag):
    """The bits of `flags`."""

    ARMED = 1  # the motor is enabled
    PLAYING = 2  # the waveform runs; clear during the quiet rows before and after it
    STOPPING = 4  # torque is ramping down
    FAULT = 8  # a fault is latched
    LATE = 16  # the command for this tick came late or never
    SATURATED = 32  # the command was held at limits.motor_torque
    BEYOND_RANGE = 64  # the torque is past efficiency.range, where its gain stays constant
    NO_ZERO = 128  # no zero has been taken, so angles count from the first sample
    OUTLIER = 256  # the temperature or measured torque is a spike, which the guards ignore
    CLOSED_LOOP = 512  # a controller is engaged
    DRIVER_LIMITED = 1024  # the device is limiting its output
    SCRIPTED = 2048  # a script's impedance or law is part of the request
    LAW = 4096  # a script's law answers this row
    SCRIPT_LIMITED = 8192  # the script's request was changed, to be stable and within the limits


def signal_units(
    *, linear: bool = False, deflection: str = "rad", excite: str = "motor_torque"
) -> dict[str, str]:
    """The unit of each signal, for a rotary or linear output and what is being excited."""
    position, effort = ("m", "N") if linear else ("rad", "Nm")
    excitations = {"motor_torque": "Nm", "output_torque": effort, "rest_angle": position}
    units = {"position": position, "effort": effort, "deflection": deflection}
    units["excitation"] = excitations[excite]
    return {signal.name: signal.unit.format_map(units) for signal in SIGNALS}
