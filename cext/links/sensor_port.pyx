"""A second port, on which a board with our protocol reads what the driver cannot."""

from libc.math cimport INFINITY, NAN, fmin, isnan, llround, remainder
from libc.stdint cimport int64_t

from cext.links cimport protocol as wire
from seadaq._cext.link cimport BROKEN, NOTHING, RECEIVED, Link, Received
from seadaq._cext.link_seadaq cimport DeviceLink
from cext.core.records cimport (
    DEMAND_ENABLE, DEMAND_TORQUE, DRIVE_FAULT, Demand, Sample, fault_of
)
from cext.core.system cimport monotonic

import contextlib
import math
import re

from seadaq.bench.tables.hardware import SENSOR_INPUTS
from seadaq.errors import DeviceError, InputError, SeadaqError


cdef enum:
    HISTORY = 4096

cdef double IDLE_STALENESS = 0.5
# How fast a board's clock may fall behind the host's.
cdef double DRIFT = 0.01

cdef struct Reading:
    double time  # the board's
    double counts[2]  # unwrapped
    double load_cell

# Maps a board's time to the host's by the promptest arrivals: a sample is never early.
cdef struct Clock:
    double offset
    double time
    double transit


cdef inline void observe(Clock* clock, double time, double arrival) noexcept nogil:
    clock.offset = fmin(clock.offset + DRIFT * (time - clock.time), arrival - clock.transit - time)
    clock.time = time


cdef class SensorBoard(DeviceLink):
    def choose_channels(self):
        return self.bench.encoders.inputs(SENSOR_INPUTS, of_sensor_device=True)

    def fit_to_bench(self):
        if self.identity.features & wire.SEADAQ_HAS_MOTOR:
            raise DeviceError("the device has a motor: are the two ports swapped?")
        self.to_torque = self.to_command = 0
        return self.fit_load_cell(self.bench.load_cell_on_sensor_device)


@contextlib.contextmanager
def about_the_sensor_device():
    try:
        yield
    except SeadaqError as error:
        text = re.sub(r"\bdevice\.(?=rate|baud)", "sensor_device.", str(error))
        text = text.replace("the device", "the sensor device").replace(" device.driver,", "")
        raise type(error)(text) from error


