"""JSON records as frames of cells, like a table's, by the formats' descriptions. DuckDB does the parsing."""

import json
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa

from pgent_lib.reading.columns import (
    POSITION,
    Subject,
    describe_missing,
    is_something_else,
    match_columns,
    missing_fields,
)
from pgent_lib.reading.formats import Format, Lookup
from pgent_lib.reading.json_records import MENDS
from pgent_lib.reading.limits import MAX_RECORD_BYTES, MAX_WRAPPERS, MB
from pgent_lib.reading.rejection import SOMETHING_ELSE
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.sources import Source
from pgent_lib.reading.unused import leaves, note_unused

Paths = dict[str, list[str]]  # for each field

_THREADS = 2
_ROWS_PARSED_AT_ONCE = 128  # so that their trees stay in the processor's cache
_SAMPLED = 50
_HOLD_POINTS = (*POSITION, "place")
_MONGO_FIELDS = ("post_id", "user_id", "time", "lat", "lon", "lon_lat", "lat_lon", "point", "value")
_MONGO_VALUE = r'\{"\$(?:number\w+|date|oid)":(?:\{"\$numberLong":)?"?([^"}]*)"?\}(?:\}$)?'  # {"$numberLong":"12"}


def read_fields(
    tables: Iterable[pa.Table], source: Source, subject: Subject, settings: ReadingSettings
) -> Iterator[pl.DataFrame]:
    """A frame for each table of records, in order. A few are parsed at once, while the next is being read."""
    with duckdb.connect(config={"threads": 1}) as database, ThreadPoolExecutor(_THREADS) as pool:
        parser = _Parser(database, source, subject, settings, commonest={}, sampled=set())
        pending: deque[Future[pl.DataFrame]] = deque()
        for records in tables:
            pending.append(pool.submit(parser.parse, records))
            if len(pending) > _THREADS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def without_mongo_types(cells: pl.DataFrame) -> pl.DataFrame:
    typed = [name for name in _MONGO_FIELDS if name in cells and cells[name].str.contains("$", literal=True).any()]
    return cells.with_columns(pl.col(typed).str.replace_all(_MONGO_VALUE, "$1")) if typed else cells


