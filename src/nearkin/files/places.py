"""Where a result goes. It never replaces an input, and a file appears whole or not at all."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from nearkin.files.content import PARQUET_ENDINGS, parquet_files
from nearkin.messages import NearkinError

_STDIN, _STDOUT, _STDERR = range(3)


def check_places(inputs: Sequence[str], outputs: Sequence[Path]) -> None:
    """Refuse outputs that can't be written, or that would change an input or each other under any name."""
    paths = [Path(name).expanduser() for name in inputs if name != "-"]
    parts = [part for path in paths if path.is_dir() for part in parquet_files(path)]
    read, written = {*map(_identity, paths + parts), *[_identity(_STDIN)] * ("-" in inputs)}, set[object]()
    if _identity(_STDOUT) in read and Path("/dev/stdout").is_file():
        raise NearkinError("Standard output goes to a file that is read by this command. Send it to another file.")
    for path in outputs:
        if path.is_dir():
            raise NearkinError(f"{path} is a folder. Name a file in it.")
        if not path.resolve().parent.is_dir():
            raise NearkinError(f"The folder {path.parent} doesn't exist.")
        if not (_descriptor(path) or os.access(path if path.exists() else path.resolve().parent, os.W_OK)):
            raise NearkinError(f"There is no permission to write {path}.")
        if (identity := _identity(path)) in read | written and not path.is_char_device():
            use = "read" if identity in read else "already written"
            raise NearkinError(f"{path} is {use} by this command. Write the result to another file.")
        if path.suffix.lower() in PARQUET_ENDINGS and read.intersection(map(_identity, path.resolve().parents)):
            raise NearkinError(f"{path} would join the folder that is read by this command. Write it elsewhere.")
        written.add(identity)


def _identity(file: Path | int) -> object:
    """Return what all names of a file have in common."""
    with suppress(OSError):
        return (found := os.stat(file)).st_dev, found.st_ino  # noqa: PTH116
    return file.resolve() if isinstance(file, Path) else file


def _descriptor(path: Path) -> int | None:
    """Return the descriptor that a path such as /dev/stdout leads to. Opening that anew would empty a log."""
    named = [int(path.name)] if path.name.isdecimal() and path.parent.name == "fd" else []
    return next((number for number in (*named, _STDOUT, _STDERR) if _identity(number) == _identity(path)), None)


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """Open a draft, which takes the place of `path` only if all goes well. A pipe or a device is opened itself."""
    if (descriptor := _descriptor(path)) or (path.exists() and not path.is_file()):
        with open(descriptor or path, "wb", closefd=not descriptor) as stream:
            yield stream
        return
    draft = scratch_folder(path) / f".nearkin-{secrets.token_hex(4)}"
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
        shutil.move(draft, path.resolve(), shutil.copyfile)  # copies where it can't rename, as onto a mounted file
    finally:
        draft.unlink(missing_ok=True)


def scratch_folder(path: Path) -> Path:
    """Return the folder for unfinished data: if possible the output's own, which must have room for them anyway."""
    folder = path.resolve().parent
    is_file = path.is_file() or not path.exists()
    return folder if is_file and os.access(folder, os.W_OK) else Path(tempfile.gettempdir())
