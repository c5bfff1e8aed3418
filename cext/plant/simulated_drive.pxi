"""What a commercial drive does at its PWM rate: the current loop and the encoders' filters.

It shares no code with the links, which undo both, so that each can check the other.
"""

cimport cython
from libc.math cimport M_PI, copysign, cos, expm1, fabs, floor, log, remainder, sqrt
from libc.stdint cimport uint64_t


# A PI controller on the q axis, and the winding that it drives. Volts are phase peak values.
cdef struct CurrentLoop:
    double period
    double kp, ki
    double resistance_feedforward, speed_feedforward  # V/A, and V for a count a second
    double slew_rate  # A/s, of the PI controller's set-point
    double resistance, inductance, torque_constant

# A phase-locked loop with critical damping, which tracks one encoder.
cdef struct EncoderFilter:
    double scale, offset, noise, wraps_at  # the count from the encoder's angle
    double natural_frequency  # in rad/s; 0 passes the count through, with no speed
    bint reports_rate  # the speed is the position's whole rate, and not the integrator alone
    bint is_odrive  # float32, a dead band of one count, and slow speeds read as 0
    bint has_readings  # without them it extrapolates

cdef struct FilterState:
    double position, integral, speed


@cython.final
cdef class SimulatedDrive:
    cdef SimulatedPlant plant
    cdef public CurrentLoop loop
    cdef public EncoderFilter filters[2]
    cdef public FilterState estimates[2]
    cdef public bint is_on
    cdef public double highest_voltage
    cdef public double energy  # drawn from the supply
    cdef public double least_power
    cdef readonly double current, voltage
    cdef readonly bint saturated
    cdef double set_point, integral
    cdef uint64_t random

    def __init__(self, SimulatedPlant plant not None, uint64_t seed):
        self.plant, self.random = plant, 2 * seed + 1

    def start_loop(self, double integral):
        self.set_point, self.integral = 0, integral

    cpdef void advance(self, double amperes, double duration) noexcept:
        """Let `duration` seconds pass with that current as the command."""
        cdef int index, steps = <int>floor(duration / self.loop.period + 0.999)
        for _ in range(steps):
            self.plant.advance(self.drive_winding(amperes, duration / steps), duration / steps)
            for index in range(2):
                self.track(index, duration / steps)

    cdef double drive_winding(self, double amperes, double dt) noexcept:
        """The mean torque over `dt`."""
        cdef const CurrentLoop* loop = &self.loop
        if not self.is_on:
            self.current = self.voltage = self.saturated = 0
            return 0
        cdef double most = loop.slew_rate * dt
        self.set_point += max(-most, min(most, amperes - self.set_point))
        cdef double error = self.set_point - self.current
        cdef double wanted = (
            self.integral + (loop.kp + loop.ki * dt / 2) * error
            + loop.resistance_feedforward * amperes
            + loop.speed_feedforward * self.estimates[0].speed
        )
        self.saturated = fabs(wanted) > self.highest_voltage
        self.voltage = copysign(self.highest_voltage, wanted) if self.saturated else wanted
        self.integral += loop.ki * error * dt + self.voltage - wanted
        cdef double back_emf = loop.torque_constant / 1.5 * self.plant.state.motor_speed
        cdef double settled = (self.voltage - back_emf) / loop.resistance
        cdef double spans = dt * loop.resistance / loop.inductance, share = -expm1(-spans)
        cdef double mean = settled + (self.current - settled) * share / spans
        self.current += (settled - self.current) * share
        self.energy += 1.5 * self.voltage * mean * dt
        self.least_power = min(self.least_power, 1.5 * self.voltage * mean)
        return loop.torque_constant * mean

    cdef void track(self, int index, double dt) noexcept:
        cdef const EncoderFilter* encoder = &self.filters[index]
        cdef FilterState* state = &self.estimates[index]
        cdef double count = floor(
            encoder.scale * self.plant.encoder_angle(index)
            + encoder.offset + (encoder.noise * self.gauss() if encoder.noise else 0)
        )
        cdef double kp = 2 * encoder.natural_frequency, ki = kp * kp / 4
        if not encoder.reports_rate:
            state.position += state.integral * dt
        cdef double error = count - (floor(state.position) if encoder.is_odrive else state.position)
        error = remainder(error, encoder.wraps_at) if encoder.has_readings else 0
        if kp == 0:
            state.position, state.integral, state.speed = state.position + error, 0, 0
            return
        state.integral += ki * error * dt
        state.position += (kp * error + state.integral * encoder.reports_rate) * dt
        if encoder.is_odrive:
            state.position = <float>state.position
            if error == 0 and fabs(state.integral) < ki * self.loop.period / 2:
                state.integral = 0
        state.speed = state.integral + kp * error * encoder.reports_rate

    cdef double gauss(self) noexcept:
        return sqrt(-2 * log(self.uniform())) * cos(2 * M_PI * self.uniform())

    cdef double uniform(self) noexcept:
        """Knuth's linear congruential generator, between 0 and 1."""
        self.random = self.random * 6364136223846793005ULL + 1442695040888963407ULL
        return ((self.random >> 11) + 0.5) / 9007199254740992.0
