"""Clocks and atomics."""

from libc.stdint cimport int64_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, clockid_t, timespec


cdef extern from * nogil:
    """
    #define seadaq_load(from) __atomic_load_n(from, __ATOMIC_ACQUIRE)
    #define seadaq_store(to, value) __atomic_store_n(to, value, __ATOMIC_RELEASE)
    """
    int64_t load "seadaq_load"(const int64_t* source)
    void store "seadaq_store"(int64_t* target, int64_t value)


cdef inline double read_clock(clockid_t clock) noexcept nogil:
    cdef timespec now
    clock_gettime(clock, &now)
    return now.tv_sec + now.tv_nsec * 1e-9


cdef inline double monotonic() noexcept nogil:
    return read_clock(CLOCK_MONOTONIC)


cdef inline timespec as_timespec(double seconds) noexcept nogil:
    cdef timespec span
    seconds = max(seconds, 0.0)
    span.tv_sec = <long>seconds
    span.tv_nsec = <long>((seconds - span.tv_sec) * 1e9)
    return span
