from seadaq._cext.records cimport Fault


# A lag is the host's time less the device's. Zeroed for each connection.
cdef struct ClockCheck:
    int windows
    double window_end
    double least_lag
    double least_at
    double last_lag
    double last_at
    double error  # the share by which the device's clock ran fast in the last window
    int strikes

cdef Fault check_clock(ClockCheck* clock, double device_time, double host_time) noexcept nogil
