"""Checks the device's clock against the host's, because every frequency and inertia depends on it.

A sample can be late but never early, so only the least delayed of each window counts. A stall or a
backlog spoils a window or two, and a wrong clock spoils all of them in the same direction.
"""

from libc.math cimport INFINITY, fabs

from cext.core.records cimport Fault, fault_of, no_fault


cdef struct ClockLimits:
    double error  # relative
    double window  # seconds
    int bad_windows

# A lag is the host's time less the device's. Zeroed for each connection.
cdef struct ClockCheck:
    int windows
    double window_end
    double least_lag
    double least_at
    double last_lag
    double last_at
    double error  # the share by which the device's clock ran fast in the last window
    int bad_windows


cdef inline Fault check_clock(
    const ClockLimits* limits, ClockCheck* clock, double device_time, double host_time
) noexcept nogil:
    if host_time >= clock.window_end:
        close_window(limits, clock)
        clock.window_end, clock.least_lag = host_time + limits.window, INFINITY
    if host_time - device_time < clock.least_lag:
        clock.least_lag, clock.least_at = host_time - device_time, host_time
    if clock.bad_windows >= limits.bad_windows:
        return fault_of("clock", 100 * clock.error, 100 * limits.error)
    return no_fault()


cdef inline void close_window(const ClockLimits* limits, ClockCheck* clock) noexcept nogil:
    cdef double span = max(clock.least_at - clock.last_at, limits.window)
    cdef double error = (clock.last_lag - clock.least_lag) / span if clock.windows >= 2 else 0
    if fabs(error) <= limits.error or error * clock.error < 0:
        clock.bad_windows = 0
    else:
        clock.bad_windows = min(clock.bad_windows + 1, limits.bad_windows)
    clock.error, clock.windows = error, min(clock.windows + 1, 2)
    clock.last_lag, clock.last_at = clock.least_lag, clock.least_at
