"""A binary heap in two arrays, for kernels that may not allocate."""

from stream_algos.kernels.jit import inlined, inner
from stream_algos.validation import Floats, Ints


@inner
def heapify(heap: Ints, keys: Floats, size: int) -> None:
    """Arrange the first `size` items so that the one with the least key is first."""
    for place in range(size // 2 - 1, -1, -1):
        _sink(heap, keys, size, place, heap[place], keys[place])


@inlined
def pop(heap: Ints, keys: Floats, size: int) -> int:
    """Remove the first item, and return the new size."""
    _sink(heap, keys, size - 1, 0, heap[size - 1], keys[size - 1])
    return size - 1


@inlined
def replace_first(heap: Ints, keys: Floats, size: int, key: float) -> None:
    """Give the first item another key."""
    _sink(heap, keys, size, 0, heap[0], key)


@inlined
def _sink(heap: Ints, keys: Floats, size: int, place: int, item: int, key: float) -> None:
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += keys[min(child + 1, size - 1)] < keys[child]
        if keys[child] >= key:
            break
        heap[place], keys[place] = heap[child], keys[child]
        place = child
    heap[place], keys[place] = item, key
