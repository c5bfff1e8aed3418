"""The motion that a dynamometer or a leg forces on the load: a sine, or a table of angles."""

from libc.math cimport M_PI, cos, floor, sin
from libc.stdint cimport int64_t


cdef struct Path:
    double centre
    double amplitude
    double frequency  # in rad/s
    const double* angles  # in place of the sine, if it is not NULL
    int64_t count
    double rate
    bint repeats
    double starts_at  # the time of the first angle, or of the sine's phase 0
    # The load leaves the motion that it had at `eased_from`, and joins the path.
    double eased_from
    double ease_time
    double first_angle
    double first_speed


cdef inline double forced_acceleration(
    const Path* path, double time, double angle, double speed
) noexcept nogil:
    """A servo with feedforward. The wide differences round the corners of a table."""
    cdef double step = 1e-4 if path.angles == NULL else 0.01, servo = 2 * M_PI * 5
    cdef double before = eased_angle(path, time - step), after = eased_angle(path, time + step)
    cdef double now = eased_angle(path, time)
    return (before - 2 * now + after) / (step * step) + servo * (
        2 * ((after - before) / (2 * step) - speed) + servo * (now - angle)
    )


cdef inline double eased_angle(const Path* path, double time) noexcept nogil:
    cdef double elapsed = time - path.eased_from, angle = path_angle(path, time - path.starts_at)
    if elapsed >= path.ease_time:
        return angle
    cdef double share = max(elapsed, 0.0) / path.ease_time
    # The earlier motion brakes within about 20 ms, so that it cannot pass a limit.
    cdef double earlier = path.first_angle + path.first_speed * elapsed / (
        1 + 50 * max(elapsed, 0.0)
    )
    return earlier + (angle - earlier) * (1 - cos(M_PI * share)) / 2


cdef inline double path_angle(const Path* path, double time) noexcept nogil:
    if path.angles == NULL:
        return path.centre + path.amplitude * sin(path.frequency * time)
    cdef double place = time * path.rate
    if path.repeats:
        place -= path.count * floor(place / path.count)
    else:
        place = min(max(place, 0.0), path.count - 1.0)
    cdef int64_t index = <int64_t>place
    cdef double before = path.angles[index % path.count]
    return path.centre + before + (place - index) * (path.angles[(index + 1) % path.count] - before)
