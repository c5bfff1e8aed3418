"""The wire protocol in plain Python, from PROTOCOL.md alone, to check the C against."""

import struct
import zlib

SETTINGS = "rate:I watchdog_ticks:I limit:f"
MESSAGES = {
    "HELLO": (0x01, "version:B nonce:I"),
    "CONFIGURE": (0x02, f"nonce:I {SETTINGS}"),
    "ARM": (0x03, "tick:I token:H"),
    "COMMAND": (0x04, "tick:I delay:B value:f"),
    "DISARM": (0x05, "tick:I"),
    "CLEAR": (0x06, "tick:I token:H"),
    "INFO": (
        0x81,
        "version:B nonce:I boot_id:I features:B max_rate:I max_command:f load_cell_scale:f "
        + SETTINGS,
    ),
    "SAMPLE": (
        0x82,
        "tick:I encoder0:i encoder1:i load_cell:i value:f measured:f temperature:h token:H "
        "bad_frames:H status:B",
    ),
}
NAMES = {code: name for name, (code, _) in MESSAGES.items()}
DISARMED, ARMED, WATCHDOG, EMERGENCY_STOP, DRIVER, SENSOR, BAD_COMMAND = range(7)
LATE, CLAMPED = 0x10, 0x20


def layout(name):
    """Each field's `struct` code, in order."""
    return dict(field.split(":") for field in MESSAGES[name][1].split())


def frame_of(payload):
    pieces = (payload + struct.pack("<I", zlib.crc32(payload))).split(b"\0")
    return b"".join(bytes([len(piece) + 1]) + piece for piece in pieces) + b"\0"


def encode(name, **fields):
    codes = layout(name)
    values = (fields[field] for field in codes)
    return frame_of(struct.pack("<B" + "".join(codes.values()), MESSAGES[name][0], *values))


def decode(data):
    """The (name, fields) of each frame in `data`, all of which must be complete and valid."""
    *frames, rest = bytes(data).split(b"\0")
    assert not rest
    return [_decode_frame(frame) for frame in frames if frame]


def _decode_frame(frame):
    pieces = []
    while frame:
        assert frame[0] <= len(frame)
        pieces.append(frame[1 : frame[0]])
        frame = frame[frame[0] :]
    checked = b"\0".join(pieces)
    payload, crc = checked[:-4], int.from_bytes(checked[-4:], "little")
    assert crc == zlib.crc32(payload)
    name = NAMES[payload[0]]
    codes = layout(name)
    values = struct.unpack("<" + "".join(codes.values()), payload[1:])
    return name, dict(zip(codes, values, strict=True))
