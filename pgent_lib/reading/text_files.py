"""Read the texts of any table or export of posts, for finding the places that they name. Only a text is needed."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.cells import read_cells, rebatch
from pgent_lib.reading.columns import TEXTS
from pgent_lib.reading.files import summarize_notes
from pgent_lib.reading.ids import parse_identity, without_shared_links
from pgent_lib.reading.json_cells import looks_like_json
from pgent_lib.reading.marks import HOW_TO_UNMARK, record_kinds
from pgent_lib.reading.post_reader import (
    LINES_A_FILE,
    PostBatch,
    PostReader,
    archive_owner,
    as_batch,
    files_of,
)
from pgent_lib.reading.post_text import fullest_text, parse_profile, parse_text, with_other_parts
from pgent_lib.reading.rejects import RowCounter
from pgent_lib.reading.sources import Source
from pgent_lib.settings import ReadingSettings

TEXT_SCHEMA = pl.Schema(dict.fromkeys(("post_id", "user_id", "text", "profile_location"), pl.String))
_ROW_SCHEMA = pl.Schema([*TEXT_SCHEMA.items(), ("line", pl.Int64), ("row", pl.Int64), ("has_ids", pl.Boolean)])


def read_texts(
    inputs: Iterable[str | Path | Source], settings: ReadingSettings, tell: Callable[[str], object] = lambda note: None
) -> Iterator[pl.DataFrame]:
    """Yield batches of TEXT_SCHEMA, in the order of each file's rows, without private and withdrawn posts.

    A table's ids, texts and locations are its cells as they are written, and other exports' are as in `posts`. A row
    without an id gets its number, from 1 and without the header. That is `FILE:NUMBER` if it could be mistaken, among
    several files or other rows' ids. At the end, `tell` gets each note for the user, or a refused file raises
    PgentError.
    """
    files, optional = files_of(inputs)
    posts, authors = _withdrawn(files, settings)
    is_gone = pl.col("post_id").is_in(posts.implode()) | pl.col("user_id").is_in(authors.implode())
    reader, left_out = _TextReader(settings), Counter[tuple[int, str]]()

    def kept() -> Iterator[pl.DataFrame]:
        for rows, rejected, notices in reader.read(files):
            gone = rows.select(is_gone.fill_null(False)).to_series()
            left_out.update(rejected.select("part", "reason").rows())
            left_out.update((part, "the post is private or deleted") for part in notices.filter(kind="private")["part"])
            left_out.update((part, "the post was withdrawn") for part in rows["part"].filter(gone))
            yield _with_ids(rows.filter(~gone), reader, files)

    yield from rebatch(kept())
    if all(part.failure for part in reader.parts):
        optional = set()  # or nothing would say why there is no text
    if refusals := reader.refusals(optional=optional):
        raise PgentError("\n".join(refusals.values()))
    notes = [(part.name, note) for part in reader.parts if part.failure for note in part.messages]
    notes += [(part.name, note) for part in reader.parts for note in part.notes if note.endswith(HOW_TO_UNMARK)]
    for (part, reason), count in left_out.items():
        if not reader.parts[part].failure:
            notes.append((reader.parts[part].name, f"Rows left out: {count:,}, since {reason}."))
    for note in summarize_notes(notes):
        tell(note)


@dataclass
class _TextReader(PostReader):
    json_only: bool = False

    def _read_source(self, source: Source, counter: RowCounter, *, is_shared: bool = False) -> Iterator[PostBatch]:
        if self.json_only and source.records is None and not looks_like_json(source.head()):
            return
        owner = archive_owner(source) if source.records is None else {}
        file, seen = pl.col("line") // LINES_A_FILE, Counter[int]()
        for cells in read_cells(source, TEXTS, self.settings):
            rows = _parse(cells.with_columns(**owner), source, is_export=bool(owner))
            before = file.replace_strict(seen, default=0, return_dtype=pl.Int64) if seen else 0
            rows = rows.with_columns(row=pl.int_range(1, pl.len() + 1).over(file) + before)
            seen.update(dict(rows.group_by(file).len().rows()))
            yield as_batch(*counter.split(rows, cells, {}), _ROW_SCHEMA)


def _parse(cells: pl.DataFrame, source: Source, *, is_export: bool) -> pl.DataFrame:
    kind = record_kinds(cells, source)
    ids, _ = parse_identity(without_shared_links(cells, time_of=None), kind)
    is_table = cells["markup"].is_null() & (kind == "post") & (not is_export)
    text, profile, post_id = (
        with_other_parts(fullest_text(cells), cells),
        parse_profile(cells["profile_location"]),
        ids["post_id"],
    )
    if not is_table.all():
        text = text.zip_with(is_table, parse_text(cells))
    if profile.count():
        profile = cells["profile_location"].cast(pl.String).zip_with(is_table & profile.is_not_null(), profile)
    if cells["post_id"].dtype == pl.String:
        post_id = cells["post_id"].zip_with(is_table & post_id.is_not_null(), post_id).fill_null(post_id)
    return ids.with_columns(
        *cells["line", "versions"],
        kind=kind,
        post_id=post_id,
        text=text,
        profile_location=profile,
        has_ids=cells["post_id"].dtype != pl.Null,
        is_scrubbed=False,
    )


def _with_ids(rows: pl.DataFrame, reader: PostReader, files: list[Path | Source]) -> pl.DataFrame:
    if rows["post_id"].has_nulls():
        names = {part: reader.parts[part].name for part in rows["part"].unique()}
        is_alone = len(files) == 1 and [*names.values()] == [
            files[0].name if isinstance(files[0], Source) else str(files[0])
        ]
        in_file = pl.format("{}:{}", pl.col("part").replace_strict(names), "row")
        number = pl.when(pl.col("has_ids") | (not is_alone)).then(in_file).otherwise(pl.col("row").cast(pl.String))
        rows = rows.with_columns(pl.col("post_id").fill_null(number))
    return rows.select(TEXT_SCHEMA.names())


def _withdrawn(files: list[Path | Source], settings: ReadingSettings) -> tuple[pl.Series, pl.Series]:
    """The ids of the posts and of the authors that notices withdraw. Only JSON has notices, so it is read twice."""
    posts, authors = pl.Series(dtype=pl.String), pl.Series(dtype=pl.String)
    for _, _, notices in _TextReader(settings, json_only=True).read(files):
        in_batch = notices.filter(kind="batch_delete")["post_id"]  # which may be of either
        posts.extend(notices.filter(kind="delete")["post_id"]).extend(in_batch)
        authors.extend(notices.filter(kind="forget")["user_id"]).extend(in_batch)
    return posts, authors
