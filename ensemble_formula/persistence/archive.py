"""The zip file: its entries, their checksums, and one stream of bytes that holds every array."""

from __future__ import annotations

import hashlib
import json
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import EnsembleFormulaError
from ..runtime.parallel import run_tasks

FORMAT_NAME = "ensemble_formula model"
MANIFEST = "manifest.json"
MODEL = "model.json"
BLOCK_BYTES = 2**23
# A small file must not be able to fill the memory. Forests shrink about fourfold.
FREE_BYTES = 2**28
MOST_SHRINKAGE = 1000
MOST_JSON_BYTES = 2**28

_ALIGNMENT = 64

Bytes = NDArray[np.uint8]


class Damage(Exception):
    """What is wrong with a file, in words that follow "is damaged: "."""


class ArchiveWriter:
    """Collects entries and arrays. The arrays are not copied, except for a block at a time."""

    def __init__(self, file: ZipFile) -> None:
        self._file = file
        self._checksums: dict[str, str] = {}
        self._blocks: list[list[Bytes]] = []
        self._stream_bytes = 0

    def add(self, name: str, content: bytes, compression: int = ZIP_DEFLATED) -> None:
        self._checksums[name] = hashlib.sha256(content).hexdigest()
        # A ZipInfo of our own has no date, which would make equal models differ.
        self._file.writestr(ZipInfo(name), content, compression, compresslevel=1)

    def append(self, content: Bytes) -> int:
        """Add to the stream, and return the offset."""
        self._extend(np.zeros(-self._stream_bytes % _ALIGNMENT, np.uint8))
        offset = self._stream_bytes
        self._extend(content)
        return offset

    def finish(self, model: dict[str, Any], version: int) -> None:
        self.add(MODEL, json.dumps(model | {"array_bytes": self._stream_bytes}).encode())
        for number, block in enumerate(run_tasks(_compressed, self._blocks)):
            self.add(_block_name(number), block, ZIP_STORED)
        manifest = {"format": FORMAT_NAME, "format_version": version, "sha256": self._checksums}
        self.add(MANIFEST, json.dumps(manifest, indent=1).encode())
        packed = sum(entry.compress_size for entry in self._file.infolist())
        _check_sizes(self._file, packed, self._stream_bytes)

    def _extend(self, content: Bytes) -> None:
        while len(content):
            used = self._stream_bytes % BLOCK_BYTES
            if not used:
                self._blocks.append([])
            part, content = content[: BLOCK_BYTES - used], content[BLOCK_BYTES - used :]
            self._blocks[-1].append(part)
            self._stream_bytes += len(part)


class ArchiveReader:
    """Gives out an entry only if it has the checksum that the manifest lists."""

    def __init__(self, file: ZipFile, file_bytes: int, newest_version: int) -> None:
        self._file, self._file_bytes = file, file_bytes
        _check_sizes(file, file_bytes, 0)
        if MANIFEST not in file.namelist():
            raise Damage(f"it has no {MANIFEST}")
        manifest = json.loads(self._unpack(MANIFEST))
        self.version: int = manifest["format_version"]
        if manifest["format"] != FORMAT_NAME or type(self.version) is not int or self.version < 1:
            raise Damage(f"its {MANIFEST} is not that of a model")
        if self.version > newest_version:
            raise EnsembleFormulaError(
                f"It has format version {self.version}, and this release reads up to version "
                f"{newest_version}. Upgrade ensemble_formula to open it."
            )
        self._checksums: dict[str, str] = manifest["sha256"]
        self.model: dict[str, Any] = json.loads(self.read(MODEL))

    def read(self, name: str) -> bytes:
        content = self._unpack(name)
        if hashlib.sha256(content).hexdigest() != self._checksums[name]:
            raise Damage(f"{name} was changed after saving")
        return content

    def stream(self) -> Bytes:
        """Every array's bytes, unpacked straight into the memory that the model will use."""
        size = self.model["array_bytes"]
        _check_sizes(self._file, self._file_bytes, size)
        stream = np.empty(size, np.uint8)

        def fill(number: int) -> None:
            block = stream[number * BLOCK_BYTES : (number + 1) * BLOCK_BYTES]
            content = pa.decompress(self.read(_block_name(number)), len(block), "zstd")
            block[:] = np.frombuffer(content, np.uint8)

        for _ in run_tasks(fill, range(-(-size // BLOCK_BYTES))):
            pass
        return stream

    def _unpack(self, name: str) -> bytes:
        entry = self._file.getinfo(name)
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise Damage(f"{name} is compressed in an unknown way")
        with self._file.open(entry) as content:
            # Asking for the stated size stops an entry that holds more than it states.
            return content.read(entry.file_size)


def _block_name(number: int) -> str:
    return f"arrays/{number}.zst"


def _compressed(parts: list[Bytes]) -> bytes:
    block = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return pa.Codec("zstd", compression_level=1).compress(block, asbytes=True)


def _check_sizes(file: ZipFile, packed_bytes: int, stream_bytes: int) -> None:
    sizes = {entry.filename: entry.file_size for entry in file.infolist()}
    if max(sizes.get(MODEL, 0), sizes.get(MANIFEST, 0)) > MOST_JSON_BYTES:
        raise EnsembleFormulaError(
            f"Its JSON is beyond the limit of {MOST_JSON_BYTES >> 20} MiB. Use fewer members."
        )
    if sum(sizes.values()) + stream_bytes > FREE_BYTES + MOST_SHRINKAGE * packed_bytes:
        raise EnsembleFormulaError(
            f"It would unpack to over {MOST_SHRINKAGE} times its size, which is beyond the limit."
        )
