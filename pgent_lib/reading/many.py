"""The posts of many files. Each file stands or falls alone."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl

from pgent_lib.reading.limits import BATCH_BYTES
from pgent_lib.reading.packs import LINES_A_MEMBER, Member, Pack, as_member
from pgent_lib.reading.posts import Batch, check_tally, read_source
from pgent_lib.reading.rejection import PassedOver, Tally, Unreadable, naming
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.sources import Source, sources_in


@dataclass(eq=False)
class Part:
    """A file, or a member of an archive."""

    file: int
    name: str
    notes: list[str] = field(default_factory=list)
    failure: Unreadable | None = None

    @property
    def told(self) -> list[str]:
        if isinstance(self.failure, PassedOver):
            return ["Passed over, since " + str(self.failure).removeprefix(f"Cannot read {self.name}: ")]
        return self.notes


class _Waiting(NamedTuple):
    part: int
    member: Member


@dataclass
class Reader:
    settings: ReadingSettings
    city_zone: str | None = None
    parts: list[Part] = field(default_factory=list)

    def read(self, files: Sequence[Path | Source]) -> Iterator[Batch]:
        """Each frame has the number of its row's `part`. A part may fail after some of its rows have come."""
        packs: dict[tuple, list[_Waiting]] = {}
        size = 0
        for number, source in self._sources(files):
            part = self._add(number, source.name)
            with self._judging(part):
                if member := as_member(source, self.settings):
                    packs.setdefault(member.shape, []).append(_Waiting(part, member))
                    size += sum(len(record) for _, record in member.records)
                else:
                    self.parts[part].notes = source.notes
                    for batch in read_source(source, self.settings, self.city_zone):
                        yield Batch(*(rows.with_columns(part=part) for rows in batch))
            if size > BATCH_BYTES:
                yield from (batch for pack in packs.values() for batch in self._read_pack(pack))
                packs, size = {}, 0
        yield from (batch for pack in packs.values() for batch in self._read_pack(pack))

    def _sources(self, files: Sequence[Path | Source]) -> Iterator[tuple[int, Source]]:
        for number, file in enumerate(files):
            name = file.name if isinstance(file, Source) else str(file)
            try:
                with naming(name):
                    for source in sources_in(file, self.settings.max_expansion_ratio):
                        yield number, _with_includes(source)
            except Unreadable as failure:
                self.parts[self._add(number, name)].failure = failure

    def _add(self, file: int, name: str) -> int:
        self.parts.append(Part(file, name))
        return len(self.parts) - 1

    @contextmanager
    def _judging(self, part: int) -> Iterator[None]:
        try:
            with naming(self.parts[part].name):
                yield
        except Unreadable as failure:
            self.parts[part].failure = failure

    def _read_pack(self, waiting: list[_Waiting]) -> Iterator[Batch]:
        """If something is wrong with the whole, its halves are read to find out whose it is."""
        pack = Pack.of([member for _, member in waiting])
        batches = None
        if len(waiting) == 1:
            with self._judging(waiting[0].part):
                batches = list(read_source(pack, self.settings, self.city_zone))
        else:
            with suppress(Unreadable), naming(pack.name):
                batches = list(read_source(pack, self.settings, self.city_zone))
            for half in (waiting[::2], waiting[1::2]) if batches is None else ():
                yield from self._read_pack(half)
        if batches is None:
            return
        self.parts[waiting[0].part].notes = pack.notes
        member = pl.col("line") // LINES_A_MEMBER
        parts, names = pl.Series([part for part, _ in waiting]), pl.Series([member.name for _, member in waiting])
        own = {"part": pl.lit(parts).gather(member), "line": pl.col("line") % LINES_A_MEMBER}
        tallies = {part: Tally(member.name) for part, member in waiting}
        for posts, rejected, notices in batches:
            rejected = rejected.with_columns(file=pl.lit(names).gather(member))
            batch = Batch(*(rows.with_columns(**own) for rows in (posts, rejected, notices)))
            for part, kept in Counter([*batch.posts["part"], *batch.notices["part"]]).items():
                tallies[part].kept += kept
            for part, *counted in batch.rejected.group_by("part", "reason").agg(pl.len(), pl.min("line")).rows():
                tallies[part].count(*counted)
            yield batch
        for part, tally in tallies.items():
            with self._judging(part):
                check_tally(tally)

    def refusals(self, *, optional: set[int]) -> dict[int, str]:
        """By file. An archive's member or an `optional` file that has nothing to read is passed over instead."""
        failures = [(part.file, part.failure) for part in self.parts if part.failure]
        read = {part.file for part in self.parts if not part.failure}
        faults = {file: str(failure) for file, failure in reversed(failures) if not isinstance(failure, PassedOver)}
        return {file: str(failure) for file, failure in failures if file not in read and file not in optional} | faults


def _with_includes(source: Source) -> Source:
    """academictwitteR saves each page as data_N.json, and its authors and places as users_N.json."""
    page = re.search(r"(?:^|[/\\])data_(\d*\.json)$", source.name)
    includes = source.beside(f"users_{page[1]}") if page and source.stored_bytes < BATCH_BYTES else b""
    if not includes:
        return source
    with source.open() as stream, suppress(ValueError, RecursionError):  # then the posts are read alone
        whole = {"data": json.loads(stream.read(BATCH_BYTES)), "includes": json.loads(includes)}
        return Source.of_bytes(source.name, json.dumps(whole).encode())
    return source
