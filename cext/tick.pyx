"""One tick, from a sample to a torque and a row, with no port and no system call."""

cimport cython
from libc.math cimport INFINITY, NAN, isfinite
from libc.stdint cimport int64_t
from libc.string cimport memset

from seadaq._cext cimport gate as gates
from seadaq._cext cimport guards, orders
from seadaq._cext.controller cimport begin_change, control
from seadaq._cext.efficiency cimport delivered
from seadaq._cext.encoders cimport set_zero, track
from seadaq._cext.excitation cimport IDLE, LEAD, TAIL, WAVE, Phase, excite
from seadaq._cext.gaps cimport BeforeGap, check_gap
from seadaq._cext.gate cimport is_faulted, is_live
from seadaq._cext.observer cimport ObserverState, observe
from seadaq._cext.orders cimport Order, OrderData
from seadaq._cext.plausibility cimport Comparison, check_plausibility, check_response, is_loaded
from seadaq._cext.records cimport (
    FLAG_NO_ZERO, FLAG_PLAYING, Fault, Row, Sample, fault_of, no_fault
)
from seadaq._cext.ring cimport Ring
from seadaq._cext.standstill cimport watch
from seadaq._cext.system cimport load, store

# How long the actuator must stay within what share of the deflection limit, and how long to wait.
cdef double ZERO_SPAN = 0.5, ZERO_SHARE = 0.002, ZERO_PATIENCE = 10
cdef double SETTLE_SPAN = 0.25, SETTLE_SHARE = 0.01, SETTLE_PATIENCE = 30


cdef struct Event:
    const char* kind
    int64_t number  # of the order that it concerns
    int64_t row  # the first row after it
    double time
    Fault detail


cdef enum PublicState:
    SHOWN_DISARMED
    SHOWN_ARMED
    SHOWN_FAULT


