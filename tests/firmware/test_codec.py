import json
import re
import struct
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seadaq._cext import plant as codec
from tests.support import wire

PROTOCOL = Path(__file__).parents[2] / "firmware_protocol"
GOLDEN = json.loads((PROTOCOL / "golden_frames.json").read_text())
PAGE = (PROTOCOL / "PROTOCOL.md").read_text()
CODES = {"u8": "B", "u16": "H", "u32": "I", "i16": "h", "i32": "i", "f32": "f"}
DISARM = wire.encode("DISARM", tick=258)


def flat(message):
    """A message of the C codec, as PROTOCOL.md names it."""
    first, second = message["readings"]["encoder"]
    fields = message | message["settings"] | message["identity"] | message["readings"]
    fields |= {"encoder0": first, "encoder1": second}
    name = wire.NAMES[message["type"]]
    return name, {field: fields[field] for field in wire.layout(name)}


def encode_in_c(name, fields):
    def group(names):
        return {name: fields.get(name, 0) for name in names.split()}

    encoders = list(group("encoder0 encoder1").values())
    return codec.encode(
        group("version delay status token bad_frames nonce tick value")
        | {
            "type": wire.MESSAGES[name][0],
            "settings": group("rate watchdog_ticks limit"),
            "identity": group("boot_id features max_rate max_command load_cell_scale"),
            "readings": group("load_cell measured temperature") | {"encoder": encoders},
        }
    )


def decode_in_c(*pieces):
    decoder = codec.Decoder()
    return [flat(found) for piece in pieces for found in decoder.feed(piece)], decoder.bad_frames


def values(field, code):
    if field == "version":
        return st.just(1)
    if code == "f":
        return st.floats(width=32, allow_nan=False)
    span = 256 ** struct.calcsize(code)
    return st.integers(-span // 2, span // 2 - 1) if code.islower() else st.integers(0, span - 1)


MESSAGES = st.one_of(
    st.tuples(
        st.just(name),
        st.fixed_dictionaries({f: values(f, code) for f, code in wire.layout(name).items()}),
    )
    for name in wire.MESSAGES
)


def test_the_page_has_the_layouts_and_sizes_of_the_golden_frames():
    rows = re.findall(r"^\| (0x\w\w) \| (\w+) \| \w+ \| (.+) \| (\d+) \|$", PAGE, re.MULTILINE)
    assert [row[1] for row in rows] == list(wire.MESSAGES)
    for code, name, fields, size in rows:
        written = [(field, CODES[kind]) for field, kind in re.findall(r"`(\w+)` (\w+)", fields)]
        assert (wire.NAMES[int(code, 16)], written) == (name, list(wire.layout(name).items()))
        assert {len(g["frame"].split()) for g in GOLDEN if g["name"] == name} == {int(size)}
    assert DISARM.hex(" ") in PAGE


@pytest.mark.parametrize("golden", GOLDEN, ids=lambda golden: golden["name"])
def test_both_codecs_agree_with_the_golden_frames(golden):
    name, fields, frame = golden["name"], golden["fields"], bytes.fromhex(golden["frame"])
    assert wire.encode(name, **fields) == encode_in_c(name, fields) == frame
    assert wire.decode(frame) == [(name, fields)]
    assert decode_in_c(frame) == ([(name, fields)], 0)


@given(st.lists(MESSAGES, min_size=1, max_size=4), st.integers(1, 50))
def test_any_messages_cross_between_the_codecs_in_pieces_of_any_size(messages, size):
    stream = b"".join(wire.encode(name, **fields) for name, fields in messages)
    assert b"".join(encode_in_c(*message) for message in messages) == stream
    pieces = [stream[start : start + size] for start in range(0, len(stream), size)]
    assert decode_in_c(*pieces) == (messages, 0)


@pytest.mark.parametrize("golden", GOLDEN, ids=lambda golden: golden["name"])
def test_no_changed_byte_gets_through_and_the_next_frame_does(golden):
    frame = bytes.fromhex(golden["frame"])
    decoder = codec.Decoder()
    for index in range(len(frame) - 1):
        for byte in set(range(256)) - {frame[index]}:
            before = decoder.bad_frames
            damaged = frame[:index] + bytes([byte]) + frame[index + 1 :]
            assert [found["tick"] for found in decoder.feed(damaged + DISARM)] == [258]
            assert decoder.bad_frames - before in ((1,) if byte else (1, 2))


@pytest.mark.parametrize(
    "bad",
    [
        pytest.param(wire.frame_of(b""), id="no payload"),
        pytest.param(wire.frame_of(b"\x01"), id="a HELLO with no version"),
        pytest.param(wire.frame_of(b"\x05\x02\x01\x00"), id="short"),
        pytest.param(wire.frame_of(b"\x05\x02\x01\x00\x00\x00"), id="long"),
        pytest.param(wire.frame_of(b"\x07\x02\x01\x00\x00"), id="unknown type"),
        pytest.param(wire.frame_of(b"\x81\x02" + b"x" * 57), id="65 bytes"),
        pytest.param(b"boot text\r\n" * 1000 + b"\0", id="text"),
        pytest.param(b"x" * 64 + DISARM, id="the tail of an overlong frame"),
    ],
)
def test_a_bad_frame_is_counted_once(bad):
    assert decode_in_c(bad + DISARM) == ([("DISARM", {"tick": 258})], 1)


def test_empty_frames_are_not_counted():
    assert decode_in_c(b"\0\0" + DISARM + b"\0") == ([("DISARM", {"tick": 258})], 0)


@pytest.mark.parametrize("code", [b"\x01", b"\x81"])
@pytest.mark.parametrize("length", [0, 4, 56])
def test_another_version_is_read_as_far_as_its_number(code, length):
    (message,) = codec.Decoder().feed(wire.frame_of(code + b"\x02" + b"x" * length))
    assert (message["version"], message["nonce"]) == (2, 0)


def test_an_unknown_type_encodes_to_nothing():
    assert codec.encode({"type": 0x07}) == b""
