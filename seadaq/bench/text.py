"""Reading a text file in whatever encoding it was saved."""

import contextlib
from pathlib import Path

from seadaq.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]


def read_text(path: Path, *, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(raw) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes")
    if b"\0" not in raw:  # UTF-16 without a byte order mark can also be valid UTF-8
        with contextlib.suppress(UnicodeDecodeError):
            return raw.decode("utf-8-sig")
    import charset_normalizer

    # Without this list, a single ° among numbers is decoded as Chinese and the unit is lost.
    text = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS, threshold=9).best()
    if text is None:
        raise InputError(f"{path} is not a text file")
    return str(text)
