"""Checks the device's clock against the host's, because every frequency and inertia rests on it.

A sample can be late but never early, so only the promptest of each window counts. A stall or a
backlog spoils a window or two, and a wrong clock spoils all of them in the same direction.
"""

from libc.math cimport INFINITY, fabs

from seadaq._cext.records cimport Fault, fault_of, no_fault

# A ceramic resonator is within 0.5%.
cdef double LARGEST_ERROR = 0.01
cdef double WINDOW = 0.5
cdef int STRIKES = 4


cdef Fault check_clock(ClockCheck* clock, double device_time, double host_time) noexcept nogil:
    if host_time >= clock.window_end:
        close_window(clock)
        clock.window_end, clock.least_lag = host_time + WINDOW, INFINITY
    if host_time - device_time < clock.least_lag:
        clock.least_lag, clock.least_at = host_time - device_time, host_time
    if clock.strikes >= STRIKES:
        return fault_of("clock", 100 * clock.error, 100 * LARGEST_ERROR)
    return no_fault()


cdef void close_window(ClockCheck* clock) noexcept nogil:
    cdef double span = max(clock.least_at - clock.last_at, WINDOW)
    cdef double error = (clock.last_lag - clock.least_lag) / span if clock.windows >= 2 else 0
    if fabs(error) <= LARGEST_ERROR or error * clock.error < 0:
        clock.strikes = 0
    else:
        clock.strikes = min(clock.strikes + 1, STRIKES)
    clock.error, clock.windows = error, min(clock.windows + 1, 2)
    clock.last_lag, clock.last_at = clock.least_lag, clock.least_at
