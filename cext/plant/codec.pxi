"""The wire codec for Python: a message is a dict of the C struct's fields."""

from libc.stdint cimport uint8_t
from libc.string cimport memset

from cext.links cimport protocol
from cext.links.protocol cimport seadaq_decoder, seadaq_message

CONFIGURE = protocol.SEADAQ_CONFIGURE
HELLO = protocol.SEADAQ_HELLO
SAMPLE = protocol.SEADAQ_SAMPLE


def encode(dict fields):
    """The frame of a message whose other fields are zero."""
    cdef seadaq_message message
    cdef uint8_t frame[protocol.SEADAQ_MAX_FRAME]
    memset(&message, 0, sizeof(message))
    cdef dict blank = message
    message = blank | fields
    return frame[:protocol.seadaq_encode(&message, frame)]


cdef class Decoder:
    cdef seadaq_decoder state

    @property
    def bad_frames(self):
        return self.state.bad_frames

    def feed(self, bytes data):
        """The messages that `data` completes."""
        cdef const uint8_t* position = data
        cdef const uint8_t* end = position + len(data)
        cdef seadaq_message message
        messages = []
        while True:
            memset(&message, 0, sizeof(message))
            if not protocol.seadaq_decode(&self.state, &position, end, &message):
                return messages
            messages.append(message)

    def skim(self, bytes data):
        """The same, as (type, tick) alone, which is quicker."""
        cdef const uint8_t* position = data
        cdef const uint8_t* end = position + len(data)
        cdef seadaq_message message
        messages = []
        message.tick = 0
        while protocol.seadaq_decode(&self.state, &position, end, &message):
            messages.append((message.type, message.tick))
        return messages
