"""LAPACK's routines for Cholesky factors, called so that other threads run meanwhile.

SciPy's own wrappers hold Python's lock. Matrices are in column-major order, are changed in place,
and only their upper triangles count.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np

from ...arrays import Floats, Positions


def pivoted_root(matrix: Floats, tolerance: float) -> tuple[Floats, Positions]:
    """The Cholesky factor of the columns that leave no other a variance above `tolerance`."""
    size = len(matrix)
    pivots, rank = np.zeros(size, np.intc), np.zeros(1, np.intc)
    _call("dpstrf", b"U", size, matrix, size, pivots, rank, tolerance, np.empty(2 * size), 0)
    return np.asfortranarray(matrix[: rank[0], : rank[0]]), pivots[: rank[0]].astype(np.int64) - 1


def inverse_root(matrix: Floats) -> Floats:
    """The R whose R R' is the inverse of a positive definite matrix."""
    size = len(matrix)
    _call("dpotrf", b"U", size, matrix, size, 0)
    _call("dtrtri", b"U", b"N", size, matrix, size, 0)
    return np.triu(matrix)


def solve(matrix: Floats, right: Floats) -> Floats:
    """For a positive definite matrix."""
    size, solution = len(matrix), np.array(right, order="F")
    _call("dposv", b"U", size, right.shape[1], matrix, size, solution, size, 0)
    return solution


def divide(root: Floats, right: Floats, transposed: bool = False) -> Floats:
    """Solve root X = right, or root' X = right."""
    size, turn = len(root), b"T" if transposed else b"N"
    _call("dtrtrs", b"U", turn, b"N", size, right.shape[1], root, size, right, size, 0)
    return right


def _call(name: str, *arguments: Any) -> None:
    arrays = [
        np.frombuffer(each, np.uint8)
        if isinstance(each, bytes)
        else np.asarray(each, np.intc if isinstance(each, int) else None)
        for each in arguments
    ]
    assert all(each.flags.f_contiguous for each in arrays)
    _routine(name, len(arrays))(*(each.ctypes.data for each in arrays))


@cache
def _routine(name: str, arguments: int) -> Any:
    from numba import extending

    address = extending.get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)
