from libc.stdint cimport int64_t

from seadaq._cext.controller cimport Control
from seadaq._cext.encoders cimport Geometry
from seadaq._cext.excitation cimport Target, Wave
from seadaq._cext.gaps cimport GapBounds
from seadaq._cext.guards cimport Fixture, Limits
from seadaq._cext.observer cimport Observer
from seadaq._cext.plausibility cimport Plausibility


cdef enum Job:
    NO_JOB
    ZERO
    ARM
    ENGAGE
    CHANGE
    SETTLE
    PLAY
    SET_POINT
    RESET

# Everything that a bench and one of its controllers tell the tick. It arrives whole.
cdef struct Settings:
    Geometry geometry
    Limits limits
    GapBounds gap_bounds
    Plausibility plausibility
    Observer observer
    Control control

cdef struct OrderData:
    Job job
    int64_t number
    int64_t stops_seen
    Settings settings
    Wave wave
    Fixture fixture
    bint disarmed
    bint force
    Target target
    double value
    double lease

cdef Settings settings_of(bench, controller) except *


cdef class Order:
    cdef OrderData data
    cdef object excitation
