"""Runs a link without the loop: at zero torque for the doctor, and from memory for a benchmark."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from cext.core cimport records
from cext.core.records cimport Demand, Fault, Row, Sample, fault_of, no_fault
from cext.core.tick cimport step
from cext.safety cimport gate as gates

cdef dict DEMANDS = {
    "off": records.DEMAND_OFF, "enable": records.DEMAND_ENABLE, "zero": records.DEMAND_TORQUE,
    "clear": records.DEMAND_CLEAR,
}
cdef dict DRIVES = {records.DRIVE_OFF: "off", records.DRIVE_ON: "on", records.DRIVE_FAULT: "fault"}


def hold_demand(Link link not None, str name, double seconds, while_in, double timeout):
    """The loop of `Driver.hold`, which gives up after `timeout` seconds without a sample."""
    cdef Demand demand = DEMANDS[name]
    cdef int drives = sum([1 << number for number in DRIVES if DRIVES[number] in while_in])
    cdef Sample sample
    cdef Fault fault = no_fault()
    cdef Received received
    cdef long samples = 0, late = 0, lost = 0
    cdef double start = link.clock.now(), sample_at = start, elapsed = 0
    with nogil:
        while True:
            received = link.receive(&sample, WAKE_TIME)
            if received == RECEIVED:
                sample_at = link.clock.now()
                elapsed = sample_at - start if link.can_time_out() else elapsed + sample.dt
                samples += 1
                late += sample.flags & records.FLAG_LATE != 0
                lost += sample.lost
                link.answer(demand, 0)
                if elapsed >= seconds or not drives >> <int>sample.drive & 1:
                    fault = sample.fault if sample.drive == records.DRIVE_FAULT else fault
                    break
            elif received == BROKEN:
                fault = link.fault
                break
            elif link.clock.now() - sample_at > timeout and link.can_time_out():
                fault = fault_of("silence", link.clock.now() - sample_at, timeout)
                break
    drive = DRIVES[sample.drive] if received == RECEIVED else "lost"
    return drive, fault_tuple(fault), samples, late, lost


@cython.final
cdef class MemoryTransport(Transport):
    """Delivers `frames`, `frame_size` bytes at a time, and keeps what was sent last."""

    cdef bytes frames
    cdef const char* unread
    cdef int64_t frames_left, frame_size, sent_size
    cdef char sent[64]

    def __init__(self, bytes frames not None, int64_t frame_size):
        super().__init__(-1, Clock())
        self.frames, self.frame_size = frames, frame_size
        self.unread, self.frames_left = self.frames, len(frames) // <object>frame_size

    def replay(self, Link link not None, Tick tick not None):
        """Decode, step and answer every frame, and return the last answer."""
        cdef Sample sample
        cdef Row row
        with nogil:
            for _ in range(self.frames_left):
                if link.receive(&sample, 0) == RECEIVED:
                    step(&tick.state, &sample, &row)
                    link.answer(gates.demand(&tick.state.gate), tick.state.gate.torque)
        return self.sent[:self.sent_size]

    cdef int64_t receive(
        self, void* buffer, int64_t size, double timeout, Fault* fault
    ) noexcept nogil:
        if self.frames_left <= 0 or size < self.frame_size:
            return 0
        memcpy(buffer, self.unread, self.frame_size)
        self.unread += self.frame_size
        self.frames_left -= 1
        return self.frame_size

    cdef bint send(self, const void* data, int64_t size) noexcept nogil:
        self.sent_size = min(size, <int64_t>sizeof(self.sent))
        memcpy(self.sent, data, self.sent_size)
        return True
