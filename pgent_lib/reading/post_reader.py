"""Read posts, and the notices that withdraw posts, from many files. A refused file does not affect the others.

Small JSON files with the same keys are read together as a bundle, since each step has a fixed cost that would outweigh
them.
"""

import codecs
import datetime as dt
import json
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from pgent_lib.catalog import posts as catalog
from pgent_lib.catalog.table import Column, polars_schema
from pgent_lib.core.errors import PgentError
from pgent_lib.reading.cells import read_cells
from pgent_lib.reading.columns import POSTS, match_columns
from pgent_lib.reading.coordinates import CoordinateParser
from pgent_lib.reading.datums import in_wgs84
from pgent_lib.reading.files import find_files, find_inputs
from pgent_lib.reading.ids import earlier_versions, parse_identity, without_shared_links
from pgent_lib.reading.json_cells import looks_like_json, split_small_json
from pgent_lib.reading.marks import hides_position, record_kinds
from pgent_lib.reading.place_tags import with_tags
from pgent_lib.reading.post_text import parse_app, parse_profile, parse_text
from pgent_lib.reading.rejects import RowCounter, SkippedFile, UnreadableFile, with_file_name
from pgent_lib.reading.sources import ACCOUNT_FILE, BLOCK_BYTES, MB, NothingToRead, Source, sources_in
from pgent_lib.reading.timestamps import TimeParser
from pgent_lib.reading.values import all_null, as_text, is_true
from pgent_lib.settings import ReadingSettings

EARLIEST = dt.datetime(2000, 1, 1, tzinfo=dt.UTC)
UNKNOWN_OWNER = "archive-owner"
NO_COLUMN = "none"

_LINE = Column("line", "BIGINT", "Where it is in its source.")
POST_COLUMNS = (
    *(column for column in catalog.POSTS.columns if column.name in catalog.READ),
    _LINE,
    Column("former_post_id", "VARCHAR", "Its number in the file or on its server, if that is not its id."),
    Column("former_user_id", "VARCHAR", "Likewise of its author."),
    Column("written_at", "TIMESTAMP", "Its time as written, if it has no id yet."),
    Column("is_zoneless", "BOOLEAN", "Nothing told the zone of its time, which is taken as UTC for now."),
    Column("corner_of", "VARCHAR", "Its place, if its point may be only a corner of that place's box."),
    Column("is_centre", "BOOLEAN", "The file says that its point is only the centre of a place."),
    Column("is_order_assumed", "BOOLEAN", "Nothing told which of its point's two numbers is the latitude."),
)
NOTICE_COLUMNS = (
    Column("kind", "VARCHAR", "`delete`, `scrub_geo`, `forget`, `private`, `nothing`, or a batch's `batch_...`."),
    *(column for column in POST_COLUMNS if column.name in ("user_id", "post_id", "former_post_id", "former_user_id")),
    _LINE,
)
_POST_SCHEMA, _NOTICE_SCHEMA = polars_schema(*POST_COLUMNS), polars_schema(*NOTICE_COLUMNS)

LINES_A_FILE = 2**32  # in a bundle, `line` is the file's number times this, plus the line in that file
_SMALL_BYTES = MB


Records = list[tuple[int, str]]  # JSON texts, each with its line


class PostBatch(NamedTuple):
    posts: pl.DataFrame  # POST_COLUMNS; a post may come more than once, and lack its id or its author
    rejected: pl.DataFrame  # file, line, reason
    notices: pl.DataFrame  # NOTICE_COLUMNS


@dataclass(eq=False)
class Part:
    """A file, or a member of an archive."""

    file: int
    name: str
    notes: set[str] = field(default_factory=set)
    failure: UnreadableFile | None = None

    @property
    def messages(self) -> list[str]:
        if isinstance(self.failure, SkippedFile):
            return ["Passed over, since " + str(self.failure).removeprefix(f"Cannot read {self.name}: ")]
        return sorted(self.notes)


