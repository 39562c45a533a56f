"""The one way that Shoal compiles a kernel.

Kernels are serial, release the GIL, and keep IEEE arithmetic in source order, so a replay gives
the same bits.

Their cache does four things that numba's `cache=True` does not. An entry goes stale when any
project file that its module imports changes, since callees are compiled into it. Bounds checking
is part of its key. It is read from folders that cannot be written to, such as a container image.
And a damaged entry is compiled again. numba's one public hook, a process-wide list of locators,
cannot do the last two and would change other libraries' caches. So this file alone uses
`numba.core.caching`, and pyproject.toml admits only the range of versions that it is tested with.
"""

import contextlib
import functools
import hashlib
import pickle
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, config, serialize

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_IMPORT = re.compile(r"^(?:from|import) ([\w.]+)(?: import ([\w, ]+))?", re.MULTILINE)


def kernel(function: F) -> F:
    """Compile `function`, for Python or other kernels to call."""
    return _cached(function)


def lean_kernel(function: F) -> F:
    """Compile a kernel that creates and returns no array, and so need not count references."""
    return _cached(function, _nrt=False)


def point_kernel(function: F) -> F:
    """As `lean_kernel`, for one that Python may call for every point, always with the same types.

    Choosing a signature takes longer than learning a point, so only the first call does. Under
    bounds checking, every call does.
    """
    compiled: Any = lean_kernel(function)
    entry: Callable[..., Any]

    def first_call(*arguments: Any) -> Any:
        nonlocal entry
        entry = compiled.compile(tuple(map(numba.typeof, arguments)))
        return entry(*arguments)

    entry = first_call

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return entry(*arguments)

    return cast(F, compiled if config.BOUNDSCHECK else call)


def inner(function: F) -> F:
    """Compile a lean function that only kernels call."""
    return cast(F, numba.njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: F) -> F:
    """As `inner`, for a small function in a hot loop, where passing arrays costs more than it."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True, **_OPTIONS}
    return cast(F, numba.njit(**options)(function))


def _cached(function: F, **options: bool) -> F:
    compiled = numba.njit(**_OPTIONS, **options)(function)
    compiled._cache = _Cache(function)
    return cast(F, compiled)


@functools.cache
def _fingerprint(module: str) -> str:
    """Hash a module's source with all that it imports from its own package and from this one."""
    packages = {name.partition(".")[0] for name in (module, __name__)}
    sources: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        file = getattr(sys.modules.get(name), "__file__", None)
        if name in sources or name.partition(".")[0] not in packages or not file:
            continue
        sources[name] = Path(file).read_bytes()
        for parent, children in _IMPORT.findall(sources[name].decode()):
            waiting += [f"{parent}.{child}" for child in re.findall(r"\w+", children)]
            if "." in parent:
                waiting.append(parent)
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()


class _Locator:
    """Changes how one of numba's locators names and dates its entries, and lets it be read-only."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)  # type: ignore[call-arg]
        self._function = function

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        return cls(function, file)

    def get_source_stamp(self) -> str:
        return _fingerprint(self._function.__module__)

    def get_disambiguator(self) -> str:
        return f"{self._function.__code__.co_firstlineno}{'-checked' if config.BOUNDSCHECK else ''}"


class _Checksummed(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Stores compiled code with a checksum, since damaged machine code would load, and then run."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        data = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(data), data

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, data = stored
        if zlib.crc32(data) != checksum:
            raise ValueError("the cached kernel is damaged")
        return super().rebuild(context, pickle.loads(data))


def _folder(locator: type) -> type:
    """Make a numba cache class that lives only where `locator` says."""
    located = {"_locator_classes": [type("Locator", (_Locator, locator), {})]}
    implementation = type("Implementation", (_Checksummed,), located)
    return type("FolderCache", (caching.FunctionCache,), {"_impl_class": implementation})


_CHOSEN = _folder(caching.UserProvidedCacheLocator)
_USUAL = (_folder(caching.InTreeCacheLocator), _folder(caching.UserWideCacheLocator))


class _Cache(caching.NullCache):  # type: ignore[misc]
    """Loads from the first folder that has the kernel, and saves to the first that takes it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        kinds = (_CHOSEN, *_USUAL) if config.CACHE_DIR else _USUAL
        self._folders = [kind(function) for kind in kinds]

    def load_overload(self, signature: Any, context: Any) -> Any:
        for folder in self._folders:
            with contextlib.suppress(OSError):
                try:
                    if (loaded := folder.load_overload(signature, context)) is not None:
                        return loaded
                except Exception:  # unpickling a damaged or stale entry can raise anything
                    folder.flush()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        for folder in self._folders:
            with contextlib.suppress(OSError):
                folder.save_overload(signature, compiled)
                return
