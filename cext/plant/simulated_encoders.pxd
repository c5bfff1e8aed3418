"""The angle that a simulated encoder sees: a little old, and wrong once and twice a turn."""

from libc.math cimport sin


cdef enum:
    SLOTS = 512  # with 50 µs or more between them, enough for the largest skew

cdef struct Mounting:
    double by_motor, by_load  # the weights of the two angles in the encoder's own
    double age
    double errors[2]
    double phases[2]

cdef struct Pose:
    double time, motor_angle, motor_speed, load_angle, load_speed

cdef struct History:
    Pose poses[SLOTS]
    int newest


cdef inline void remember(History* history, Pose pose) noexcept nogil:
    if pose.time - history.poses[history.newest].time >= 5e-5:
        history.newest = (history.newest + 1) % SLOTS
        history.poses[history.newest] = pose


cdef inline double angle_seen(
    const Mounting* encoder, const History* history, Pose now
) noexcept nogil:
    cdef double angle = angle_of(encoder, &now), time = now.time - encoder.age, ahead, change
    cdef const Pose* later = &now
    cdef const Pose* earlier
    cdef int back
    for back in range(SLOTS if encoder.age else 0):
        earlier = &history.poses[(history.newest - back + SLOTS) % SLOTS]
        if earlier.time <= max(time, 0.0) and earlier.time < later.time:
            ahead = max(time - earlier.time, 0.0)
            change = speed_of(encoder, later) - speed_of(encoder, earlier)
            change *= ahead / (later.time - earlier.time)
            angle = angle_of(encoder, earlier) + (speed_of(encoder, earlier) + change / 2) * ahead
            break
        later = earlier
    if encoder.errors[0] == 0 and encoder.errors[1] == 0:
        return angle
    return (
        angle + encoder.errors[0] * sin(angle + encoder.phases[0])
        + encoder.errors[1] * sin(2 * angle + encoder.phases[1])
    )


cdef inline double angle_of(const Mounting* encoder, const Pose* pose) noexcept nogil:
    return encoder.by_motor * pose.motor_angle + encoder.by_load * pose.load_angle


cdef inline double speed_of(const Mounting* encoder, const Pose* pose) noexcept nogil:
    return encoder.by_motor * pose.motor_speed + encoder.by_load * pose.load_speed
