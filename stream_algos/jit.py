"""The one way that Shoal compiles a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile `function` serially, without the GIL, and with IEEE arithmetic in source order."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
