"""The Python side of tick.pxd."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memset

from cext.control.script cimport clear_script
from cext.core cimport requests
from cext.core.records cimport fault_of
from cext.core.ring cimport allocate_ring, pop, push
from cext.core.state cimport Event, Request, TickState
from cext.core.system cimport store
from cext.safety.gate cimport is_live


@cython.final
cdef class Tick:
    """Python submits requests and takes events; another thread, or `Stepper`, does the stepping."""

    cdef TickState state
    cdef int64_t submitted
    cdef dict pending
    cdef bytes restored_cause

    def __cinit__(self, settings):
        allocate_ring(&self.state.requests, sizeof(Request), 16)
        allocate_ring(&self.state.events, sizeof(Event), 4096)
        self.pending = {}
        self.state.settings = settings
        self.state.limit, self.state.lease_end = self.state.settings.limits.torque, INFINITY
        clear_script(&self.state.script)

    def __dealloc__(self):
        free(self.state.requests.items)
        free(self.state.events.items)

    def submit(self, request, stops_seen=None):
        """Queue a `LoopRequest`. Returns its number, which its "done" or "refused" event carries.

        It is refused if `stops` has moved past `stops_seen` by the time that the tick takes it.
        """
        cdef Request item
        memset(&item, 0, sizeof(Request))
        item.job, item.force, item.disarmed = JOBS[request.job], request.force, request.disarmed
        item.fixture, item.target = FIXTURES[request.fixture], TARGETS[request.excite]
        item.value, item.lease = request.value, request.lease
        if request.settings is not None:
            item.settings = request.settings
        if request.excitation is not None:
            item.wave = request.excitation.wave
        item.stops_seen = self.state.stop_count if stops_seen is None else stops_seen
        item.number = self.submitted = self.submitted + 1
        if not push(&self.state.requests, &item):
            raise BufferError("the loop is not taking requests")
        self.pending[item.number] = request  # keeps the table alive that its wave points into
        return item.number

    def stop(self, bint now=False):
        """Ramp down and disarm, ahead of every request."""
        if now:
            store(&self.state.cut_count, self.state.cut_count + 1)
        store(&self.state.stop_count, self.state.stop_count + 1)

    def restore(self, double heat, fault=None):
        """Before the first step: take over an earlier run's heat and (cause, value, limit)."""
        self.state.monitor.heat = heat
        if fault is not None:
            self.restored_cause = fault[0].encode()
            requests.fail(&self.state, fault_of(self.restored_cause, fault[1], fault[2]))

    def take_events(self):
        """(kind, request number, row, time, cause, value, limit) of each new event."""
        cdef Event event
        taken = []
        while pop(&self.state.events, &event):
            kind = event.kind.decode()
            cause = event.detail.cause.decode() if event.detail.cause else None
            if kind in ("done", "refused"):
                del self.pending[event.number]
            taken.append(
                (kind, event.number, event.row, event.time, cause, event.detail.value,
                 event.detail.limit)
            )
        return taken

    @property
    def rows(self):
        return self.state.rows

    @property
    def zeroed(self):
        return self.state.zeroed

    @property
    def motor_on(self):
        return self.state.motor_on

    @property
    def is_live(self):
        return is_live(&self.state.gate)

    @property
    def is_scripted(self):
        return self.state.script.is_active

    @property
    def heat(self):
        """In Nm² s, to compare with `Limits.heat`."""
        return self.state.monitor.heat

    @property
    def stops(self):
        return self.state.stop_count

    @property
    def anchors(self):
        """Where the motor and the load were when the controller was engaged."""
        return self.state.control.model.motor_anchor, self.state.control.model.load_anchor

    @property
    def disturbance(self):
        """What the controller commands on top of the spring's torque, at the output."""
        return self.state.control.torque_loop.steady - self.state.motion.spring_torque

    @property
    def zero(self):
        """The raw readings at the zero: two counts and the load cell."""
        cdef const encoders.Count* counts = self.state.tracking.counts
        raw = [counts[index].origin + counts[index].zero_fraction for index in range(2)]
        return (*raw, self.state.load_cell_zero)

    @property
    def is_off_centre(self):
        """Whether the zero is far from where the calibration found the spring relaxed."""
        cdef bint has_centre = self.state.settings.geometry.relaxed_within > 0
        return has_centre and not self.state.tracking.knows_centre

    @property
    def zero_shift(self):
        """The load's angle at the zero, from the calibration's zero."""
        return self.state.tracking.zero_shift
