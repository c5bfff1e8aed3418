"""Atomic file writing: a file appears complete or not at all, and the one it replaces is kept.

It uses no hard links and no locks, because FAT and network folders may not support them.
"""

import contextlib
import filecmp
import itertools
import os
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, Literal

from seadaq.errors import InputError

IfExists = Literal["keep", "replace", "refuse"]


def write_file(
    path: Path, content: str | Callable[[BinaryIO], object], *, if_exists: IfExists = "keep"
) -> Path | None:
    """Write text, or what `content` writes to the file that it is given. Folders are created.

    With "keep", an old file with another content is renamed, and its new name is returned.
    """
    try:
        if if_exists == "refuse" and os.path.lexists(path):
            raise InputError(
                f"{path} exists, and this command overwrites nothing: name another file"
            )
        target = Path(os.path.realpath(path)) if path.is_symlink() else path
        if target.exists():
            if not (target.is_file() or target.is_dir()):
                raise InputError(f"{path} is a device, a pipe or a socket: choose another name")
            target.open("ab").close()  # a rename would not respect a read-only file
        folder = next(parent for parent in target.parents if parent.exists())
        # The slow part goes to a file with no name, so that not even SIGKILL leaves a fragment.
        with tempfile.TemporaryFile(dir=folder) as unnamed:
            with open(unnamed.fileno(), "wb", closefd=False) as file:
                if isinstance(content, str):
                    file.write(content.encode(errors="replace"))
                else:
                    content(file)
            unnamed.seek(0)
            return _install(unnamed, target, if_exists)
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {error.strerror or error}; check the folder's free space and "
            "permissions, or choose another place"
        ) from error


def require_writable(out: Path) -> None:
    """A recorder creates its folder only with its first file, when the motor already moves."""
    nearest = next(filter(os.path.lexists, (out, *out.absolute().parents)))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        cause = f"{nearest} is not a folder that you can write to ({error.strerror})"
        raise InputError(cause, "choose another --out") from error


def kept_note(path: Path, kept: Path | None) -> str:
    """The end of the sentence that tells the user that `path` was written."""
    return f"; the earlier {path.name} is kept as {kept}" if kept else ""


def _install(content: BinaryIO, target: Path, if_exists: IfExists) -> Path | None:
    temporary = target.with_name(f".seadaq-{secrets.token_hex(8)}")
    with _signals_deferred() as signals, contextlib.ExitStack() as undo:
        target.parent.mkdir(parents=True, exist_ok=True)
        replaces = if_exists != "refuse" and target.exists()
        undo.callback(temporary.unlink, missing_ok=True)
        with temporary.open("xb") as file:
            # FAT gives all files one mode, and may refuse even to set that one.
            if replaces and temporary.stat().st_mode != target.stat().st_mode:
                shutil.copymode(target, temporary)
            shutil.copyfileobj(content, file)
            file.flush()
            os.fsync(file.fileno())
        if (replaces and filecmp.cmp(temporary, target, shallow=False)) or signals:
            return None
        kept = None
        if if_exists == "refuse":
            target.touch(exist_ok=False)  # another program may have made it meanwhile
            undo.callback(target.unlink)
        elif if_exists == "keep" and replaces:
            kept = _rename_to_backup(target)
            undo.callback(kept.replace, target)
        temporary.replace(target)
        undo.pop_all()
        return kept


def _rename_to_backup(path: Path) -> Path:
    """NAME.csv becomes the first of NAME.old1.csv, NAME.old2.csv ... that is free."""
    for number in itertools.count(1):
        kept = path.with_name(f"{path.stem}.old{number}{path.suffix}")
        with contextlib.suppress(FileExistsError):
            kept.touch(exist_ok=False)
            break
    try:
        return path.replace(kept)
    except OSError:
        kept.unlink()
        raise


@contextlib.contextmanager
def _signals_deferred() -> Iterator[list[int]]:
    """Collects the signals that would end the program, and raises them after the block."""
    caught: list[int] = []
    terminating = (signal.SIG_DFL, signal.default_int_handler)
    # A handler that the program has set is not replaced, because it may stop the motor.
    handlers = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if threading.current_thread() is threading.main_thread()
        and signal.getsignal(number) in terminating
    }
    try:
        yield caught
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])
