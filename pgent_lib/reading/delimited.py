"""The rows of a delimited text, each with its line number.

The standard library's reader is used because it notices a stray quote. Faster ones let such a quote swallow the rows
that follow it, without a word.
"""

import csv
from collections import deque
from collections.abc import Iterator
from typing import Any

from pgent_lib.reading.limits import MAX_RECORD_BYTES

Row = tuple[int, list[str] | None]  # its first line, and its cells unless its quoting is broken

_MOST_LINES_RETRIED = 1000

csv.field_size_limit(MAX_RECORD_BYTES)


def numbered_rows(lines: Iterator[str], dialect: dict[str, Any]) -> Iterator[Row]:
    """After a broken row, the lines that its open quote took in are read again."""
    retries: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := retries.popleft() if retries else next(lines, ""):
            taken.append(line)
            yield line

    number = 1
    while True:
        try:
            for cells in csv.reader(feed(), **dialect):
                yield number, cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            lost = 1 if len(taken) <= _MOST_LINES_RETRIED else len(taken)
            yield from ((line, None) for line in range(number, number + lost))
            number += lost
            retries.extendleft(reversed(taken[lost:]))
            taken.clear()
