from seadaq._cext.records cimport Fault, Motion


# Torques are at the output.
cdef struct Plausibility:
    double gear_ratio
    # The spring's reading.
    double spring_factor
    double play
    double noise
    double per_angle
    double per_load_speed
    double unloaded
    double urgent
    # The load cell's.
    double cell_factor
    double cell_in_use
    double cell_failure
    # The share of the motor's torque that reaches the spring, and what else acts on the motor.
    double least_efficiency
    double backdrive_factor
    double friction
    double per_speed
    double winding_speed
    double per_acceleration
    double response_time

# Everything is low-pass filtered, and zeroed on arming.
cdef struct Comparison:
    double spring
    double lowest
    double highest
    double cell
    double motor
    double speed
    double peak
    double recent_motor  # through a much shorter filter
    # Seconds for which each pair has disagreed, signed by the direction.
    double against_cell
    double against_motor
    double unmoved
    double reversed
    double speed_then  # when the motor's torque last had nothing to spare

cdef Plausibility plausibility_of(bench, controller) except *
cdef Fault check_plausibility(
    const Plausibility* room, Comparison* seen, const Motion* motion, double cell, bint locked
) noexcept nogil
cdef Fault check_response(
    const Plausibility* room, Comparison* seen, const Motion* motion, bint motor_moved
) noexcept nogil
cdef bint is_loaded(const Plausibility* room, const Motion* motion, double cell) noexcept nogil
