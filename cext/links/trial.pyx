"""Drives a link at zero torque without the loop, so that `seadaq doctor` can also fall silent."""

from seadaq._cext.link cimport BROKEN, RECEIVED, Link, Received
from cext.core.records cimport (
    DEMAND_CLEAR, DEMAND_ENABLE, DEMAND_OFF, DEMAND_TORQUE, DRIVE_FAULT, DRIVE_OFF, DRIVE_ON,
    FLAG_LATE, Demand, Fault, Sample, fault_of, no_fault,
)
from cext.core.system cimport monotonic

cdef double SILENCE = 2, WAKE_TIME = 0.01
DEMANDS = {
    "off": DEMAND_OFF, "enable": DEMAND_ENABLE, "zero": DEMAND_TORQUE, "clear": DEMAND_CLEAR
}
DRIVES = {"off": DRIVE_OFF, "on": DRIVE_ON, "fault": DRIVE_FAULT}


def hold(Link link not None, str demand, double seconds, while_in):
    """Answer each sample with `demand`, for `seconds` or until the drive leaves `while_in`.

    Returns the drive, or "lost"; (cause, value, limit) or None; and samples in all, late and lost.
    """
    cdef Demand answer = DEMANDS[demand]
    cdef int staying = sum([1 << DRIVES[name] for name in while_in])
    cdef Sample sample
    cdef Fault fault = no_fault()
    cdef Received received
    cdef long samples = 0, late = 0, lost = 0
    cdef double start = monotonic(), heard = start, elapsed = 0
    with nogil:
        while True:
            received = link.receive(&sample, WAKE_TIME)
            if received == RECEIVED:
                heard = monotonic()
                elapsed = elapsed + sample.dt if link.lockstep else heard - start
                samples += 1
                late += sample.flags & FLAG_LATE != 0
                lost += sample.lost
                link.answer(answer, 0)
                if elapsed >= seconds or not staying >> <int>sample.drive & 1:
                    fault = sample.fault if sample.drive == DRIVE_FAULT else fault
                    break
            elif received == BROKEN:
                fault = link.fault
                break
            elif monotonic() - heard > SILENCE and not link.lockstep:
                fault = fault_of("silence", monotonic() - heard, SILENCE)
                break
    names = {number: name for name, number in DRIVES.items()}
    return (
        names[sample.drive] if received == RECEIVED else "lost",
        (fault.cause.decode(), fault.value, fault.limit) if fault.cause else None,
        samples, late, lost,
    )
