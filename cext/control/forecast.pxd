"""Plays an experiment through the tick's own controller against the model, and keeps the peaks."""

from libc.math cimport NAN, cos, fabs, sin
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memset

from cext.control.controller cimport Control, ControlState, begin_change, control
from cext.control.efficiency cimport delivered
from cext.control.excitation cimport WAVE, Reference, Wave, play
from cext.core.records cimport Motion, clamp, low_pass, without_denormal
from cext.sensing.spring cimport SpringLaw, SpringState, spring_torque


cdef enum:
    # Indices into the plant's state.
    MOTOR
    LOAD
    MOTOR_SPEED
    LOAD_SPEED
    DELAY_SLOTS = 512

cdef struct Scenario:
    # The plant over one tick, driven by the motor's torque and by an external one.
    double transition[4][4]
    double by_torque[4]
    double by_outside[4]
    double delay_ticks
    SpringLaw spring  # the transition has its linear part
    double friction
    double gear_friction
    double noise  # the standard deviation of the measured deflection
    double weight[2]  # its torque, for the sine and the cosine of the load's angle
    # The start.
    double load_angle
    double zero_shift
    double anchors[2]
    double heat
    double heat_stretch  # the real waveform is so many times as long as the one that is played
    int64_t lead_ticks
    int64_t ticks
    # The given.
    double dt
    double alpha
    double beta
    double velocity_gain
    double torque_limit
    double cooling
    double request_gain  # of the filter that gives `lasting_request`

cdef struct Peaks:
    double deflection
    double motor_speed
    double travel[2]
    double command
    double lasting_request
    double last_request
    double heat
    double last_heat
    double mean_square_torque
    double last_torque


cdef inline void simulate_peaks(
    const Control* settings, const Wave* wave, const Scenario* given, Peaks* peaks, double* trace
) noexcept nogil:
    cdef SpringState sensed, spring
    cdef uint32_t random = 1
    cdef ControlState state
    cdef Motion motion
    cdef double plant[4]
    cdef double delayed[DELAY_SLOTS]
    cdef Reference reference = Reference(wave.target, 0, False, 0, False, False, 0)
    cdef double command, torque, held, lasting = 0, heat = given.heat
    cdef double delay = min(given.delay_ticks, DELAY_SLOTS - 2)
    cdef int whole_delay = <int>delay
    cdef double part_delay = delay - whole_delay
    cdef uint32_t flags = 0
    cdef bint is_playing
    cdef int64_t tick
    memset(&state, 0, sizeof(state))
    memset(&motion, 0, sizeof(motion))
    memset(&sensed, 0, sizeof(sensed))
    memset(&spring, 0, sizeof(spring))
    memset(plant, 0, sizeof(plant))
    memset(delayed, 0, sizeof(delayed))
    memset(peaks, 0, sizeof(Peaks))
    peaks.travel[0] = peaks.travel[1] = motion.load_angle = given.load_angle
    peaks.last_request, motion.dt, motion.zero_shift = NAN, given.dt, given.zero_shift
    motion.motor_angle = given.load_angle * settings.gear_ratio
    state.model.motor_anchor, state.model.load_anchor = given.anchors[0], given.anchors[1]
    begin_change(&state, NULL, settings, &motion, &reference, 0, False)

    for tick in range(given.ticks):
        is_playing = tick >= given.lead_ticks and WAVE == play(
            wave, (tick - given.lead_ticks) * given.dt, settings.torque_loop.ahead.preview_time,
            &reference,
        )
        sense(settings, given, plant, &sensed, given.noise * unit_noise(&random), &motion)
        command = control(settings, &state, &motion, &reference, given.torque_limit, &flags)
        peaks.command = max(peaks.command, fabs(command))
        command = clamp(command, given.torque_limit)
        delayed[(tick + whole_delay) % DELAY_SLOTS] = delivered(
            &settings.efficiency, command, &flags
        )
        torque = (
            (1 - part_delay) * delayed[tick % DELAY_SLOTS]
            + part_delay * delayed[(tick + DELAY_SLOTS - 1) % DELAY_SLOTS]
        )
        held = advance(
            given, plant, &spring, torque,
            (state.fade_weight - 1) * weight_at(given, motion.load_angle),
        )
        if trace != NULL:
            trace[3 * tick], trace[3 * tick + 1] = reference.excitation, held
            trace[3 * tick + 2] = motion.load_angle

        low_pass(&lasting, state.request, given.request_gain)
        heat += (command * command - given.cooling) * given.dt * (
            given.heat_stretch if is_playing else 1
        )
        heat = max(heat, 0.0)
        peaks.deflection = max(peaks.deflection, fabs(motion.deflection))
        peaks.motor_speed = max(peaks.motor_speed, fabs(motion.motor_velocity))
        peaks.travel[0] = min(peaks.travel[0], motion.load_angle)
        peaks.travel[1] = max(peaks.travel[1], motion.load_angle)
        peaks.lasting_request = max(peaks.lasting_request, fabs(lasting))
        peaks.heat, peaks.last_heat = max(peaks.heat, heat), heat
        peaks.mean_square_torque += command * command / given.ticks
        if is_playing:
            peaks.last_request, peaks.last_torque = state.request, command


