"""A block of text as lines, without copying it."""

import re

import numpy as np
import pyarrow as pa

from pgent_lib.reading.limits import MB


def positions_after(block: bytes | memoryview, character: str) -> np.ndarray:
    """In pieces, which is quicker than allocating a mask of the whole block."""
    data, step = np.frombuffer(block, np.uint8), MB // 4
    starts = range(0, len(data) + 1, step)
    return np.concatenate([np.flatnonzero(data[at : at + step] == ord(character)) + (at + 1) for at in starts])


def between(block: bytes | memoryview, bounds: np.ndarray) -> pa.Array:
    """The pieces from each bound to the next."""
    return pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, [None, pa.py_buffer(bounds), pa.py_buffer(block)])


def starts_with_names(head: bytes) -> bool:
    """Whether a line that could be a table's header comes before any brace or NUL. Then no text under it can make
    the file seem another format."""
    return bool(re.match(rb"(?:[^\r\n\0{}]*+[\r\n])*?[^\r\n\0{},;\t|]*+(?:[,;\t|][^\r\n\0{},;\t|]*+){2,}[\r\n]", head))
