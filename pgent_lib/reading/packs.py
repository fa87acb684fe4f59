"""Small JSON files of one shape, read as if they were one: each step has a fixed cost that would outweigh them."""

import codecs
import json
from dataclasses import dataclass, field
from functools import lru_cache

import pyarrow as pa

from pgent_lib.reading.columns import POSTS, match_columns
from pgent_lib.reading.json_records import looks_like_json, small_records
from pgent_lib.reading.limits import BATCH_BYTES, MB
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.sources import Source

LINES_A_MEMBER = 2**32  # a pack's `line` is the member's number times this, plus the line in it

_SMALL_BYTES = MB


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    records: list[tuple[int, str]]  # each with its line
    shape: tuple  # the keys of one record mean the same as those of another only if this is the same


@dataclass(eq=False)
class Pack(Source):
    members: list[Member] = field(default_factory=list)

    @classmethod
    def of(cls, members: list[Member]) -> "Pack":
        return cls(members[0].name, bytes, 0, members=members)

    def records(self) -> pa.Table:
        lines = [n * LINES_A_MEMBER + line for n, member in enumerate(self.members) for line, _ in member.records]
        texts = [text for member in self.members for _, text in member.records]
        return pa.table({"line": pa.array(lines, pa.int64()), "record": pa.array(texts, pa.large_string())})


def as_member(source: Source, settings: ReadingSettings) -> Member | None:
    """None for a source that is large, of another format, or in need of more care."""
    if source.stored_bytes > _SMALL_BYTES or not looks_like_json(source.head()) or source.is_personal_archive:
        return None
    if source.cut_short or source.plain_bytes > BATCH_BYTES // 4:
        return None
    with source.open() as stream:
        data = stream.read().removeprefix(codecs.BOM_UTF8)
    try:
        records = small_records(data)
        first = json.loads(records[0][1]) if records else {}
    except (ValueError, RecursionError):
        return None
    return Member(source.name, records, _shape(tuple(first) if isinstance(first, dict) else (), settings))


@lru_cache(maxsize=256)
def _shape(keys: tuple[str, ...], settings: ReadingSettings) -> tuple:
    return tuple(match_columns(keys, POSTS, settings).items())
