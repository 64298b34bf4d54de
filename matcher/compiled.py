"""What all compiled code shares: the decorators, array types and a hash that is the same in every process."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Chars = NDArray[np.uint32]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Flags = NDArray[np.bool_]

F = TypeVar("F", bound=Callable[..., Any])

# In a kernel, a bare constant has a type of its own, and each helper that it is passed to would be compiled again.
integer = cast(Callable[[int], int], np.int64)


@cache
def _source_digest(module: str) -> str:
    """A digest of a module and of all that it imports from this package."""
    package, _, path = module.partition(".")
    source = files(package).joinpath(path.replace(".", "/") + ".py").read_bytes()
    imported = re.findall(rb"^from (matcher\.[\w.]+) import", source, re.MULTILINE)
    digests = "".join(_source_digest(name.decode()) for name in imported)
    return hashlib.sha256(source + digests.encode()).hexdigest()[:8]


def kernel(function: F, **options: Any) -> F:
    """Compile on first use. Kernels release the GIL, so a worker's heartbeats go on while they run."""
    # numba's cache watches only the kernel's own file. Without this, an upgrade could leave old helpers compiled in.
    function.__qualname__ += f"_{_source_digest(function.__module__)}"
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return cast(F, numba.njit(**options)(function))


def filling_kernel(function: F) -> F:
    """A kernel that only writes to the arrays that it is given, and so pays for no reference counting."""
    return kernel(function, _nrt=False)


def inner(function: F) -> F:
    """Compile a helper for kernels' loops. It cannot allocate arrays, and so pays for no reference counting."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(forceinline=True, error_model="numpy", **options)(function))


@inner
def mix(state: int, value: int) -> int:
    """Fold `value` into a 64-bit hash. Stored keys depend on this, so changing it changes the stored format."""
    product = (np.uint64(state) ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return int(np.int64(product ^ (product >> np.uint64(29))))


@inner
def table_size(entries: int) -> int:
    """A power of two that leaves an open-addressing table at most half full."""
    size = 16
    while size < 2 * entries:
        size *= 2
    return size


@inner
def count_bits(bits: int) -> int:
    """LLVM knows this idiom, and makes one instruction of it."""
    x = np.uint64(bits)
    x -= (x >> np.uint64(1)) & np.uint64(0x5555555555555555)
    x = (x & np.uint64(0x3333333333333333)) + ((x >> np.uint64(2)) & np.uint64(0x3333333333333333))
    x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64((x * np.uint64(0x0101010101010101)) >> np.uint64(56)))
