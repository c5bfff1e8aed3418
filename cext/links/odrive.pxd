"""The constants and the checksum of an ODrive's ASCII protocol."""

from libc.stdlib cimport strtod, strtol
from libc.string cimport strchr


# The queries of a poll, in the order in which they are sent.
cdef enum:
    FIRST_SHAFT
    SECOND_SHAFT
    STATE
    UPTIME
    ERRORS
    DISARM_REASON
    ENCODER_ERRORS
    TEMPERATURE
    QUERIES

cdef enum:
    IDLE = 1
    CLOSED_LOOP = 8


cdef inline unsigned char checksum(const char* text, size_t length) noexcept nogil:
    cdef unsigned char total = 0
    cdef size_t index
    for index in range(length):
        total ^= text[index]
    return total


cdef inline int read_numbers(const char* line, double* values) noexcept nogil:
    """How many numbers, one or two, a line with a valid checksum holds; otherwise 0."""
    cdef const char* star = strchr(line, b"*")
    cdef char* end
    cdef int count
    if star == NULL or strtol(star + 1, &end, 10) != checksum(line, star - line):
        return 0
    if end == star + 1 or end[0] != 0:
        return 0
    for count in range(2):
        values[count] = strtod(line, &end)
        if end == line or end[0] != b" " and end != star:
            return 0
        if end == star:
            return count + 1
        line = end
    return 0