@dataclass
class PostReader:
    """Reads files into batches, and records in `parts` what became of each."""

    settings: ReadingSettings
    city_zone: str | None = None
    parts: list[Part] = field(default_factory=list)

    def read(self, files: Sequence[Path | Source]) -> Iterator[PostBatch]:
        """Each frame has the number of its row's `part`. A part may fail after some of its rows have come."""
        bundles: dict[tuple, dict[int, Records]] = {}
        size = 0
        for part, source in self._sources(files):
            with self._recording_failure(part):
                if small := _small_json(source, self.settings):
                    columns, records = small
                    bundles.setdefault(columns, {})[part] = records
                    size += sum(len(record) for _, record in records)
                else:
                    self.parts[part].notes, counter = source.notes, RowCounter(source.name)
                    for batch in self._read_source(source, counter):
                        yield PostBatch(*(rows.with_columns(part=part) for rows in batch))
                    _check_counts(counter)
            if size > BLOCK_BYTES:
                yield from chain.from_iterable(map(self._read_bundle, bundles.values()))
                bundles, size = {}, 0
        yield from chain.from_iterable(map(self._read_bundle, bundles.values()))

    def refusals(self, *, optional: set[int]) -> dict[int, str]:
        """The message for each refused file. An archive's member or an `optional` file may have nothing to read."""
        failures = [(part.file, part.failure) for part in self.parts if part.failure]
        read = {part.file for part in self.parts if not part.failure}
        faults = {file: str(failure) for file, failure in reversed(failures) if not isinstance(failure, SkippedFile)}
        return {file: str(failure) for file, failure in failures if file not in read and file not in optional} | faults

    def _sources(self, files: Sequence[Path | Source]) -> Iterator[tuple[int, Source]]:
        for number, file in enumerate(files):
            name = file.name if isinstance(file, Source) else str(file)
            try:
                with with_file_name(name):
                    for source in map(_with_includes, sources_in(file, self.settings.max_expansion_ratio)):
                        self.parts.append(Part(number, source.name))
                        yield len(self.parts) - 1, source
            except UnreadableFile as failure:
                self.parts.append(Part(number, name, failure=failure))

    @contextmanager
    def _recording_failure(self, part: int) -> Iterator[None]:
        try:
            with with_file_name(self.parts[part].name):
                yield
        except UnreadableFile as failure:
            self.parts[part].failure = failure

    def _read_source(self, source: Source, counter: RowCounter, *, is_shared: bool = False) -> Iterator[PostBatch]:
        """A fault of the whole source raises PgentError, maybe after some batches."""
        owner = archive_owner(source) if source.records is None else {}
        read = partial(read_cells, source, POSTS, self.settings)
        times = TimeParser(source, self.settings, self.city_zone, EARLIEST, _refuse_to_share if is_shared else read)
        coordinates = CoordinateParser(self.settings)
        for cells in read():
            rows, faults = _parse(cells.with_columns(**owner), times, coordinates)
            batch = as_batch(*counter.split(rows, cells, faults))
            if batch.posts["user_id"].has_nulls():
                _refuse_unnamed_authors(source, self.settings.user_id_column)
            yield batch
            if counter.should_give_up and source.records is None:
                break
        coordinates.check()

    def _read_bundle(self, bundle: dict[int, Records]) -> Iterator[PostBatch]:
        """Read small files, given by part, as one source. If that fails, read its halves to find the faulty file."""
        first, *others = bundle
        lines = [part * LINES_A_FILE + line for part, records in bundle.items() for line, _ in records]
        texts = [text for records in bundle.values() for _, text in records]
        table = pa.table({"line": pa.array(lines, pa.int64()), "record": pa.array(texts, pa.large_string())})
        source = Source(self.parts[first].name, bytes, 0, records=table)
        with self._recording_failure(first):
            batches = list(self._read_source(source, RowCounter(source.name), is_shared=bool(others)))
        if self.parts[first].failure:
            if others:
                self.parts[first].failure = None
                yield from chain.from_iterable(self._read_bundle(dict([*bundle.items()][at::2])) for at in (0, 1))
            return
        self.parts[first].notes = source.notes
        counters = {part: RowCounter(self.parts[part].name) for part in bundle}
        names = {part: counter.file for part, counter in counters.items()}
        own = {"part": pl.col("line") // LINES_A_FILE, "line": pl.col("line") % LINES_A_FILE}
        for batch in batches:
            posts, rejected, notices = (rows.with_columns(**own).cast({"part": pl.Int32}) for rows in batch)
            for part, kept in Counter([*posts["part"], *notices["part"]]).items():
                counters[part].kept += kept
            for part, *counted in rejected.group_by("part", "reason").agg(pl.len(), pl.min("line")).rows():
                counters[part].add_rejected(*counted)
            yield PostBatch(posts, rejected.with_columns(file=pl.col("part").replace_strict(names)), notices)
        for part, counter in counters.items():
            with self._recording_failure(part):
                _check_counts(counter)


def files_of(inputs: Iterable[str | Path | Source]) -> tuple[list[Path | Source], set[int]]:
    """List the files and frames to read, and the numbers of the optional ones, which only a folder gave."""
    inputs = list(inputs)
    named = set(find_inputs(path for path in inputs if not isinstance(path, Source)))
    files = find_files(sorted(named)) if named or not inputs else []
    optional = {number for number, file in enumerate(files) if file not in named}
    return [*files, *(source for source in inputs if isinstance(source, Source))], optional


def _small_json(source: Source, settings: ReadingSettings) -> tuple[tuple, Records] | None:
    """The matched keys and the records of a file that can be bundled: one of JSON that is small and needs no repair."""
    if source.stored_bytes > _SMALL_BYTES or not looks_like_json(source.head()) or source.is_personal_archive:
        return None
    if source.is_truncated or source.plain_bytes > BLOCK_BYTES // 4:
        return None
    with source.open() as stream:
        data = stream.read().removeprefix(codecs.BOM_UTF8)
    try:
        records = split_small_json(data)
        first = json.loads(records[0][1]) if records else {}
    except (ValueError, RecursionError):
        return None
    return _matched_keys(tuple(first) if isinstance(first, dict) else (), settings), records


@lru_cache(maxsize=256)
def _matched_keys(keys: tuple[str, ...], settings: ReadingSettings) -> tuple:
    return tuple(match_columns(keys, POSTS, settings).items())


def _check_counts(counter: RowCounter) -> None:
    counter.check()
    if not counter.kept:
        raise NothingToRead("it holds no posts. Export it again, or leave it out.")


def _refuse_unnamed_authors(source: Source, stated: str | None) -> None:
    """Refuse a source without authors if it may have them after all, since only they let a release protect people."""
    if stated and stated.lower() == NO_COLUMN:
        return
    otherwise = f"If it has no authors, say so with --set reading.user_id_column={NO_COLUMN}."
    if stated:
        raise PgentError(f"it has no column `{stated}`, which reading.user_id_column names. {otherwise}")
    if names := [name[:60] for name in source.like_authors[:3]]:
        raise PgentError(
            f"it has no user_id column, but {' or '.join(f'`{name}`' for name in names)} may hold the authors. If so, "
            f"name it with --set reading.user_id_column={shlex.quote(names[0])}. {otherwise}"
        )


def _refuse_to_share() -> Iterator[pl.DataFrame]:
    raise PgentError("one file's dates must not tell the order of day and month in another's.")


def _parse(
    cells: pl.DataFrame, times: TimeParser, coordinates: CoordinateParser
) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    kind = record_kinds(cells, times.source)
    cells = without_shared_links(cells, lambda ids: times.parse(cells.with_columns(has_no_time=None), ids)[0]["time"])
    ids, id_faults = parse_identity(cells, kind)
    when, time_faults = times.parse(cells, ids["post_id"])
    if not all_null(cells["vague_time"]):
        time_faults["the time is known only to a month or a year"] = is_true(cells["vague_time"])
    where, place_faults = coordinates.parse(cells)
    text = parse_text(cells)
    where = with_tags(where, cells, times.source)
    datum, is_of_weibo = times.settings.datum, cells["weibo"].is_not_null()
    where = in_wgs84(where, datum, times.source.notes, is_gcj02=is_of_weibo)
    if (is_scrubbed := hides_position(cells)).any():
        where = where.with_columns(pl.when(~is_scrubbed).then(pl.all()))
    rows = where.with_columns(
        *ids,
        cells["line"],
        kind=kind,
        created_at=when["time"],
        is_zoneless=when["is_zoneless"],
        written_at=pl.when(ids["post_id"].is_null()).then(when["written"]),
        edited_at=times.exact(cells["edited_at"]),
        text=text,
        is_repost=_is_repost(cells, text),
        app=parse_app(cells["app"]),
        profile_location=parse_profile(cells["profile_location"]),
        versions=cells["versions"],
        is_scrubbed=is_scrubbed,
    )
    plain = [as_text(cells[name]) for name in catalog.READ if name not in rows.columns]
    is_post = kind == "post"
    return rows.hstack(plain), id_faults | {why: mask & is_post for why, mask in (time_faults | place_faults).items()}


def as_batch(rows: pl.DataFrame, rejected: pl.DataFrame, schema: pl.Schema = _POST_SCHEMA) -> PostBatch:
    """Split parsed records into posts, with these columns, and notices."""
    is_post = rows["kind"] == "post"
    posts, notices = (rows, rows.clear()) if is_post.all() else (rows.filter(is_post), rows.filter(~is_post))
    deleted = notices.filter(kind="deleted").with_columns(kind=pl.lit("delete"))
    notices = pl.concat(
        [notices.with_columns(pl.col("kind").replace({"edit": "nothing", "deleted": "private"})), deleted]
    )
    if not all_null(rows["versions"]):
        notices = pl.concat([notices, earlier_versions(rows).with_columns(kind=pl.lit("delete"))], how="diagonal")
    if posts["is_scrubbed"].any():  # posts that were read before pass their withdrawal on
        scrubbed = posts.filter("is_scrubbed").drop_nulls("post_id").select("line", "post_id", kind=pl.lit("scrub_geo"))
        notices = pl.concat([notices, scrubbed], how="diagonal")
    return PostBatch(_in_schema(posts, schema), rejected, _in_schema(notices, _NOTICE_SCHEMA))


def _in_schema(rows: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    return pl.DataFrame([rows[name].cast(dtype, strict=False) for name, dtype in schema.items()])


def _is_repost(cells: pl.DataFrame, text: pl.Series) -> pl.Series:
    """Whether each post is a repost. Many exports show that only by the way Twitter starts its text."""
    is_repost = text.str.contains(r"^RT @\w+: ")
    return is_repost if all_null(cells["repost"]) else is_true(cells["repost"]).fill_null(is_repost)


def archive_owner(source: Source) -> dict[str, pl.Expr]:
    """The author of a personal archive's posts, which is named only in the account.js beside them."""
    if not source.is_personal_archive:
        return {}
    account = source.read_sibling(ACCOUNT_FILE).decode(errors="replace")
    values = dict(re.findall(r'"(accountId|username)"\s*:\s*"(\w+)"', account))
    return {"user_id": pl.lit(values.get("accountId", UNKNOWN_OWNER)), "user_name": pl.lit(values.get("username"))}


def _with_includes(source: Source) -> Source:
    """Join academictwitteR's page of posts, data_N.json, with its authors and places, users_N.json."""
    page = re.search(r"(?:^|[/\\])data_(\d*\.json)$", source.name)
    includes = source.read_sibling(f"users_{page[1]}") if page and source.stored_bytes < BLOCK_BYTES else b""
    if not includes:
        return source
    with source.open() as stream, suppress(ValueError, RecursionError):  # then the posts are read alone
        whole = {"data": json.loads(stream.read(BLOCK_BYTES)), "includes": json.loads(includes)}
        return Source.of_bytes(source.name, json.dumps(whole).encode())
    return source
