"""The simulated actuator: any type, with efficiency, sticking friction, backlash and lag."""

cimport cython
from libc.math cimport M_PI, ceil, cos, exp, sin, sqrt

from seadaq.errors import InputError

# Radians of the fastest mode that one Runge-Kutta step may span.
cdef double STEP_ANGLE = 0.05, SHORTEST_STEP = 1e-7


cdef struct State:
    double motor_angle
    double motor_speed
    double load_angle
    double load_speed

cdef struct Forces:
    double motor_acceleration
    double load_acceleration
    double output
    double holding  # the friction that keeps a stuck motor still


@cython.final
cdef class SimulatedPlant:
    """`plant` is a `model.plant.Plant`, and `sim` gives the efficiency and the fixture."""

    cdef double alpha, beta, stiffness, half_play, friction, current_lag
    cdef double motor_inertia, load_inertia, spring_inertia
    cdef double motor_damping, load_damping, spring_damping
    cdef double efficiency[9]
    cdef int degree
    cdef double longest_step

    cdef State state
    cdef double time, command
    cdef int sliding  # the sign of the motor's speed; 0 while it sticks
    cdef bint load_is_free
    cdef double motion_start, motion_amplitude, motion_frequency
    cdef public double outside_torque
    cdef readonly double motor_torque

    def __init__(self, plant, sim):
        self.alpha, self.beta, self.stiffness = plant.alpha, plant.beta, plant.stiffness
        self.motor_inertia, self.motor_damping = plant.motor_inertia, plant.motor_damping
        self.load_inertia, self.load_damping = plant.load_inertia, plant.load_damping
        self.spring_inertia, self.spring_damping = plant.spring_inertia, plant.spring_damping
        self.friction, self.current_lag = plant.motor_friction, plant.current_lag
        self.half_play = plant.alpha * plant.backlash / 2
        self.degree = len(sim.efficiency)
        for power, coefficient in enumerate(sim.efficiency):
            self.efficiency[power] = coefficient
        self.load_is_free = sim.fixture == "free"

        mobility = self.beta**2 / self.motor_inertia + self.alpha**2 / self.load_inertia
        mobility = 1 / (1 / mobility + self.spring_inertia)
        fastest = (
            sqrt(self.stiffness * mobility) + self.spring_damping * mobility
            + self.motor_damping / self.motor_inertia + self.load_damping / self.load_inertia
        )
        self.longest_step = min(STEP_ANGLE / fastest, 2.5e-4)
        if self.current_lag:
            self.longest_step = min(self.longest_step, max(self.current_lag / 4, 1e-5))
        if self.longest_step < SHORTEST_STEP:
            raise InputError(
                f"the actuator has a mode near {fastest / (2 * M_PI):.3g} Hz, and the simulator's "
                f"limit is {STEP_ANGLE / SHORTEST_STEP / (2 * M_PI):.3g} Hz: check the units of "
                "the inertias, dampings and stiffness"
            )

    def set_fixture(self, str fixture, double amplitude=0, double frequency=0):
        """A locked load stays where it is; a moved one oscillates around that angle."""
        self.load_is_free = fixture == "free"
        self.motion_start, self.motion_frequency = self.time, 2 * M_PI * frequency
        self.motion_amplitude = amplitude if fixture == "moved" else 0
        if not self.load_is_free:
            # The housing's inertia passes the impulse on to the motor.
            self.state.motor_speed -= (
                self.spring_inertia * self.alpha * self.beta * self.state.load_speed
                / (self.motor_inertia + self.spring_inertia * self.beta**2)
            )
            self.sliding = (self.state.motor_speed > 0) - (self.state.motor_speed < 0)
            self.state.load_speed = 0

    @property
    def motor_angle(self):
        return self.state.motor_angle

    @property
    def motor_speed(self):
        return self.state.motor_speed

    @property
    def load_angle(self):
        return self.state.load_angle

    @property
    def load_speed(self):
        return self.state.load_speed

    @property
    def deflection(self):
        """Of the spring itself, without the backlash."""
        return self.spring_deflection(self.state)

    @property
    def output_torque(self):
        return self.forces(self.state, 0).output

    cpdef void advance(self, double command, double duration) noexcept:
        """Let `duration` seconds pass with the motor commanded `command` Nm."""
        cdef int steps = <int>ceil(duration / self.longest_step)
        self.command = command
        for _ in range(steps):
            self.integrate(duration / steps)

    cdef void integrate(self, double duration) noexcept:
        cdef State after
        cdef double holding, part
        # A step is cut where the motor comes to rest, because friction changes sign there.
        for attempt in range(4):
            if self.friction and self.sliding == 0:
                holding = self.forces(self.state, 0).holding
                self.sliding = (holding > self.friction) - (holding < -self.friction)
            after, part = self.runge_kutta(duration), duration
            if self.friction and after.motor_speed * self.sliding < 0:
                if attempt < 3 and self.state.motor_speed != 0:
                    part *= self.state.motor_speed / (self.state.motor_speed - after.motor_speed)
                    after = self.runge_kutta(part)
                after.motor_speed = self.sliding = 0
            self.state, self.motor_torque = after, self.lagged(part)
            self.time += part
            duration -= part
            if duration <= 0:
                return

    cdef State runge_kutta(self, double duration) noexcept:
        cdef State start = self.state
        cdef State a = self.slope(start, 0)
        cdef State b = self.slope(moved(start, a, duration / 2), duration / 2)
        cdef State c = self.slope(moved(start, b, duration / 2), duration / 2)
        cdef State d = self.slope(moved(start, c, duration), duration)
        return moved(start, moved(moved(moved(a, b, 2), c, 2), d, 1), duration / 6)

    cdef State slope(self, State state, double ahead) noexcept:
        cdef Forces forces = self.forces(state, ahead)
        return State(
            state.motor_speed, forces.motor_acceleration, state.load_speed, forces.load_acceleration
        )

    cdef Forces forces(self, State state, double ahead) noexcept:
        """Newton's law for motor and load, which the spring's own inertia couples."""
        cdef double current = self.lagged(ahead), shaft = 0
        cdef int power
        for power in range(self.degree - 1, -1, -1):
            shaft = (shaft + self.efficiency[power]) * current
        cdef double deflection = self.spring_deflection(state), spring = self.stiffness * deflection
        if deflection != 0 or self.half_play == 0:
            spring += self.spring_damping * (
                self.beta * state.motor_speed - self.alpha * state.load_speed
            )
        cdef double on_motor = (
            shaft - self.motor_damping * state.motor_speed - self.beta * spring
            - self.friction * self.sliding
        )
        cdef double on_load = (
            self.outside_torque - self.load_damping * state.load_speed + self.alpha * spring
        )
        cdef double motor_mass = self.motor_inertia + self.spring_inertia * self.beta * self.beta
        cdef double load_mass = self.load_inertia + self.spring_inertia * self.alpha * self.alpha
        cdef double coupling = self.spring_inertia * self.alpha * self.beta
        cdef bint stuck = self.friction != 0 and self.sliding == 0
        cdef double motor, load
        if not self.load_is_free:
            load = swing_acceleration(
                self.motion_amplitude, self.motion_frequency, self.time + ahead - self.motion_start
            )
        elif stuck:
            load = on_load / load_mass
        else:
            load = (motor_mass * on_load + coupling * on_motor) / (
                motor_mass * load_mass - coupling * coupling
            )
        on_motor += coupling * load
        motor = 0 if stuck else on_motor / motor_mass
        spring += self.spring_inertia * (self.beta * motor - self.alpha * load)
        return Forces(motor, load, self.alpha * spring, on_motor)

    cdef double lagged(self, double ahead) noexcept:
        if self.current_lag == 0:
            return self.command
        return self.command + (self.motor_torque - self.command) * exp(-ahead / self.current_lag)

    cdef double spring_deflection(self, State state) noexcept:
        cdef double gap = self.beta * state.motor_angle - self.alpha * state.load_angle
        return gap - max(-self.half_play, min(self.half_play, gap))


cdef inline State moved(State state, State slope, double duration) noexcept:
    return State(
        state.motor_angle + duration * slope.motor_angle,
        state.motor_speed + duration * slope.motor_speed,
        state.load_angle + duration * slope.load_angle,
        state.load_speed + duration * slope.load_speed,
    )


cdef inline double swing_acceleration(double amplitude, double frequency, double time) noexcept:
    """Of amplitude × sin(frequency × time), eased in over its first half period."""
    if amplitude == 0:
        return 0
    cdef double phase = frequency * time, scale = amplitude * frequency * frequency
    if phase >= M_PI:
        return -scale * sin(phase)
    # The second derivative of sin(phase) (1 - cos(phase)) / 2.
    return scale * sin(phase) * (2 * cos(phase) - 0.5)
