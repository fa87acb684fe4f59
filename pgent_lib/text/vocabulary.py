"""The one hash table: it numbers distinct hashes from 1, in the order in which they first occur."""

from typing import NamedTuple

import numpy as np

from pgent_lib.core.kernels import helper, kernel, prefetch

_CACHED_ENTRIES = 1 << 15  # a table is roomy while it fits the processor's cache, because most look-ups miss


class Vocabulary(NamedTuple):
    table: np.ndarray  # numbers, with 0 in a free entry
    hashes: np.ndarray  # by number
    shift: np.uint64  # takes a hash to its first entry

    @classmethod
    def of(cls, hashes: np.ndarray) -> "Vocabulary":
        return numbered(hashes)[0]

    def look_up(self, hashes: np.ndarray) -> np.ndarray:
        """Each hash's number, or 0 for an unknown one."""
        return _number(self, np.require(hashes, np.uint64, ["C", "W"]), False)


def numbered(hashes: np.ndarray) -> tuple[Vocabulary, np.ndarray]:
    """The vocabulary of some hashes, and the number of each."""
    bits = max(len(hashes) * 3 // 2, min(16 * len(hashes), _CACHED_ENTRIES), 2).bit_length()
    vocabulary = Vocabulary(np.zeros(1 << bits, np.int32), np.zeros(len(hashes) + 1, np.uint64), np.uint64(64 - bits))
    return vocabulary, _number(vocabulary, np.require(hashes, np.uint64, ["C", "W"]), True)


@helper
def number_of(vocabulary: Vocabulary, value: np.uint64) -> int:
    """`look_up` for one hash, inside a kernel."""
    return vocabulary.table[_entry(vocabulary, value)]


@helper
def _entry(vocabulary: Vocabulary, value: np.uint64) -> np.int64:
    """The entry that holds a hash, or the free one where it belongs."""
    table, hashes, shift = vocabulary
    entry = np.int64(value >> shift)
    while table[entry] and hashes[table[entry]] != value:
        entry = (entry + 1) & (len(table) - 1)
    return entry


@kernel
def _number(vocabulary: Vocabulary, values: np.ndarray, grow: bool) -> np.ndarray:
    table, hashes, shift = vocabulary
    numbers, count = np.empty(len(values), np.int32), 0
    for i in range(len(values)):
        if i + 32 < len(values):
            prefetch(table, np.int64(values[i + 32] >> shift))
            prefetch(hashes, table[values[i + 16] >> shift])
        entry = _entry(vocabulary, values[i])
        if grow and not table[entry]:
            count += 1
            table[entry], hashes[count] = count, values[i]
        numbers[i] = table[entry]
    return numbers
