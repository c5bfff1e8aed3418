from libc.stdint cimport uint8_t


cdef enum:
    LINE_BYTES = 160
    REGISTERS = 0x103  # higher ones are skipped

cdef struct Frame:
    uint8_t data[64]
    int length


cdef void append(Frame* frame, const void* data, int length) noexcept nogil
cdef void pad_to(Frame* frame, int length) noexcept nogil
cdef void write_line(char* line, int address, Frame* frame, bint checksum) noexcept nogil
cdef bint read_line(const char* line, int address, Frame* frame) noexcept nogil
cdef bint is_sound(const char* line, bint needs_checksum) noexcept nogil
cdef bint read_reply(const Frame* frame, double* registers, Frame* text) noexcept nogil
