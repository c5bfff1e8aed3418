"""The link to a device that speaks our own protocol and paces the samples itself."""

from libc.math cimport NAN, fabs
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t
from libc.string cimport memset

from cext.links cimport protocol as wire
from seadaq._cext.link cimport BROKEN, NOTHING, RECEIVED, Link, Received
from cext.links.protocol cimport seadaq_message
from cext.core.records cimport (
    DEMAND_CLEAR, DEMAND_ENABLE, DEMAND_OFF, DEMAND_TORQUE, DRIVE_FAULT, DRIVE_OFF, DRIVE_ON,
    FLAG_DRIVER_LIMITED, FLAG_LATE, Demand, Sample, fault_of,
)
from cext.core.system cimport monotonic

import math
import secrets

from seadaq.errors import DeviceError, InputError

# Opening the port resets some boards, which then need time to boot.
cdef double BOOT_PATIENCE = 4.0, RETRY_TIME = 0.2
cdef int ROUND_TRIPS = 40


cdef class DeviceLink(Link):
    def __init__(self, bench, int descriptor):
        super().__init__(descriptor)
        device = bench.device
        self.bench, self.rate, self.delay = bench, device.rate, device.delay_ticks
        self.watchdog = device.watchdog
        self.unread = self.input_end = self.input
        self.channels = [channel or 0 for channel in self.choose_channels()]
        needed = 10 * wire.SEADAQ_SAMPLE_FRAME * device.rate
        if needed > device.baud:
            raise InputError(
                f"device.rate = {device.rate} Hz needs {needed} baud, and device.baud is "
                f"{device.baud}: raise device.baud, or lower device.rate to "
                f"{device.baud // (10 * wire.SEADAQ_SAMPLE_FRAME)} Hz"
            )

    def choose_channels(self):
        return self.bench.encoders.inputs(("encoder0", "encoder1"))

    def connect(self):
        cdef seadaq_message question = blank(wire.SEADAQ_HELLO)
        info = self.exchange(question, BOOT_PATIENCE)
        self.identity = info["identity"]
        self.lockstep = self.identity.features & wire.SEADAQ_LOCKSTEP != 0
        warnings = self.fit_to_bench()
        trips = sorted([self.exchange(question, BOOT_PATIENCE)["took"] for _ in range(ROUND_TRIPS)])

        question = blank(wire.SEADAQ_CONFIGURE)
        question.settings.rate = <uint32_t>self.rate
        question.settings.watchdog_ticks = math.floor(self.watchdog * self.rate + 1e-6)
        question.settings.limit = abs(self.bench.limits.motor_torque * self.to_command)
        self.configuration, self.limit_in_force = question, question.settings.limit
        if self.exchange(question, BOOT_PATIENCE)["settings"]["rate"] != self.rate:
            raise DeviceError(
                f"the device cannot tick at device.rate = {self.rate:g} Hz; its highest rate is "
                f"{self.identity.max_rate} Hz, and its timer may allow only some below that"
            )
        self.bad_frames_before = self.decoder.bad_frames  # boot text
        return {
            "protocol": wire.SEADAQ_VERSION,
            "boot_id": self.identity.boot_id,
            "lockstep": self.lockstep,
            "max_torque": abs(self.identity.max_command * self.to_torque),
            "max_rate": min(
                self.identity.max_rate, self.bench.device.baud // (10 * wire.SEADAQ_SAMPLE_FRAME)
            ),
            "temperature": self.identity.features & wire.SEADAQ_HAS_TEMPERATURE != 0,
            "quickest_round_trip": trips[0],
            "round_trip": trips[ROUND_TRIPS // 2],
            "slow_round_trip": trips[ROUND_TRIPS * 9 // 10],
            "warnings": warnings,
        }

    def fit_to_bench(self):
        """Work out the conversions, and refuse a device that the bench file does not describe."""
        bench, features, warnings = self.bench, self.identity.features, []
        if not features & wire.SEADAQ_HAS_MOTOR:
            raise DeviceError("the device has no motor: a sensor-only one goes in [sensor_device]")
        self.to_torque = bench.device.torque_sign
        if features & wire.SEADAQ_COMMANDS_IN_AMPS:
            if bench.device.torque_constant is None:
                raise InputError("the device is commanded in amps: give device.torque_constant")
            self.to_torque *= bench.device.torque_constant
        elif bench.device.torque_constant is not None:
            warnings.append("the device is commanded in Nm, so device.torque_constant is not used")
        self.to_command = 1 / self.to_torque
        strongest = abs(self.identity.max_command * self.to_torque)
        if strongest < bench.limits.motor_torque * (1 - 1e-6):
            warnings.append(
                f"the device clamps at {strongest:.4g} Nm, below limits.motor_torque = "
                f"{bench.limits.motor_torque:g} Nm"
            )
        return warnings + self.fit_load_cell(not bench.load_cell_on_sensor_device)

    def fit_load_cell(self, is_read_here):
        bench, warnings = self.bench, []
        self.load_cell_scale = NAN
        if not is_read_here:
            return warnings
        if self.identity.features & wire.SEADAQ_HAS_LOAD_CELL:
            written = bench.load_cell.scale if bench.load_cell else None
            self.load_cell_scale = written or self.identity.load_cell_scale or NAN
            if math.isnan(self.load_cell_scale):
                warnings.append("the device's load cell is not used until load_cell.scale is given")
        elif bench.load_cell:
            raise DeviceError("the bench file has a [load_cell], and the device reports none")
        return warnings

    cdef dict exchange(self, seadaq_message question, double patience):
        """Ask until the INFO that answers this very question comes."""
        cdef double start = monotonic(), asked = 0, heard_at
        cdef Received received
        cdef dict info
        while monotonic() - start < patience:
            if monotonic() - asked > RETRY_TIME:
                question.nonce = 1 + secrets.randbits(31)
                asked = monotonic()
                self.queue(&question, True)
                self.flush()
            with nogil:
                received = self.next_message(RETRY_TIME / 4)
                heard_at = monotonic()  # before the wait for the GIL
            if received == BROKEN:
                raise DeviceError("the port closed, or another program is reading it")
            if received == NOTHING or self.message.type != wire.SEADAQ_INFO:
                continue
            if self.message.version != wire.SEADAQ_VERSION:
                raise DeviceError(
                    f"the device speaks protocol {self.message.version}, and this seadaq speaks "
                    f"{wire.SEADAQ_VERSION}: upgrade the older of the two"
                )
            if self.message.nonce == question.nonce:
                info = self.message
                return info | {"took": heard_at - asked}
        heard = "sends bytes that are not seadaq frames" if self.input_end != self.input else (
            f"does not answer within {patience:g} s"
        )
        raise DeviceError(
            f"the device {heard}: check its power and firmware, device.driver, and "
            f"device.baud ({self.bench.device.baud})"
        )

    def close(self):
        cdef seadaq_message quiet = blank(wire.SEADAQ_CONFIGURE)
        self.cut()
        self.queue(&quiet, True)
        self.flush()

    cdef Received next_message(self, double patience) noexcept nogil:
        if wire.seadaq_decode(&self.decoder, &self.unread, self.input_end, &self.message):
            return RECEIVED
        cdef int64_t count = 0
        if self.reply_is_held:
            count = self.read_port(self.input, INPUT_BYTES, 0)
            if count == 0:
                self.reply_is_held = False
                self.queue(&self.reply, False)
        self.flush()
        count = count or self.read_port(self.input, INPUT_BYTES, patience)
        if count <= 0:
            return BROKEN if count < 0 else NOTHING
        self.unread, self.input_end = self.input, self.input + count
        if wire.seadaq_decode(&self.decoder, &self.unread, self.input_end, &self.message):
            return RECEIVED
        return NOTHING

    cdef Received receive(self, Sample* sample, double patience) noexcept nogil:
        cdef Received received = self.next_message(patience)
        self.bad_frames = <uint32_t>(self.decoder.bad_frames - self.bad_frames_before)
        if received != RECEIVED:
            return received
        if self.message.type == wire.SEADAQ_SAMPLE:
            return RECEIVED if self.take_sample(sample) else NOTHING
        if self.message.type == wire.SEADAQ_INFO and (
            self.message.identity.boot_id != self.identity.boot_id
            or self.message.settings.rate == 0
        ):
            self.fault = fault_of("reboot", 0, 0)
            return BROKEN
        if self.message.type == wire.SEADAQ_INFO:
            self.limit_in_force = self.message.settings.limit
        return NOTHING

    cdef bint take_sample(self, Sample* sample) noexcept nogil:
        cdef const seadaq_message* message = &self.message
        if not self.started:
            self.tick, self.device_bad_frames = <int64_t>message.tick - 1, message.bad_frames
            self.started = True
        cdef int32_t ticks = <int32_t>(message.tick - <uint32_t>self.tick)
        if ticks <= 0:
            return False  # a duplicate, or overtaken by a newer one
        self.tick += ticks
        self.token, self.state = message.token, message.status & wire.SEADAQ_STATE_MASK
        self.bad_commands += <uint16_t>(message.bad_frames - self.device_bad_frames)
        self.device_bad_frames = message.bad_frames

        sample.tick, sample.lost = self.tick, ticks - 1
        sample.time, sample.dt = self.tick / self.rate, ticks / self.rate
        sample.counts[0] = message.readings.encoder[self.channels[0]]
        sample.counts[1] = message.readings.encoder[self.channels[1]]
        sample.applied = message.value * self.to_torque
        sample.load_cell = message.readings.load_cell * self.load_cell_scale
        sample.measured = sample.temperature = NAN
        if self.identity.features & wire.SEADAQ_HAS_MEASURED:
            sample.measured = message.readings.measured * self.to_torque
        if self.identity.features & wire.SEADAQ_HAS_TEMPERATURE:
            sample.temperature = message.readings.temperature * 0.01
        sample.flags = FLAG_LATE if message.status & wire.SEADAQ_LATE else 0
        sample.flags |= FLAG_DRIVER_LIMITED if message.status & wire.SEADAQ_CLAMPED else 0
        sample.energised = self.state == wire.SEADAQ_ARMED
        if self.state > wire.SEADAQ_ARMED:
            sample.drive = DRIVE_FAULT
            sample.fault = fault_of(cause_of(self.state), self.state, self.watchdog)
        else:
            sample.drive = DRIVE_ON if self.state == wire.SEADAQ_ARMED else DRIVE_OFF
        return True

    cdef bint answer(self, Demand demand, double torque) noexcept nogil:
        cdef seadaq_message* reply = &self.reply
        cdef bint was_live = self.last_demand == DEMAND_TORQUE or self.last_demand == DEMAND_ENABLE
        cdef bint wants_off = demand == DEMAND_OFF or demand == DEMAND_CLEAR
        cdef bint behind = (
            self.input_end - self.unread >= self.delay * wire.SEADAQ_SAMPLE_FRAME
            or self.input_end == self.input + INPUT_BYTES
        )
        self.last_demand, self.reply_is_held = demand, False
        if wants_off and (was_live or self.state == wire.SEADAQ_ARMED and not behind):
            self.cut()
            return True
        if demand == DEMAND_OFF and not self.lockstep:
            return True
        reply.tick, reply.token = <uint32_t>self.tick, self.token
        if demand == DEMAND_ENABLE and self.limit_in_force > self.configuration.settings.limit:
            reply[0] = self.configuration
        elif demand == DEMAND_ENABLE or demand == DEMAND_CLEAR:
            reply.type = wire.SEADAQ_ARM if demand == DEMAND_ENABLE else wire.SEADAQ_CLEAR
        else:
            reply.type, reply.delay = wire.SEADAQ_COMMAND, self.delay
            reply.value = torque * self.to_command
        if behind:
            self.reply_is_held = True
            return demand != DEMAND_TORQUE
        self.queue(reply, False)
        if self.unread == self.input_end:
            self.flush()
        return True

    cdef void limit_torque(self, double limit) noexcept nogil:
        self.configuration.settings.limit = fabs(limit * self.to_command)
        self.configuration.nonce = 1

    cdef void cut(self) noexcept nogil:
        cdef seadaq_message disarm
        disarm.type, disarm.tick = wire.SEADAQ_DISARM, <uint32_t>self.tick
        self.output_length, self.reply_is_held = 0, False
        if self.congested:
            self.discard_output()
        self.queue(&disarm, True)
        self.flush()

    cdef void queue(self, const seadaq_message* message, bint parted) noexcept nogil:
        """With `parted`, a delimiter goes first, to end whatever was half sent."""
        if self.output_length + wire.SEADAQ_MAX_FRAME >= OUTPUT_BYTES:
            self.flush()
        if parted or self.congested:
            self.output[self.output_length] = 0
            self.output_length += 1
        self.output_length += wire.seadaq_encode(message, self.output + self.output_length)

    cdef void flush(self) noexcept nogil:
        """What the port will not take now is dropped: a newer command is on its way."""
        if self.output_length:
            self.congested = not self.write_port(self.output, self.output_length)
            self.output_length = 0


cdef seadaq_message blank(int kind) noexcept:
    cdef seadaq_message message
    memset(&message, 0, sizeof(message))
    message.type, message.version = kind, wire.SEADAQ_VERSION
    return message


cdef const char* cause_of(int state) noexcept nogil:
    if state == wire.SEADAQ_FAULT_WATCHDOG:
        return "watchdog"
    if state == wire.SEADAQ_FAULT_EMERGENCY_STOP:
        return "emergency_stop"
    if state == wire.SEADAQ_FAULT_SENSOR:
        return "sensor"
    if state == wire.SEADAQ_FAULT_COMMAND:
        return "bad_command"
    return "driver"
