"""Reading a text file in whatever encoding it was saved."""

from pathlib import Path

from seadaq.errors import InputError


def read_text(path: Path, *, max_bytes: int) -> str:
    from bs4.dammit import UnicodeDammit  # slow to import

    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(raw) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes")
    text = UnicodeDammit(raw, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
    # A logger that loses power leaves a few zero bytes, or a run of them at the end.
    text = text.rstrip("\0")
    if 100 * text.count("\0") > len(text) + 300:
        raise InputError(f"{path} is not a text file", "if it holds text, save it as UTF-8")
    return text
