from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t

from seadaq._cext.link cimport Link, Received
from cext.links.protocol cimport seadaq_decoder, seadaq_identity, seadaq_message
from cext.core.records cimport Demand, Sample


cdef enum:
    INPUT_BYTES = 2048
    OUTPUT_BYTES = 1024


cdef class DeviceLink(Link):
    cdef readonly object bench
    cdef seadaq_identity identity
    cdef double rate, watchdog
    cdef double to_torque, to_command, load_cell_scale
    cdef int delay
    cdef int channels[2]

    cdef uint8_t input[INPUT_BYTES]
    cdef const uint8_t* unread
    cdef const uint8_t* input_end
    cdef seadaq_decoder decoder
    cdef seadaq_message message
    cdef uint8_t output[OUTPUT_BYTES]
    cdef int64_t output_length
    cdef bint congested
    cdef seadaq_message reply
    cdef bint reply_is_held  # in case the bytes behind its sample hold no newer one

    cdef bint started
    cdef int64_t tick
    cdef uint16_t token, device_bad_frames
    cdef uint32_t bad_frames_before
    cdef int state
    cdef Demand last_demand
    cdef seadaq_message configuration
    cdef float limit_in_force

    cdef Received next_message(self, double patience) noexcept nogil
    cdef bint take_sample(self, Sample* sample) noexcept nogil
    cdef void queue(self, const seadaq_message* message, bint parted) noexcept nogil
    cdef void flush(self) noexcept nogil
    cdef dict exchange(self, seadaq_message question, double patience)
