"""Runs the real tick on arrays or against a model, with no port: for tests and benchmarks."""

from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memset

from cext.control.script cimport Impedance, set_impedance
from cext.core cimport records
from cext.core.records cimport DRIVE_FAULT, DRIVE_OFF, DRIVE_ON, Row, Sample, fault_of
from cext.core.tick cimport step
from cext.safety cimport gate as gates
from cext.safety.device_clock cimport ClockCheck, ClockLimits, check_clock

import numpy as np

from seadaq.bench.signals import ROW


def pack_row(dict signals):
    """The bytes of the loop's own row struct."""
    cdef Row row = signals
    return (<char*>&row)[:sizeof(Row)]


def first_clock_fault(ClockLimits limits, device_times, host_times):
    """The host's time at which the loop would fault on the device's clock, and the error in %."""
    cdef ClockCheck clock
    cdef records.Fault fault
    memset(&clock, 0, sizeof(clock))
    for device_time, host_time in zip(device_times, host_times):
        fault = check_clock(&limits, &clock, device_time, host_time)
        if fault.cause != NULL:
            return host_time, fault.value


cdef class Stepper:
    """A tick behind an ideal device: it changes state at once, and delays each command."""

    cdef readonly Tick tick
    cdef Sample sample
    cdef double rate
    cdef int delay
    cdef double scheduled[32]
    cdef int reported

    def __init__(self, settings):
        self.tick = Tick(settings)
        self.rate, self.delay = settings["timing"]["rate"], settings["timing"]["delay_ticks"]
        self.sample.fault, self.reported = fault_of("driver", 0, 0), -1
        self.sample.measured = self.sample.temperature = self.sample.load_cell = NAN

    def report(self, drive=None, bint late=False):
        """From now on the device says "off", "on" or "fault", whatever it is sent. None: normal."""
        self.reported = {None: -1, "off": DRIVE_OFF, "on": DRIVE_ON, "fault": DRIVE_FAULT}[drive]
        self.sample.flags = records.FLAG_LATE if late else 0

    def lose(self, int ticks, actuator=None):
        """So many samples never arrive, and the device holds its last command meanwhile."""
        for _ in range(ticks):
            self.sample.tick += 1
            self.sample.lost += 1
            self.scheduled[(self.sample.tick + self.delay) % 32] = self.tick.state.gate.torque
            if actuator is not None:
                actuator.advance(self.scheduled[self.sample.tick % 32], 1 / self.rate)

    def set_impedance(
        self, double stiffness, double damping, double rest, double torque=0, double lease=0.2
    ):
        cdef state.TickState* tick = &self.tick.state
        set_impedance(
            &tick.settings.script, &tick.script, &tick.motion,
            Impedance(stiffness, damping, rest, torque), tick.time + lease,
        )

    def run(self, counts, double measured=NAN, double temperature=NAN, double load_cell=NAN):
        """The rows for `counts`, which has a line a tick and a column an encoder."""
        pairs = np.ascontiguousarray(counts, dtype=np.int64).reshape(-1, 2)
        cdef const int64_t* count = <const int64_t*><size_t>pairs.ctypes.data
        cdef Py_ssize_t index, ticks = len(pairs)
        rows = np.empty(ticks, ROW)
        cdef Row* row = <Row*><size_t>rows.ctypes.data
        self.sample.measured, self.sample.temperature = measured, temperature
        self.sample.load_cell = load_cell
        with nogil:
            for index in range(ticks):
                self.step(count[2 * index], count[2 * index + 1], row + index)
        return rows

    def run_against(self, actuator, Py_ssize_t ticks, bint measures_torque=False):
        """The rows of `ticks` ticks in closed loop with a `sim.actuator.SimulatedActuator`."""
        rows = np.empty(ticks, ROW)
        cdef Row* row = <Row*><size_t>rows.ctypes.data
        cdef Py_ssize_t index
        for index in range(ticks):
            first, second = actuator.counts()
            self.sample.load_cell = actuator.load_cell()
            if measures_torque:
                self.sample.measured = actuator.plant.motor_torque
            self.step(first, second, row + index)
            actuator.advance(self.sample.applied, 1 / self.rate)
        return rows

    cdef void step(self, int64_t first, int64_t second, Row* row) noexcept nogil:
        cdef Sample* sample = &self.sample
        cdef records.Demand demand = gates.demand(&self.tick.state.gate)
        cdef bint enabled = demand == records.DEMAND_ENABLE or demand == records.DEMAND_TORQUE
        sample.tick += 1
        sample.time, sample.dt = sample.tick / self.rate, (1 + sample.lost) / self.rate
        sample.counts[0], sample.counts[1] = first, second
        sample.drive = DRIVE_ON if enabled else DRIVE_OFF
        sample.drive = sample.drive if self.reported < 0 else <records.Drive>self.reported
        sample.energised = sample.drive == DRIVE_ON
        sample.applied = self.scheduled[sample.tick % 32] if enabled else 0
        step(&self.tick.state, sample, row)
        row.host_time, sample.lost = NAN, 0
        self.scheduled[(sample.tick + self.delay) % 32] = self.tick.state.gate.torque
