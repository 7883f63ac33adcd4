"""Takes saved models apart and puts them together again, without the product's own reader."""

import hashlib
import json
from zipfile import ZipFile

import pyarrow as pa


def unpacked(path):
    """The entries by name, with "arrays" for the whole stream. For files of one block."""
    with ZipFile(path) as file:
        entries = {name: file.read(name) for name in file.namelist()}
    size = json.loads(entries["model.json"])["array_bytes"]
    block = entries.pop("arrays/0.zst", None)
    entries["arrays"] = pa.decompress(block, size, "zstd", asbytes=True) if block else b""
    return entries


def packed(entries, path, resealed=True):
    """If `resealed`, the checksums fit the new content, as they would after a deliberate edit."""
    entries = dict(entries)
    entries["arrays/0.zst"] = pa.Codec("zstd", 1).compress(entries.pop("arrays"), asbytes=True)
    manifest = json.loads(entries.pop("manifest.json"))
    if resealed:
        manifest["sha256"] = {name: hashlib.sha256(x).hexdigest() for name, x in entries.items()}
    with ZipFile(path, "w") as file:
        for name, content in (entries | {"manifest.json": json.dumps(manifest)}).items():
            file.writestr(name, content)
    return path


def edited_model(source, target, edit, resealed=True):
    entries = unpacked(source)
    model = json.loads(entries["model.json"])
    edit(model)
    return packed(entries | {"model.json": json.dumps(model).encode()}, target, resealed)


def records(path):
    return json.loads(unpacked(path)["model.json"])["records"]
