"""The interface between the loop and a driver, and the port's non-blocking reads and writes."""

from libc.errno cimport EAGAIN, EINTR, errno
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint8_t
from posix.time cimport timespec
from posix.unistd cimport read, write

from cext.core.records cimport Demand, Sample, fault_of
from cext.core.system cimport as_timespec


cdef extern from "<poll.h>" nogil:
    enum:
        POLLIN

    struct pollfd:
        int fd
        short events
        short revents

    int ppoll(pollfd* descriptors, unsigned long count, const timespec* timeout, const void* mask)

cdef extern from "<termios.h>" nogil:
    enum:
        TCOFLUSH

    int tcflush(int descriptor, int queue)


cdef class Link:
    """A device on an open port. A driver's link is `link_NAME.DeviceLink(bench, descriptor)`."""

    def __init__(self, int descriptor):
        self.descriptor, self.companion, self.epoch = descriptor, -1, NAN

    def connect(self):
        """Shake hands, leave the motor off, and return what is known of the device.

        That is a dict with at least `warnings`, `temperature`, and the `quickest_round_trip`, usual
        `round_trip` and `slow_round_trip`; DeviceError says what is wrong.
        """
        raise NotImplementedError

    def close(self):
        """Turn the motor off, as far as the port still allows. The loop has ended."""
        self.cut()

    def explain_code(self, code):
        """What the value of a "driver_code" fault means on this driver."""
        return f"code {code}"

    cdef Received receive(self, Sample* sample, double patience) noexcept nogil:
        """Wait up to `patience` seconds for the next sample."""
        return NOTHING

    cdef bint answer(self, Demand demand, double torque) noexcept nogil:
        """Act on the last sample. Returns False if newer samples have made that pointless."""
        return False

    cdef void cut(self) noexcept nogil:
        """Tell the motor to go limp, whatever was half sent and without a reply."""

    cdef void limit_torque(self, double limit) noexcept nogil:
        """Set the device's own clamp, which must be in force before the motor is enabled."""

    cdef int64_t read_port(self, uint8_t* buffer, int64_t size, double patience) noexcept nogil:
        """The number of bytes read within `patience` seconds, or -1 with `fault` set."""
        cdef pollfd ports[2]
        cdef timespec timeout = as_timespec(patience)
        ports[0].fd, ports[1].fd = self.descriptor, self.companion
        ports[0].events = ports[1].events = POLLIN
        if ppoll(ports, 1 + (self.companion >= 0), &timeout, NULL) <= 0 or not ports[0].revents:
            return 0
        cdef int64_t count = read(self.descriptor, buffer, size)
        if count > 0:
            return count
        if count < 0 and errno == EINTR:
            return 0
        # The port was ready, so an empty read is a hang-up, and EAGAIN is another reader's doing.
        if count < 0 and errno == EAGAIN:
            self.fault = fault_of("second_reader", 0, 0)
        else:
            self.fault = fault_of("unplugged", 0, 0)
        return -1

    cdef bint write_port(self, const uint8_t* data, int64_t size) noexcept nogil:
        """Whether all of it went out at once."""
        return write(self.descriptor, data, size) == size

    cdef void discard_output(self) noexcept nogil:
        """So that a stop does not wait behind old commands."""
        tcflush(self.descriptor, TCOFLUSH)
