"""The file: a ZIP archive of `header.json`, `model.json` and NumPy arrays."""

import hashlib
import json
import math
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nearkin
from nearkin.distances import Distance
from nearkin.engine.runtime.memory import require_memory
from nearkin.files import check_places, whole_file
from nearkin.messages import NearkinError, NearkinTypeError
from nearkin.storage.codec import Encoder, decode

FORMAT = 1

_HEADER, _MODEL = "header.json", "model.json"
_LONGEST_HEADER, _ALWAYS_READ, _MOST_COMPRESSED = 1 << 16, 1 << 26, 100  # bytes, bytes, times
_MEMORY_PER_BYTE = 5  # with the index that is built from the rows

# What a file that is cut or altered can raise as it is read.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError, AssertionError),
)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted distance or estimator to a file, which appears whole or not at all.

    A search, a predictor, an imputer or an outlier detector holds its rows, so guard the file as you do the table.

    Examples:
        >>> nk.save(nk.NearestNeighbors().fit(nk.datasets.load_penguins()), "penguins.nk")
        >>> nk.load("penguins.nk").n_samples_fit_
        344
    """
    if not (isinstance(model, Distance) or hasattr(model, "get_params")):
        raise NearkinTypeError(
            f"save takes a fitted distance or estimator and then a path, not {type(model).__name__}."
        )
    if not any(name.endswith("_") for name in vars(model)):
        raise NearkinError(f"This {type(model).__name__} is not fitted yet, so there is nothing to save.")
    check_places([], [path := Path(path).expanduser()])
    encoder = Encoder()
    encoder.encode(model)
    text = json.dumps(encoder.nodes, separators=(",", ":"), allow_nan=False).encode()
    with whole_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MODEL), text)
        for number, array in enumerate(encoder.arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)
        header = {"format": FORMAT, "nearkin": nearkin.__version__, "checksum": _checksum(archive)}
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header | {"model": type(model).__name__}, indent=1))


def load(path: str | os.PathLike[str]) -> Any:
    """Return the distance or estimator that `save` wrote, in this release or an earlier one. No code in it is run.

    Examples:
        >>> nk.save(nk.Gower().fit({"age": [20, 60]}), "gower.nk")
        >>> nk.load("gower.nk").pairwise({"age": [20]}, {"age": [30]})
        array([[0.25]])
    """
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _check(archive, path, os.fstat(file.fileno()).st_size)
                return decode(json.loads(archive.read(_MODEL)), lambda number: _array(archive, number))
        except _Refusal as error:
            raise NearkinError(*error.args) from None
        except _DAMAGE as error:
            raise NearkinError(f"{path} is damaged, or is no model that nearkin has saved ({error}).") from error


class _Refusal(Exception):
    """A reason not to read a file that may well be whole."""


def _checksum(archive: zipfile.ZipFile) -> str:
    """Sum up the members' own checksums, so that one that was replaced is noticed too."""
    members = sorted((own.filename, own.file_size, own.CRC) for own in archive.infolist() if own.filename != _HEADER)
    return hashlib.sha256(json.dumps(members).encode()).hexdigest()


def _check(archive: zipfile.ZipFile, path: object, size: int) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > max(_ALWAYS_READ, _MOST_COMPRESSED * size) or archive.getinfo(_HEADER).file_size > _LONGEST_HEADER:
        raise _Refusal(
            f"{path} is too large when unpacked: {unpacked:,} bytes from {size:,}. nearkin saves no such file."
        )
    header = json.loads(archive.read(_HEADER))
    if header["format"] > FORMAT:
        raise _Refusal(
            f"{path} has the newer format {header['format']}, and nearkin {nearkin.__version__} reads up to format "
            f"{FORMAT}. Upgrade nearkin to {header.get('nearkin', 'the latest release')} or later."
        )
    if header["checksum"] != _checksum(archive):
        raise ValueError("its contents have changed since it was saved")
    require_memory(_MEMORY_PER_BYTE * unpacked, f"The model in {path}", "Load it on a larger machine.")


def _array(archive: zipfile.ZipFile, number: int) -> NDArray[Any]:
    with archive.open(info := archive.getinfo(f"{number}.npy")) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if math.prod(shape) * dtype.itemsize > info.file_size:
            raise ValueError("an array is shorter than it says")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