@cython.final
cdef class Tick:
    """Python gives orders and reads events; another thread, or `Stepper`, does the stepping."""

    def __init__(self, bench):
        self.orders = Ring(sizeof(OrderData), 16)
        self.events = Ring(sizeof(Event), 4096)
        self.lent = {}
        self.settings = orders.settings_of(bench, None)
        self.limit = self.settings.limits.torque
        self.lease_end = INFINITY

    def give(self, Order order not None, stops_seen=None):
        """Queue an order and return its number, which its "done" or "refused" event carries.

        It is refused if `stops` has moved past `stops_seen` by the time its turn comes.
        """
        order.data.stops_seen = self.stop_count if stops_seen is None else stops_seen
        order.data.number = self.orders_given = self.orders_given + 1
        if not self.orders.push(&order.data):
            raise BufferError("the loop is not taking orders")
        self.lent[order.data.number] = order  # a wave points into its table
        return order.data.number

    def stop(self, bint now=False):
        """Ramp down and disarm, ahead of every order."""
        if now:
            store(&self.cut_count, self.cut_count + 1)
        store(&self.stop_count, self.stop_count + 1)

    def restore(self, double heat, fault=None):
        """Before the first step: take over an earlier run's heat and (cause, value, limit)."""
        self.vigil.heat = heat
        if fault is not None:
            self.earlier_cause = fault[0].encode()
            self.fail(fault_of(self.earlier_cause, fault[1], fault[2]))

    @property
    def heat(self):
        """In Nm² s, to compare with `Limits.heat`."""
        return self.vigil.heat

    @property
    def stops(self):
        return self.stop_count

    @property
    def anchors(self):
        """Where the motor and the load were when the controller was engaged."""
        return self.control.model.motor_anchor, self.control.model.load_anchor

    @property
    def disturbance(self):
        """What the controller commands on top of the spring's torque, at the output."""
        return self.control.torque_loop.steady - self.motion.spring_torque

    def take_events(self):
        """(kind, order number, row, time, cause, value, limit) of each new event."""
        cdef Event event
        taken = []
        while self.events.pop(&event):
            kind = event.kind.decode()
            cause = event.detail.cause.decode() if event.detail.cause else None
            if kind in ("done", "refused"):
                del self.lent[event.number]
            taken.append(
                (kind, event.number, event.row, event.time, cause, event.detail.value,
                 event.detail.limit)
            )
        return taken

    @property
    def zero(self):
        """The raw readings at the zero: two counts and the load cell."""
        counts = [
            (self.tracking.counts[index].raw - self.tracking.counts[index].total
             + self.tracking.counts[index].zero_fraction)
            % <object>self.settings.geometry.encoders[index].wraps_at
            for index in range(2)
        ]
        return (*counts, self.load_cell_zero)

    cdef void step(self, const Sample* sample, Row* row) noexcept nogil:
        """Afterwards `gate` holds the demand and the torque for the device."""
        cdef double wanted = 0
        self.stepping = True
        self.sense(sample, row)
        self.attend()
        if self.job != orders.NO_JOB:
            self.advance_job(sample)
        if self.time > self.lease_end:
            self.tell("lease_lapsed", 0, no_fault())
            self.lease_end = INFINITY
            gates.stop(&self.gate, False)
        if is_live(&self.gate):
            wanted = control(
                &self.settings.control, &self.control, &self.motion, self.target,
                self.excitation, self.limit, &row.flags,
            )
            self.limit = self.settings.limits.torque + self.limit_drop * self.control.fade_weight
        row.torque_command = gates.pass_torque(
            &self.gate, wanted, self.limit, self.settings.limits.stop_ramp, &row.flags
        )
        self.announce()
        row.excitation = self.excitation
        row.torque_request = self.control.request if is_live(&self.gate) else 0
        row.flags |= FLAG_PLAYING if self.phase == WAVE else 0
        self.rows += 1
        self.stepping = False

    cdef void sense(self, const Sample* sample, Row* row) noexcept nogil:
        cdef const guards.Limits* limits = &self.settings.limits
        cdef double load_cell = sample.load_cell - self.load_cell_zero
        self.time, self.motor_on = sample.time, sample.energised
        row.flags = sample.flags
        gates.follow(&self.gate, sample)
        self.read_encoders(sample, row)
        guards.keep_vigil(limits, &self.vigil, sample, &row.flags)
        cdef Fault fault = observe(
            &self.settings.observer, &self.observed, &self.motion, self.control.drive
        )
        if not isfinite(sample.applied):
            gates.trip(&self.gate, fault_of("not_finite", sample.applied, 0))
        if is_live(&self.gate):
            if fault.cause == NULL:
                fault = self.check_sensors(load_cell)
            if fault.cause == NULL:
                fault = guards.check_limits(limits, &self.vigil, &self.motion)
            gates.trip(&self.gate, fault)
        row.flags |= 0 if self.zeroed else FLAG_NO_ZERO
        row.tick, row.time, row.lost = sample.tick, sample.time, sample.lost
        row.motor_angle, row.motor_velocity = self.motion.motor_angle, self.motion.motor_velocity
        row.load_angle, row.load_velocity = self.motion.load_angle, self.motion.load_velocity
        row.deflection, row.spring_torque = self.motion.deflection, self.motion.spring_torque
        row.torque_applied, row.torque_delivered = sample.applied, self.motion.delivered
        row.torque_measured, row.temperature = sample.measured, sample.temperature
        row.load_cell = load_cell
        row.external_torque, row.energy = self.observed.external_torque, self.observed.energy

    cdef void read_encoders(self, const Sample* sample, Row* row) noexcept nogil:
        cdef const orders.Settings* settings = &self.settings
        cdef BeforeGap before
        cdef Fault fault
        if sample.lost:
            before.tracking, before.deflection = self.tracking, self.motion.deflection
            before.torque = self.motion.delivered
            before.command = delivered(&settings.control.efficiency, self.gate.torque, &row.flags)
        track(&settings.geometry, &self.tracking, sample, &self.motion)
        self.motion.delivered = delivered(&settings.control.efficiency, sample.applied, &row.flags)
        if sample.lost:
            fault = check_gap(
                &settings.gap_bounds, &settings.geometry, &before, &self.tracking,
                self.motion.deflection, self.motion.delivered, sample.dt,
            )
            if fault.cause != NULL:
                self.tracking.started = False
                self.void_zero()
                if is_live(&self.gate) or self.job == orders.ARM or self.job == orders.PLAY:
                    gates.trip(&self.gate, fault)
        if self.zeroed:
            fault = guards.check_jump(&settings.limits, &settings.geometry, &self.tracking, sample)
            if fault.cause != NULL:
                gates.trip(&self.gate, fault)
                self.void_zero()

    cdef Fault check_sensors(self, double load_cell) noexcept nogil:
        cdef Fault mismatch = check_plausibility(
            &self.settings.plausibility, &self.compared, &self.motion, load_cell,
            self.fixture == guards.LOCKED,
        )
        cdef Fault fault = guards.check_frozen(
            &self.settings.limits, &self.vigil, &self.settings.geometry, &self.tracking,
            &self.motion, self.fixture, mismatch.cause != NULL,
        )
        if fault.cause == NULL:
            fault = check_response(
                &self.settings.plausibility, &self.compared, &self.motion,
                self.tracking.counts[0].moved != 0,
            )
        fault = mismatch if fault.cause == NULL else fault
        if fault.cause != NULL:
            self.void_zero()
        return fault

    cdef void void_zero(self) noexcept nogil:
        if self.zeroed:
            self.zeroed = False
            self.tell("zero_lost", 0, no_fault())

    cdef void attend(self) noexcept nogil:
        """Take stops first and then orders. The loop also calls this while no sample comes."""
        cdef int64_t stops = load(&self.stop_count), cuts = load(&self.cut_count)
        cdef const char* refusal
        if stops != self.stops_done or cuts != self.cuts_done:
            gates.stop(&self.gate, cuts != self.cuts_done)
            self.stops_done, self.cuts_done = stops, cuts
            if self.job != orders.RESET and self.gate.state != gates.STOPPING:
                self.end_job("stopped")
        self.announce()
        while self.orders.pop(&self.incoming):
            refusal = self.objection(&self.incoming)
            if refusal == NULL:
                self.begin(&self.incoming)
            else:
                self.tell("refused", self.incoming.number, fault_of(refusal, 0, 0))

    cdef const char* objection(self, const OrderData* order) noexcept nogil:
        cdef bint needs_disarmed = (
            order.job == orders.ZERO or order.job == orders.ARM
            or order.job == orders.PLAY and order.disarmed
        )
        if order.stops_seen != load(&self.stop_count):
            return "stopped"
        if brings_settings(order.job) and (
            self.change_number or self.job == orders.ARM or self.job == orders.ENGAGE
        ):
            return "busy"
        if order.job == orders.CHANGE:
            return NULL
        if self.job != orders.NO_JOB:
            return "busy"
        if order.job == orders.RESET:
            return NULL
        if is_faulted(&self.gate):
            return "fault"
        if needs_disarmed:
            if self.gate.state != gates.DISARMED:
                return "armed"
        elif order.job != orders.SETTLE and self.gate.state != gates.ARMED:
            return "disarmed"
        if not self.zeroed and (order.job == orders.ARM or order.job == orders.PLAY):
            return "no_zero"
        if self.lease_end < INFINITY and (
            order.job != orders.SET_POINT or order.target != self.target
        ):
            return "leased"
        return NULL

    cdef void begin(self, const OrderData* order) noexcept nogil:
        if order.job == orders.SET_POINT:
            self.target, self.excitation = order.target, order.value
            self.lease_end = self.time + order.lease
            self.tell("done", order.number, no_fault())
            return
        if order.job == orders.ARM:
            memset(&self.observed, 0, sizeof(ObserverState))
            memset(&self.compared, 0, sizeof(Comparison))
            self.vigil.late_share = 0
            self.vigil.still_for[0] = self.vigil.still_for[1] = -1
            self.control.drive, self.control.saturated = NAN, False
            gates.enter(&self.gate, gates.ARMING)
        if brings_settings(order.job):
            self.change_settings(order)
        if order.job == orders.CHANGE:
            # It runs beside the job, so that values can change during an experiment.
            self.change_number = order.number
            return
        if order.job == orders.PLAY:
            self.wave, self.target, self.fixture = order.wave, order.wave.target, order.fixture
        elif order.job == orders.RESET and is_faulted(&self.gate):
            gates.enter(&self.gate, gates.CLEARING)
        self.job, self.job_number, self.job_start = order.job, order.number, NAN
        self.still.samples, self.job_is_forced = 0, order.force

    cdef void change_settings(self, const OrderData* order) noexcept nogil:
        begin_change(
            &self.control, &self.settings.control if is_live(&self.gate) else NULL,
            &order.settings.control, &self.motion, order.job != orders.CHANGE,
        )
        self.settings = order.settings
        self.motion.spring_torque = self.settings.geometry.output_stiffness * self.motion.deflection
        self.tracking.filter_dt = self.observed.dt = 0
        self.observed.started = False
        if not is_live(&self.gate):
            self.limit = self.settings.limits.torque
        self.limit_drop = self.limit - self.settings.limits.torque

    cdef void advance_job(self, const Sample* sample) noexcept nogil:
        cdef bint zeroing = self.job == orders.ZERO
        cdef double span
        if not isfinite(self.job_start):
            self.job_start = self.time
        if self.job == orders.PLAY:
            self.advance_wave()
        elif self.job == orders.RESET:
            if self.gate.state != gates.CLEARING:
                self.end_job(<const char*>"fault" if self.gate.state == gates.FAULTED else NULL)
        elif self.job == orders.ARM or self.job == orders.ENGAGE:
            if self.gate.state == gates.ARMED and self.control.fade_left <= 0:
                self.end_job(NULL)
        else:
            span = watch(
                &self.still, &self.settings.geometry, &self.tracking, sample,
                (ZERO_SHARE if zeroing else SETTLE_SHARE) * self.settings.limits.deflection,
            )
            if span >= (ZERO_SPAN if zeroing else SETTLE_SPAN):
                if zeroing:
                    self.take_zero()
                self.end_job(NULL)
            elif self.time - self.job_start > (ZERO_PATIENCE if zeroing else SETTLE_PATIENCE):
                self.end_job("moving")

    cdef void advance_wave(self) noexcept nogil:
        cdef Phase before = self.phase
        self.phase = excite(&self.wave, self.time - self.job_start, &self.excitation)
        if is_recorded(self.phase) != is_recorded(before):
            self.tell(
                <const char*>"wave_start" if is_recorded(self.phase) else <const char*>"wave_end",
                self.job_number,
                fault_of("stopped", 0, 0) if self.gate.state == gates.STOPPING else no_fault(),
            )
        if self.phase == IDLE:
            self.end_job(<const char*>"stopped" if self.gate.state == gates.STOPPING else NULL)

    cdef void take_zero(self) noexcept nogil:
        cdef int index
        cdef double load_cell = self.still.load_cell_sum / self.still.samples, shown
        cdef const guards.Limits* limits = &self.settings.limits
        if self.zeroed and not self.job_is_forced:
            shown = load_cell - self.load_cell_zero
            if is_loaded(&self.settings.plausibility, &self.motion, shown):
                self.end_job("loaded")
                return
            if not limits.lowest_travel <= self.motion.load_angle <= limits.highest_travel:
                self.end_job("outside_travel")
                return
        for index in range(2):
            set_zero(
                &self.tracking.counts[index],
                self.still.first[index],
                <double>self.still.count_sums[index] / self.still.samples,
            )
        self.load_cell_zero = load_cell
        memset(&self.observed, 0, sizeof(ObserverState))
        self.zeroed = True
        self.tell("zero", self.job_number, no_fault())

    cdef void end_job(self, const char* refusal) noexcept nogil:
        if self.job == orders.NO_JOB:
            return
        if self.job == orders.PLAY:
            if is_recorded(self.phase):
                self.tell("wave_end", self.job_number, fault_of(refusal, 0, 0))
            self.phase, self.excitation, self.fixture = IDLE, 0, guards.UNKNOWN
        self.job = orders.NO_JOB
        self.tell(
            <const char*>"done" if refusal == NULL else <const char*>"refused",
            self.job_number,
            fault_of(refusal, 0, 0),
        )

    cdef void announce(self) noexcept nogil:
        """Tell of a new state, and end what cannot go on in it."""
        cdef int shown = SHOWN_ARMED
        if is_faulted(&self.gate):
            shown = SHOWN_FAULT
        elif self.gate.state == gates.DISARMED:
            shown = SHOWN_DISARMED
        if self.change_number and (self.control.fade_left <= 0 or not is_live(&self.gate)):
            self.tell("done", self.change_number, no_fault())
            self.change_number = 0
        if not is_live(&self.gate):
            self.excitation, self.lease_end = 0, INFINITY
        # A reset can fail for another cause than the one that it was to clear.
        if shown == self.announced and self.gate.fault.cause == self.announced_cause:
            return
        self.announced, self.announced_cause = shown, self.gate.fault.cause
        if shown == SHOWN_FAULT:
            self.tell("fault", 0, self.gate.fault)
            self.end_job("fault")
        elif shown == SHOWN_ARMED:
            self.tell("armed", 0, no_fault())
        else:
            self.tell("disarmed", 0, no_fault())
            if self.job != orders.RESET:
                self.end_job("stopped")

    cdef void fail(self, Fault fault) noexcept nogil:
        gates.trip(&self.gate, fault)
        self.announce()

    cdef void lose_device(self, Fault fault) noexcept nogil:
        """No more samples will come until a new handshake, so turns may pass unseen."""
        self.fail(fault)
        self.end_job("fault")
        self.void_zero()
        self.tracking.started = False
        self.motor_on = False

    cdef bint is_busy(self) noexcept nogil:
        """Whether anything is waiting for the device's time to pass."""
        return (
            self.job != orders.NO_JOB or self.change_number or self.orders.waiting()
            or self.is_stopping()
        )

    cdef bint is_stopping(self) noexcept nogil:
        return (
            load(&self.stop_count) != self.stops_done
            or self.gate.state == gates.DISARMING
            or self.gate.state != gates.ARMED and self.motor_on
        )

    cdef void tell(self, const char* kind, int64_t number, Fault detail) noexcept nogil:
        cdef Event event
        event.kind, event.number, event.detail = kind, number, detail
        # The row that shows a fault belongs to the recording that the fault ends.
        event.row = self.rows + (self.stepping and is_faulted(&self.gate))
        event.time = self.time
        # Python waits for each order's events before its next, so they cannot fill this ring.
        self.events.push(&event)


cdef inline bint brings_settings(orders.Job job) noexcept nogil:
    return job == orders.ARM or job == orders.ENGAGE or job == orders.CHANGE


cdef inline bint is_recorded(Phase phase) noexcept nogil:
    return LEAD <= phase <= TAIL
