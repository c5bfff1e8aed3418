cimport cython
from libc.stdint cimport int64_t

from seadaq._cext.controller cimport ControlState
from seadaq._cext.encoders cimport Tracking
from seadaq._cext.excitation cimport Phase, Target, Wave
from seadaq._cext.gate cimport Gate
from seadaq._cext.guards cimport Fixture, Vigil
from seadaq._cext.observer cimport ObserverState
from seadaq._cext.orders cimport Job, OrderData, Settings
from seadaq._cext.plausibility cimport Comparison
from seadaq._cext.records cimport Fault, Motion, Row, Sample
from seadaq._cext.ring cimport Ring
from seadaq._cext.standstill cimport Standstill


@cython.final
cdef class Tick:
    # Shared with Python threads.
    cdef Ring orders, events
    cdef int64_t stop_count, cut_count
    cdef int64_t orders_given
    cdef dict lent
    cdef bytes earlier_cause
    # The rest belongs to the thread that steps.
    cdef int64_t stops_done, cuts_done
    cdef readonly int64_t rows
    cdef bint stepping
    cdef readonly bint zeroed
    cdef double time
    cdef readonly bint motor_on  # as the device last reported
    cdef Settings settings
    cdef Tracking tracking
    cdef Motion motion
    cdef double load_cell_zero
    cdef Vigil vigil
    cdef Comparison compared
    cdef ObserverState observed
    cdef ControlState control
    cdef double limit, limit_drop
    cdef Gate gate
    cdef int announced
    cdef const char* announced_cause
    cdef OrderData incoming
    cdef Job job
    cdef int64_t job_number, change_number
    cdef double job_start
    cdef bint job_is_forced
    cdef Standstill still
    cdef Wave wave
    cdef Phase phase
    cdef Fixture fixture
    cdef Target target
    cdef double excitation, lease_end

    cdef void step(self, const Sample* sample, Row* row) noexcept nogil
    cdef void attend(self) noexcept nogil
    cdef void fail(self, Fault fault) noexcept nogil
    cdef void lose_device(self, Fault fault) noexcept nogil
    cdef bint is_busy(self) noexcept nogil
    cdef bint is_stopping(self) noexcept nogil

    cdef void sense(self, const Sample* sample, Row* row) noexcept nogil
    cdef void read_encoders(self, const Sample* sample, Row* row) noexcept nogil
    cdef Fault check_sensors(self, double load_cell) noexcept nogil
    cdef void change_settings(self, const OrderData* order) noexcept nogil
    cdef void void_zero(self) noexcept nogil
    cdef const char* objection(self, const OrderData* order) noexcept nogil
    cdef void begin(self, const OrderData* order) noexcept nogil
    cdef void advance_job(self, const Sample* sample) noexcept nogil
    cdef void advance_wave(self) noexcept nogil
    cdef void take_zero(self) noexcept nogil
    cdef void end_job(self, const char* refusal) noexcept nogil
    cdef void announce(self) noexcept nogil
    cdef void tell(self, const char* kind, int64_t number, Fault detail) noexcept nogil