@dataclass
class _Parser:
    database: duckdb.DuckDBPyConnection
    source: Source
    subject: Subject
    settings: ReadingSettings
    commonest: dict[int, Format | None]  # in the last table, at each depth of wrapping
    sampled: set[Format]

    def parse(self, records: pa.Table, depth: int = 0) -> pl.DataFrame:
        if depth > MAX_WRAPPERS:
            return _faulty(records, f"the record is wrapped more than {MAX_WRAPPERS} deep")
        frames, count, likely = [], len(records), self.commonest.get(depth)
        if likely and likely.fields and likely.columns_at is None:
            # Most files have one format, whose marks and fields are then taken in a single parse.
            formats, paths = self.subject.formats[: self.subject.formats.index(likely) + 1], self._field_paths(likely)
            values = self._extract(records, [*_marks(formats), *paths.values()])
            is_likely = _format_numbers(values, formats).eq_missing(len(formats) - 1)
            frames.append(_cells(values.filter(is_likely), likely, paths))
            if is_likely.all():
                return frames[0]
            records = records.filter((~is_likely).to_arrow())
        for format, alike in self._by_format(records):
            frames.append(self._read(alike, format, depth))
            if 2 * len(alike) > count:
                self.commonest[depth] = format
        return pl.concat([_faulty(records[:0], ""), *frames], how="diagonal").sort("line", maintain_order=True)

    def _by_format(self, records: pa.Table, tries: int = 0) -> Iterator[tuple[Format | None, pa.Table]]:
        """Broken records have no format."""
        formats = self.subject.formats
        numbers = _format_numbers(self._extract(records, _marks(formats)), formats)
        for number in numbers.unique().sort():
            alike = records.filter(numbers.eq_missing(number).to_arrow())
            if number is None and tries < len(MENDS):
                texts = [text and MENDS[tries](text.encode()) for text in alike["record"].to_pylist()]
                yield from self._by_format(alike.set_column(1, "record", pa.array(texts, pa.string())), tries + 1)
            else:
                yield None if number is None else formats[number], alike

    def _read(self, records: pa.Table, format: Format | None, depth: int) -> pl.DataFrame:
        if format is None:
            too_long = pl.lit(f"the record is over {MAX_RECORD_BYTES // MB} MB")
            fault = (
                pl.when(pl.col("record").is_null()).then(too_long).otherwise(pl.lit("the record is broken or cut off"))
            )
            return pl.DataFrame(records).select("line", fault=fault)
        if format.holds:
            return self._unwrap(records, format, depth)
        paths = self._field_paths(format)
        columns: dict[str, str] = {}
        if format.columns_at is not None:
            columns, pointers = self._columns(records, format.columns_at)
            for field, column in columns.items():
                paths.setdefault(field, []).insert(0, pointers[column])
            if missing := missing_fields(paths, self.subject):
                start = SOMETHING_ELSE if is_something_else(missing) else "the record has "
                return _faulty(records, start + describe_missing(missing, self.subject))
        if format.kind == "post" and format not in self.sampled:
            self.sampled.add(format)
            self._note_unused(records, format, columns)
        return _cells(self._extract(records, paths.values()), format, paths)

    def _field_paths(self, format: Format) -> Paths:
        """Someone may have added a position to the records of any format."""
        paths = {field: _paths(paths) for field, paths in format.fields.items()}
        for field in ("lat", "lon", "point") if "text" in paths else ():
            if name := self.settings.column_of(field):
                paths[field] = [_pointer([name]), _pointer(name.split(".")), *paths.get(field, ())]
        return paths

    def _note_unused(self, records: pa.Table, format: Format, columns: dict[str, str]) -> None:
        sample: dict[str, list] = {}
        for text in records["record"].take(list(range(0, len(records), len(records) // _SAMPLED + 1))).to_pylist():
            with suppress(ValueError, RecursionError, KeyError, TypeError):
                record = json.loads(text)
                for name, value in leaves(record[format.columns_at] if format.columns_at else record):
                    sample.setdefault(name, []).append(value)
        used = {f"{field} {at}": at for field, paths in format.fields.items() for at in paths.split()}
        used |= {
            field: self.settings.column_of(field) or "" for field in POSITION if field in self._field_paths(format)
        }
        taken = tuple(f"{name}." for field, name in (used | columns).items() if field.split()[0] in _HOLD_POINTS)
        note_unused(self.source, {name: sample[name] for name in sample if not name.startswith(taken)}, used | columns)

    def _unwrap(self, records: pa.Table, format: Format, depth: int) -> pl.DataFrame:
        inner = "unnest(json_extract(record, ?))" if "*" in format.holds else "json_extract(record, ?)"
        inner_records = self._select(records, f"line, {inner}::VARCHAR AS record", *_paths(format.holds))
        cells = self.parse(inner_records, depth + 1)
        for lookup in format.lookups:
            if lookup.by in cells and cells[lookup.by].count():
                cells = self._look_up(cells, records, lookup)
        return cells

    def _look_up(self, cells: pl.DataFrame, records: pa.Table, lookup: Lookup) -> pl.DataFrame:
        items = self._select(records, "line, unnest(json_extract(record, ?))::VARCHAR AS record", *_paths(lookup.at))
        paths = {field: _paths(paths) for field, paths in lookup.fields.items()}
        found = self._extract(items, paths.values()).unique(["line", "$.id"], keep="last")
        found = found.select("line", pl.col("$.id").alias(lookup.by), **{f: pl.coalesce(at) for f, at in paths.items()})
        cells = cells.join(found, on=["line", lookup.by], how="left", suffix=" found", maintain_order="left")
        both = {field: f"{field} found" for field in paths if f"{field} found" in cells}
        return cells.with_columns(pl.coalesce(*pair) for pair in both.items()).drop(both.values())

    def _columns(self, records: pa.Table, at: str) -> tuple[dict[str, str], dict[str, str]]:
        """Fields by the names of keys, as in a table, and where each is. A dotted name may lead into an object."""
        keys = self._select(records, "DISTINCT unnest(json_keys(record, ?)) AS key", f"$.{at}".rstrip("."))["key"]
        root = [at] if at else []
        pointers = {key: _pointer([*root, key]) for key in sorted(keys.to_pylist())}
        names = [
            name
            for field, usual in self.subject.names.items()
            for name in (self.settings.column_of(field) or "", *usual.split())
        ]
        nested = {
            name: _pointer(root + name.split(".")) for name in names if "." in name and name.split(".")[0] in pointers
        }
        if nested:
            values = self._extract(records, [list(nested.values())])
            pointers = {name: at for name, at in nested.items() if values[at].count()} | pointers
        return match_columns(pointers, self.subject, self.settings), pointers

    def _extract(self, records: pa.Table, groups: Iterable[list[str]]) -> pl.DataFrame:
        """`line`, `parsed` (null for a broken record) and a column of text for each path. One parse of each record."""
        paths = sorted({"$.id", *(path for group in groups for path in group)})
        found = pl.DataFrame(self._select(records, "line, try(json_extract_string(record, ?)) AS found", paths))
        values = pl.col("found").list.to_struct(fields=paths).struct.unnest()
        return found.select("line", values, parsed=pl.col("found").list.len())

    def _select(self, records: pa.Table, columns: str, *params: Any) -> pa.Table:
        with self.database.cursor() as cursor:
            cursor.register("records", records.to_reader(_ROWS_PARSED_AT_ONCE))
            return cursor.sql(f"SELECT {columns} FROM records", params=list(params)).to_arrow_table()


def _marks(formats: Iterable[Format]) -> list[list[str]]:
    return [_paths(format.marks) for format in formats]


def _format_numbers(values: pl.DataFrame, formats: Sequence[Format]) -> pl.Series:
    """All the rows of a table count as the last format, so that their keys are matched together."""
    numbers = (
        pl.when(pl.all_horizontal(pl.col("parsed", *_paths(format.marks)).is_not_null())).then(
            -1 if format.is_row else number
        )
        for number, format in enumerate(formats)
    )
    return values.select(pl.coalesce(numbers)).to_series()


def _cells(values: pl.DataFrame, format: Format, paths: Paths) -> pl.DataFrame:
    fields = {field: pl.coalesce(columns) for field, columns in paths.items()}
    cells = values.lazy().select("line", **fields, kind=pl.lit(format.kind), markup=pl.lit(format.markup, pl.String))
    return cells.with_columns(**format.derived).filter(pl.col("kind") != "skip").collect(engine="in-memory")


def _faulty(records: pa.Table, fault: str) -> pl.DataFrame:
    return pl.DataFrame(records.select(["line"])).with_columns(fault=pl.lit(fault))


def _paths(dotted: str) -> list[str]:
    return [f"$.{path}".replace(".[", "[") for path in dotted.split()]


def _pointer(keys: list[str]) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)
