"""The real link and tick, with memory in place of the port."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from seadaq._cext cimport gate as gates
from seadaq._cext cimport protocol as wire
from seadaq._cext.link cimport RECEIVED
from seadaq._cext.link_seadaq cimport DeviceLink
from seadaq._cext.records cimport Row, Sample
from seadaq._cext.tick cimport Tick


cdef class OfflineLink(DeviceLink):
    cdef const uint8_t* frames
    cdef uint8_t written[wire.SEADAQ_MAX_FRAME]
    cdef int64_t written_length

    def __init__(self, bench):
        super().__init__(bench, -1)
        self.identity.features = (
            wire.SEADAQ_HAS_MOTOR | wire.SEADAQ_HAS_LOAD_CELL | wire.SEADAQ_HAS_MEASURED
            | wire.SEADAQ_HAS_TEMPERATURE
        )
        self.identity.max_command, self.identity.load_cell_scale = 1, 1e-5
        self.fit_to_bench()

    def run(self, Tick tick, bytes frames):
        """Decode, step and answer each sample in `frames`, and return the last answer's frame."""
        cdef Sample sample
        cdef Row row
        cdef int64_t count = len(frames) // wire.SEADAQ_SAMPLE_FRAME
        self.frames = frames
        with nogil:
            for _ in range(count):
                if self.receive(&sample, 0) == RECEIVED:
                    tick.step(&sample, &row)
                    self.answer(gates.demand(&tick.gate), tick.gate.torque)
        return self.written[:self.written_length]

    cdef int64_t read_port(self, uint8_t* buffer, int64_t size, double patience) noexcept nogil:
        memcpy(buffer, self.frames, wire.SEADAQ_SAMPLE_FRAME)
        self.frames += wire.SEADAQ_SAMPLE_FRAME
        return wire.SEADAQ_SAMPLE_FRAME

    cdef bint write_port(self, const uint8_t* data, int64_t size) noexcept nogil:
        memcpy(self.written, data, size)
        self.written_length = size
        return True