cdef inline double weight_at(const Scenario* given, double angle) noexcept nogil:
    if given.weight[0] == 0 and given.weight[1] == 0:
        return 0
    return given.weight[0] * sin(angle) + given.weight[1] * cos(angle)


cdef inline double unit_noise(uint32_t* random) noexcept nogil:
    """Uniform, with a standard deviation of 1."""
    random[0] = random[0] * 1664525U + 1013904223U
    return (random[0] / 4294967296.0 - 0.5) * 3.4641


cdef inline void sense(
    const Control* settings, const Scenario* given, const double* plant, SpringState* spring,
    double noise, Motion* motion,
) noexcept nogil:
    """The plant's state counts from the start."""
    cdef double motor = plant[<int>MOTOR] + given.load_angle * settings.gear_ratio
    cdef double load = plant[<int>LOAD] + given.load_angle
    low_pass(&motion.motor_velocity, (motor - motion.motor_angle) / given.dt, given.velocity_gain)
    low_pass(&motion.load_velocity, (load - motion.load_angle) / given.dt, given.velocity_gain)
    motion.motor_angle, motion.load_angle = motor, load
    motion.deflection = given.beta * plant[<int>MOTOR] - given.alpha * plant[<int>LOAD] + noise
    motion.spring_torque = spring_torque(&given.spring, spring, motion.deflection)
    motion.nonlinear_torque = motion.spring_torque - given.spring.stiffness * motion.deflection


cdef inline double advance(
    const Scenario* given, double* plant, SpringState* spring, double torque, double outside
) noexcept nogil:
    """Returns the spring's torque in the middle of the tick.

    Friction is the torque that would stop the motor within the tick, up to its own size.
    """
    cdef double moved[4]
    cdef double friction = 0, response = given.by_torque[<int>MOTOR_SPEED]
    cdef double deflection = (
        given.beta * (plant[<int>MOTOR] + plant[<int>MOTOR_SPEED] * given.dt / 2)
        - given.alpha * (plant[<int>LOAD] + plant[<int>LOAD_SPEED] * given.dt / 2)
    )
    cdef double held = spring_torque(&given.spring, spring, deflection)
    cdef double nonlinear = held - given.spring.stiffness * deflection
    cdef double per_ratio = given.beta / given.alpha
    cdef double most = given.friction + given.gear_friction * per_ratio * fabs(held)
    torque, outside = torque - per_ratio * nonlinear, outside + nonlinear
    cdef int row, column
    for row in range(4):
        moved[row] = given.by_torque[row] * torque + given.by_outside[row] * outside
        for column in range(4):
            moved[row] += given.transition[row][column] * plant[column]
    if response > 0:
        friction = clamp(moved[<int>MOTOR_SPEED] / response, most)
    for row in range(4):
        plant[row] = without_denormal(moved[row] - given.by_torque[row] * friction)
    return held
