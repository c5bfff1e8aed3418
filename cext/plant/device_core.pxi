"""The real device core on a board whose sensors and motor are attributes that Python uses."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from cext.links cimport protocol as wire


cdef extern from "<stdbool.h>":
    ctypedef bint c_bool "bool"

cdef extern from "seadaq_device.c":
    ctypedef struct seadaq_board:
        wire.seadaq_identity identity
        void* context
        wire.seadaq_state (*read)(void*, wire.seadaq_readings*) noexcept
        void (*drive)(void*, c_bool, float) noexcept
        void (*send)(void*, const uint8_t*, size_t) noexcept
        c_bool (*set_rate)(void*, uint32_t) noexcept

    ctypedef struct seadaq_device:
        wire.seadaq_settings settings
        uint32_t tick

    void seadaq_device_init(seadaq_device* device, const seadaq_board* board)
    void seadaq_device_receive(seadaq_device* device, const uint8_t* data, size_t count)
    void seadaq_device_tick(seadaq_device* device)


cdef dict FEATURES = wire.feature_bits()
cdef dict FAULTS = {
    None: wire.SEADAQ_DISARMED,
    "emergency_stop": wire.SEADAQ_FAULT_EMERGENCY_STOP,
    "driver": wire.SEADAQ_FAULT_DRIVER,
    "sensor": wire.SEADAQ_FAULT_SENSOR,
}


cdef class DeviceCore:
    """One boot of a device. Its output collects in `sent`, which the caller empties."""

    cdef seadaq_board board
    cdef seadaq_device device
    cdef wire.seadaq_readings readings
    cdef wire.seadaq_state fault
    cdef readonly bytearray sent
    cdef readonly bint enabled
    cdef readonly double command

    def __init__(
        self, boot_id, features, max_rate, max_command, load_cell_scale=0.0, first_tick=0
    ):
        self.sent = bytearray()
        self.board.identity = {
            "boot_id": boot_id,
            "features": sum([FEATURES[name] for name in features]),
            "max_rate": max_rate,
            "max_command": max_command,
            "load_cell_scale": load_cell_scale,
        }
        self.board.context = <void*>self
        self.board.read, self.board.drive = read, drive
        self.board.send, self.board.set_rate = send, set_rate
        seadaq_device_init(&self.device, &self.board)
        self.device.tick = first_tick

    @property
    def rate(self):
        """As the host configured it; 0 until then."""
        return self.device.settings.rate

    @property
    def limit(self):
        """The clamp that is in force."""
        return self.device.settings.limit

    def receive(self, bytes data):
        seadaq_device_receive(&self.device, data, len(data))

    def tick(self, counts, int64_t load_cell=0, measured=0.0, double temperature=0, fault=None):
        cdef int64_t first, second
        first, second = counts
        self.readings.encoder[0], self.readings.encoder[1] = <int32_t>first, <int32_t>second
        self.readings.load_cell, self.readings.measured = <int32_t>load_cell, measured
        self.readings.temperature = <int>(100 * min(temperature, 327.0) + 0.5)
        self.fault = FAULTS[fault]
        seadaq_device_tick(&self.device)


cdef wire.seadaq_state read(void* core, wire.seadaq_readings* readings) noexcept:
    readings[0] = (<DeviceCore>core).readings
    return (<DeviceCore>core).fault


cdef void drive(void* core, c_bool enabled, float command) noexcept:
    (<DeviceCore>core).enabled = enabled
    (<DeviceCore>core).command = command if enabled else 0


cdef void send(void* core, const uint8_t* frame, size_t length) noexcept:
    (<DeviceCore>core).sent.extend(frame[:length])


cdef c_bool set_rate(void* core, uint32_t hertz) noexcept:
    return True
