"""The C device core, driven by hand through the Python codec."""

from seadaq._cext.plant import DeviceCore
from tests.support import wire


class Board:
    def __init__(self, **identity):
        usual = {"boot_id": 77, "features": ["motor"], "max_rate": 2000, "max_command": 2.0}
        self.core = DeviceCore(**usual | identity)
        self.boot = bytes(self.core.sent)
        self.core.sent.clear()
        self.sample = None

    def receive(self, data):
        """What the device sends in answer to `data`."""
        self.core.receive(data)
        return self._sent()

    def send(self, name, **fields):
        return self.receive(wire.encode(name, **fields))

    def configure(self, **changes):
        usual = {"nonce": 5, "rate": 1000, "watchdog_ticks": 10, "limit": 1.0}
        ((_, info),) = self.send("CONFIGURE", **usual | changes)
        return info

    def tick(self, count=1, counts=(0, 0), **readings):
        """The last sample, if any. Each must echo what the motor really has."""
        for _ in range(count):
            self.core.tick(counts, **readings)
            self.sample = next((fields for _, fields in self._sent()), None)
            if self.sample:
                assert self.sample["value"] == self.core.command
                assert self.core.enabled == (self.state == wire.ARMED)
        return self.sample

    def answer(self, name, age=0, **fields):
        """Answer the last sample, or an older one."""
        latest = {"tick": (self.sample["tick"] - age) % 2**32, "token": self.sample["token"]}
        assert self.send(name, **latest | fields) == []

    def command(self, value, delay=1, age=0):
        self.answer("COMMAND", age, delay=delay, value=value)

    def arm(self, **settings):
        """Afterwards the last sample is the first armed one."""
        self.configure(**settings)
        self.tick()
        self.answer("ARM")
        self.tick()
        assert self.state == wire.ARMED
        return self

    def applied(self, ticks):
        return [self.tick()["value"] for _ in range(ticks)]

    @property
    def state(self):
        return self.sample["status"] & 0x0F

    def _sent(self):
        messages = wire.decode(self.core.sent)
        self.core.sent.clear()
        return messages
