"""Write a file so that a failure leaves the earlier one as it was."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import EnsembleFormulaError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds.

    The temporary file has the target's name, so writers that go by the suffix work.
    A file that is replaced keeps its permissions, and a link keeps pointing at it.
    """
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise EnsembleFormulaError(
            f"Cannot write {path}: the folder {target.parent} does not exist. Create it first."
        )
    if target.exists() and not target.is_file():
        raise EnsembleFormulaError(
            f"Cannot write {path}: it is a folder or a device. Give the name of a file."
        )
    if target.exists() and not os.access(target, os.W_OK):
        raise EnsembleFormulaError(f"Cannot write {path}: it is read-only. Choose another name.")
    try:
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=target.parent) as folder:
            temporary = Path(folder, Path(path).name)
            yield temporary
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
    except OSError as error:
        raise EnsembleFormulaError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier file is unchanged."
        ) from error
