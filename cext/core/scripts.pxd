"""The loop's end of the scripts' sockets: a row to each that follows, and their messages back.

seadaq/stream/script.py is the other end.
"""

from libc.errno cimport EAGAIN, EINTR, errno
from libc.stdint cimport int64_t
from posix.unistd cimport close

from cext.control.script cimport (
    Impedance, is_limited, set_impedance, set_law_torque, wanted_torque,
)
from cext.core.records cimport FLAG_LAW, Row, clamp
from cext.core.state cimport TickState
from cext.core.system cimport load, store
from cext.safety.gate cimport is_live


cdef extern from "<sys/socket.h>" nogil:
    enum:
        MSG_DONTWAIT
        MSG_NOSIGNAL
        MSG_TRUNC

    ssize_t recv(int descriptor, void* buffer, size_t size, int flags)
    ssize_t send(int descriptor, const void* data, size_t size, int flags)

cdef enum:
    MAX_SCRIPTS = 8
    MESSAGES_PER_TICK = 32

cdef enum MessageKind:
    FOLLOW = 1  # send rows; the one of `tick` is done
    PAUSE
    IMPEDANCE
    LAW

cdef enum NoticeKind:
    NOT_IN_COMMAND = 1
    LIMITED

cdef struct Notice:
    int64_t kind
    Impedance asked, given  # `torque` is here the script's whole torque

cdef struct Message:
    int64_t kind
    int64_t tick
    double time  # the lease of an impedance, or the time of the row that a law answers
    Impedance values  # a law gives only `torque`

cdef struct Script:
    int64_t number  # 0 for a free place. Python fills a place, and the loop frees it
    int descriptor
    bint follows
    bint owes_answer
    bint is_absent  # it has kept the device waiting for too long
    bint was_limited
    int64_t sent_tick

cdef struct Scripts:
    int64_t opened, closed
    int64_t commander  # the number of the one whose commands count, until the daemon disarms
    Script each[MAX_SCRIPTS]


cdef inline bint has_scripts(const Scripts* scripts) noexcept nogil:
    return load(&scripts.opened) != scripts.closed


cdef inline void receive_messages(Scripts* scripts, TickState* tick) noexcept nogil:
    cdef Message message
    cdef Script* script
    cdef ssize_t size
    cdef int index
    for index in range(MAX_SCRIPTS):
        script = &scripts.each[index]
        for _ in range(MESSAGES_PER_TICK if load(&script.number) else 0):
            size = recv(script.descriptor, &message, sizeof(Message), MSG_DONTWAIT | MSG_TRUNC)
            if size == sizeof(Message):
                take_message(scripts, script, tick, &message)
                continue
            if size >= 0 or errno != EAGAIN and errno != EINTR:
                disconnect(scripts, script)
            break


cdef inline void take_message(
    Scripts* scripts, Script* script, TickState* tick, const Message* message
) noexcept nogil:
    if message.kind != IMPEDANCE:
        script.is_absent = False
        script.follows = message.kind == FOLLOW
        if message.kind == PAUSE or message.tick == script.sent_tick:
            script.owes_answer = False
    if message.kind != IMPEDANCE and message.kind != LAW:
        return
    if not (
        script.number == load(&scripts.commander) and is_live(&tick.gate)
        and tick.settings.control.closed_loop
    ):
        notify(script, NOT_IN_COMMAND, tick)
    elif message.kind == LAW:
        set_law_torque(
            &tick.settings.script, &tick.script, &tick.motion, message.values.torque,
            min(tick.time, message.time),
        )
    else:
        set_impedance(
            &tick.settings.script, &tick.script, &tick.motion, message.values,
            tick.time + min(tick.settings.timing.longest_lease, message.time),
        )


cdef inline void send_row(Scripts* scripts, const TickState* tick, const Row* row) noexcept nogil:
    """A script whose socket is full misses the row, which its next row's `tick` shows."""
    cdef Script* script
    cdef int64_t number, commander = load(&scripts.commander)
    cdef int index
    for index in range(MAX_SCRIPTS):
        script = &scripts.each[index]
        number = load(&script.number)
        if number == 0:
            continue
        if number == commander and not is_live(&tick.gate):
            store(&scripts.commander, 0)
            script.was_limited = False
            notify(script, NOT_IN_COMMAND, tick)
        elif number == commander and is_limited(&tick.script) and not script.was_limited:
            script.was_limited = True
            notify(script, LIMITED, tick)
        if script.follows or number == commander and row.flags & FLAG_LAW:
            if send(script.descriptor, row, sizeof(Row), MSG_DONTWAIT | MSG_NOSIGNAL) > 0:
                script.owes_answer, script.sent_tick = True, row.tick


cdef inline void notify(const Script* script, int64_t kind, const TickState* tick) noexcept nogil:
    cdef Notice notice
    notice.kind, notice.asked, notice.given = kind, tick.script.requested, tick.script.impedance
    notice.asked.torque = wanted_torque(&tick.script, &tick.motion)
    notice.given.torque = clamp(notice.asked.torque, tick.settings.script.torque)
    send(script.descriptor, &notice, sizeof(notice), MSG_DONTWAIT | MSG_NOSIGNAL)


cdef inline Script* awaited(Scripts* scripts) noexcept nogil:
    """A script for which a device in lockstep must wait, or NULL."""
    cdef Script* script
    cdef int index
    for index in range(MAX_SCRIPTS):
        script = &scripts.each[index]
        if load(&script.number) and script.owes_answer and not script.is_absent:
            return script
    return NULL


cdef inline bint is_followed(const Scripts* scripts) noexcept nogil:
    """Whether a script sets the pace of a device in lockstep."""
    cdef const Script* script
    cdef int index
    for index in range(MAX_SCRIPTS):
        script = &scripts.each[index]
        if load(&script.number) and script.follows and not script.is_absent:
            return True
    return False


cdef inline void disconnect(Scripts* scripts, Script* script) noexcept nogil:
    """What it has commanded holds until its lease ends."""
    close(script.descriptor)
    script.follows = script.owes_answer = script.is_absent = script.was_limited = False
    scripts.closed += 1
    store(&script.number, 0)