cdef class SensorPort(Link):
    """`driver`'s samples, with what the board on `descriptor` read at the same instants."""

    cdef Link driver
    cdef SensorBoard board
    cdef bint takes[2]
    cdef double wraps_at[2]
    cdef int64_t last_counts[2]
    cdef Reading readings[HISTORY]
    cdef int64_t count
    cdef Clock board_clock, driver_clock
    cdef double watchdog, reach, started_at
    cdef bint is_live, has_load_cell, has_begun
    cdef double withheld_time
    cdef int64_t withheld

    def __init__(self, bench, Link driver not None, int descriptor):
        super().__init__(descriptor)
        sensor = bench.sensor_device
        device = bench.device.model_copy(update={"baud": sensor.baud, "rate": bench.sensor_rate})
        with about_the_sensor_device():
            self.board = SensorBoard(bench.model_copy(update={"device": device}), descriptor)
        self.driver, self.watchdog = driver, device.watchdog
        for index, encoder in enumerate(bench.encoders.fitted.values()):
            self.takes[index] = encoder.source in SENSOR_INPUTS
            self.wraps_at[index] = encoder.wraps_at

    def connect(self):
        info = self.driver.connect()
        with about_the_sensor_device():
            sensor = self.board.connect()
        if self.driver.lockstep or self.board.lockstep:
            raise InputError("a [sensor_device] runs on the wall clock: leave out --lockstep")
        self.has_load_cell = not math.isnan(self.board.load_cell_scale)
        self.board_clock = Clock(INFINITY, 0, sensor["quickest_round_trip"] / 2)
        self.driver_clock = Clock(INFINITY, 0, info["quickest_round_trip"] / 2)
        self.reach = 2 / self.board.rate + sensor["slow_round_trip"]
        self.driver.companion, self.started_at = self.descriptor, NAN
        warnings = [text.replace("device's", "sensor device's") for text in sensor.pop("warnings")]
        return info | {"sensor_device": sensor, "warnings": info["warnings"] + warnings}

    def close(self):
        self.driver.close()
        self.board.close()

    def explain_code(self, code):
        return self.driver.explain_code(code)

    cdef bint answer(self, Demand demand, double torque) noexcept nogil:
        self.is_live = demand == DEMAND_TORQUE or demand == DEMAND_ENABLE
        return self.driver.answer(demand, torque)

    cdef void cut(self) noexcept nogil:
        self.driver.cut()

    cdef void limit_torque(self, double limit) noexcept nogil:
        self.driver.limit_torque(limit)

    cdef Received receive(self, Sample* sample, double patience) noexcept nogil:
        cdef Received received = self.driver.receive(sample, patience)
        cdef double now = monotonic(), instant, age
        cdef double limit = self.watchdog if self.is_live else IDLE_STALENESS
        self.bad_frames = self.driver.bad_frames + self.board.bad_frames
        self.bad_commands = self.driver.bad_commands
        if received == BROKEN:
            self.fault = self.driver.fault
            return BROKEN
        if not self.listen():
            self.fault = fault_of("sensor_lost", 0, 0)
            return BROKEN
        if received == NOTHING:
            return NOTHING

        if isnan(self.driver.epoch):
            observe(&self.driver_clock, sample.time, now)
        instant = sample.time + (
            self.driver_clock.offset if isnan(self.driver.epoch) else self.driver.epoch
        )
        self.started_at = fmin(self.started_at, now)
        if self.count < 2:
            age = now - self.started_at
        else:
            age = instant - self.board_clock.offset - self.board_clock.time
        if age > limit:
            self.fault = fault_of("sensor_stale", age, limit)
            return BROKEN
        if self.count < 2 or age > self.reach or not self.fill(self.board_clock.time + age, sample):
            # Without a reading of its own instant, a row would be a guess.
            self.withheld += 1 + sample.lost
            self.withheld_time += sample.dt
            return NOTHING
        if self.has_begun:
            sample.lost += self.withheld
            sample.dt += self.withheld_time
        self.withheld, self.withheld_time, self.has_begun = 0, 0, True
        return RECEIVED

    cdef inline bint listen(self) noexcept nogil:
        """Take in what the board has sent. False if its port has broken or it has restarted."""
        cdef Sample sample
        cdef Reading* reading
        cdef Received received
        cdef int index
        for _ in range(HISTORY // 2):
            received = self.board.receive(&sample, 0)
            if received != RECEIVED:
                return received != BROKEN
            if sample.drive == DRIVE_FAULT:
                return False
            observe(&self.board_clock, sample.time, monotonic())
            reading = &self.readings[self.count % HISTORY]
            reading[0] = self.readings[(self.count + HISTORY - 1) % HISTORY]
            reading.time, reading.load_cell = sample.time, sample.load_cell
            for index in range(2):
                reading.counts[index] += remainder(
                    sample.counts[index] - self.last_counts[index], self.wraps_at[index]
                )
                self.last_counts[index] = sample.counts[index]
            self.count += 1
        return True

    cdef inline bint fill(self, double time, Sample* sample) noexcept nogil:
        """Fill in the board's values on a line through its two readings nearest to `time`."""
        cdef int64_t at = self.count - 1
        cdef int index
        while self.readings[(at - 1) % HISTORY].time > time:
            at -= 1
            if at <= max(0, self.count - HISTORY):
                return False
        cdef const Reading* before = &self.readings[(at - 1) % HISTORY]
        cdef const Reading* after = &self.readings[at % HISTORY]
        if after.time - before.time > 2 * self.reach:
            return False
        cdef double share = (time - before.time) / (after.time - before.time)
        for index in range(2):
            if self.takes[index]:
                sample.counts[index] = llround(
                    before.counts[index] + share * (after.counts[index] - before.counts[index])
                )
        if self.has_load_cell:
            sample.load_cell = before.load_cell + share * (after.load_cell - before.load_cell)
        return True
