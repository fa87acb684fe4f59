"""Read JSON as frames of cells, by the descriptions in json_formats.py.

A stream is first split into tables of `line` and `record`, the text of one record. DuckDB then parses the records.
"""

import codecs
import json
import re
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.columns import (
    POSITION,
    POSTS,
    TableSpec,
    describe_missing,
    is_not_posts,
    match_columns,
    missing_fields,
)
from pgent_lib.reading.json_formats import NOTICE_KEYS, JsonFormat, Lookup
from pgent_lib.reading.rejects import NOT_A_POST
from pgent_lib.reading.sources import (
    BLOCK_BYTES,
    MAX_RECORD_BYTES,
    MB,
    Source,
    has_header_line,
    positions_after,
    slices,
    utf8_blocks,
)
from pgent_lib.reading.unused_columns import leaves, note_unused
from pgent_lib.settings import ReadingSettings

_SAMPLE_BYTES = MB // 16
_LONGEST_OPENING = 4096

# What comes before and after the records of a file that is one long list.
_OPENING = re.compile(
    rb"""\s*(?: (?:window\.YTD\.\S+ \s*=\s*)?                        # a bare list, or a personal archive's
          | \{ (?:%s | \{ (?:%s | \{%s*\})* \})*? "(?:rows|features)" \s*:\s*  # CouchDB, GeoJSON
        ) \["""
    % ((rb'(?:[^{}"] | "(?:[^"\\]|\\.)*+")',) * 3),  # a brace in a text does not count
    re.VERBOSE,
)
_UP_TO_LAST_LIST = re.compile(rb'\s*\{(?:[^{}"]|"(?:[^"\\]|\\.)*+"|\{[^{}]*\})*:\s*\[')
_CLOSING = re.compile(rb'(?s)(.*\})\s*+,?\s*+\]\s*+(?:;|\}|,\s*+".*\})?\s*+\Z')
_AROUND_A_RECORD = " \t\r\n,\x1e"
_NEXT_VALUE = re.compile(f"[^{_AROUND_A_RECORD}]")
_DECODER = json.JSONDecoder()
_RECORD_LINE = re.compile(rb"\s*+,?\s*+\[?\s*+\{[^\r]*[\]}]\s*+,?\s*+")
# Half an emoji, left where a text was cut to length. Strict parsers would refuse the whole record.
_LONE_SURROGATE = re.compile(rb"\\u[dD](?:[89abAB]\w\w(?!\\u[dD][c-fC-F])|(?<!\\u[dD][89abAB]..\\u[dD])[c-fC-F]\w\w)")

Paths = dict[str, list[str]]  # for each field

_THREADS = 2
_ROWS_PARSED_AT_ONCE = 128  # so that their trees stay in the processor's cache
_SAMPLED = 50
_HOLD_POINTS = (*POSITION, "place")
_MOST_KEYS = 200
# A record with one of these fields is an account, or may say that what it holds is private.
_OF_NO_WRAPPER = ("user_id", "user_name", "protected", "public", "visibility", "audience", "deleted", "removed")
_MONGO_FIELDS = ("post_id", "user_id", "time", "lat", "lon", "lon_lat", "lat_lon", "point", "value")
_MONGO_VALUE = r'\{"\$(?:number\w+|date|oid)":(?:\{"\$numberLong":)?"?([^"}]*)"?\}(?:\}$)?'  # {"$numberLong":"12"}
MAX_WRAPPERS = 6  # a Couchbase row around a page of posts is 2


def looks_like_json(head: bytes) -> bool:
    """Whether these first bytes are JSON, even if the first line is damaged, as in a piece of a larger file."""
    head = head.removeprefix(codecs.BOM_UTF8)
    follows_damage = not has_header_line(head) and re.match(rb'(.*\n){1,3}\s*\{"[^"]', head)
    return bool(follows_damage or re.match(rb'\s*(\{\s*["}]|\[\s*[\[\]{]|window\.YTD\.|\x1e)', head))


def split_json(stream: BinaryIO, source: Source) -> Iterator[pa.Table]:
    """Split a stream into tables of `line` and `record`."""
    blocks = utf8_blocks(stream, source, "utf-8", BLOCK_BYTES)
    first = bytes(next(blocks, b""))
    start, line = _layout(first)
    is_too_long = not start and max(source.stored_bytes, source.plain_bytes) > MAX_RECORD_BYTES
    if is_too_long and (opening := _wrapper_opening(first)):
        tables = _split_values(chain([memoryview(first)[len(opening) :]], blocks), in_list=True)
        return (_wrapped(records, opening.decode()) for records in tables)
    blocks = chain([memoryview(first)[start:]], blocks)
    return _split_values(blocks, in_list=start > 0) if line is None else _split_lines(blocks, line, in_list=start > 0)


def _wrapper_opening(block: bytes) -> bytes | None:
    """The start of an object up to the bracket of a list that goes on beyond this block."""
    if _starts_with_whole_line(block) or not (opening := _UP_TO_LAST_LIST.match(block[:_LONGEST_OPENING])):
        return None
    try:
        _DECODER.raw_decode(rest := block[opening.end() - 1 :].decode())
    except json.JSONDecodeError as error:
        return opening[0] if error.pos > len(rest) // 2 else None
    except RecursionError:
        pass
    return None


def _wrapped(records: pa.Table, opening: str) -> pa.Table:
    """Give each record of a long list its own copy of the object around it, which may say that they are private."""
    return pl.DataFrame(records).with_columns(record=opening + pl.col("record") + "]}").to_arrow()


def split_small_json(data: bytes) -> list[tuple[int, str]]:
    """Split a small file into lines and records, at little fixed cost. Raises ValueError if it needs repair."""
    start, line = _layout(data)
    text = data[start:].decode()
    if line is not None:
        lines = enumerate((record.strip(_AROUND_A_RECORD) for record in text.split("\n")), line)
        return [(number, record) for number, record in lines if record and not (start and record[0] in ']}"')]
    records: list[tuple[int, str]] = []
    end = 0
    while (found := _NEXT_VALUE.search(text, end)) and not (start and found[0] == "]"):
        _, end = _DECODER.raw_decode(text, found.start())
        records.append((len(records) + 1, text[found.start() : end]))
    if start and not (found and _CLOSING.match(b"}" + text[found.start() :].encode())):
        raise ValueError("the list is not closed, or more follows it")
    return records


def _layout(block: bytes) -> tuple[int, int | None]:
    """The offset of the first record, and its line if the file has one record a line."""
    opening = None if _starts_with_whole_line(block) else _OPENING.match(block[:_SAMPLE_BYTES])
    start = opening.end() if opening else 0
    has_lines = _has_a_record_a_line(block[start:], in_list=bool(opening))
    return start, block.count(b"\n", 0, start) + 1 if has_lines else None


def _repair_surrogates(text: bytes) -> bytes:
    """Replace half emoji. A text's own backslashes are respelled first, so that they start no escape."""
    return _LONE_SURROGATE.sub(rb"\\ufffd", text.replace(b"\\\\", rb"\u005c"))


def _without_closing(text: bytes) -> bytes:
    """Strip a list's closing brackets, which may share a line with its last record."""
    closing = _CLOSING.match(text)
    return closing[1] if closing else text


_REPAIRS = (_repair_surrogates, _without_closing)  # to try in turn on a record that does not parse


def _starts_with_whole_line(block: bytes) -> bool:
    """Whether a first value is followed by more, so that the file is no single list."""
    first, _, rest = block.lstrip().partition(b"\n")
    if not rest.strip():
        return False
    try:
        json.loads(first)
    except (ValueError, RecursionError):
        return False
    return True


def _has_a_record_a_line(block: bytes, *, in_list: bool) -> bool:
    lines = [line for line in block.split(b"\n", 200)[:200] if line.strip(b" \t\r,[]}")]
    whole = sum(bool(_RECORD_LINE.fullmatch(line.lstrip(b"\x1e"))) for line in lines)
    return 2 * whole >= len(lines) > 1 and whole > in_list


def _split_lines(blocks: Iterable[memoryview], line: int, *, in_list: bool) -> Iterator[pa.Table]:
    """Split JSON that has one record a line. A record that is too long is null."""
    rest: bytes | None = b""
    for block in blocks:
        ends = positions_after(block, "\n")
        start = block[: ends[0]] if len(ends) else block
        rest = None if rest is None or len(rest) + len(start) > MAX_RECORD_BYTES else rest + start
        if len(ends):
            yield _records_table([pa.array([rest], pa.large_binary()), slices(block, ends)], line, in_list=in_list)
            line, rest = line + len(ends), bytes(block[ends[-1] :])
    yield _records_table([pa.array([rest], pa.large_binary())], line, in_list=in_list)


def _records_table(chunks: list[pa.Array], line: int, *, in_list: bool) -> pa.Table:
    records = lines = pa.chunked_array(chunks).cast(pa.large_string(), safe=False)
    if not pc.all(pc.and_(pc.starts_with(records, "{"), pc.ends_with(records, "}\n"))).as_py():  # spares a copy
        records = pc.ascii_trim(records, _AROUND_A_RECORD)
    is_record = pc.not_equal(pc.binary_length(records), 0)
    if in_list:  # the lines after the list start with a bracket or a key
        is_record = pc.match_substring_regex(records, r'^[^\]}"]')
    table = pa.table({"line": np.arange(line, line + len(lines)), "record": records})
    return table if pc.all(is_record, skip_nulls=False).as_py() else table.filter(is_record.fill_null(True))


def _split_values(blocks: Iterable[memoryview], *, in_list: bool) -> Iterator[pa.Table]:
    """Split any other JSON, numbering its records. DuckDB streams it only from a file, so it gets a private copy."""
    with tempfile.TemporaryDirectory(prefix="pgent-") as folder, duckdb.connect(config={"threads": 1}) as database:
        path = Path(folder, "records.json")
        _copy_records(blocks, path, in_list=in_list)
        number = 1
        try:
            records = database.sql(
                "SELECT json::VARCHAR AS record FROM read_json_objects(?, format = ?, maximum_object_size = ?)",
                params=[str(path), "array" if in_list else "unstructured", MAX_RECORD_BYTES],
            )
            for batch in records.to_arrow_reader(2048):
                yield pa.table({"line": np.arange(number, number + len(batch)), "record": batch[0]})
                number += len(batch)
        except (duckdb.Error, OSError) as error:
            # The library's message quotes the data, so only its cause is passed on.
            place = re.search(r"record/value (\d+)", str(error))
            cause = (
                f"a record is over {MAX_RECORD_BYTES // MB} MB"
                if "maximum_object_size" in str(error)
                else "its JSON is broken or cut off"
            )
            raise PgentError(
                f"{cause}{f' near record {place[1]}' if place else ''}. Export it again, best with one record a line."
            ) from None


def _copy_records(blocks: Iterable[memoryview], path: Path, *, in_list: bool) -> None:
    with path.open("wb") as copy:
        tail = b"[" if in_list else b""
        for block in blocks:
            tail += block
            # A cut at a comma splits no escape. The end is kept back, to take off what follows the list.
            cut = max(tail.rfind(b",", 0, -_SAMPLE_BYTES), len(tail) - MAX_RECORD_BYTES, 0)
            copy.write(_repair_surrogates(tail[:cut]))
            tail = tail[cut:]
        closing = _CLOSING.match(tail) if in_list else None
        copy.write(_repair_surrogates(closing[1] + b"]" if closing else tail))


def read_json(
    tables: Iterable[pa.Table], source: Source, spec: TableSpec, settings: ReadingSettings
) -> Iterator[pl.DataFrame]:
    """Parse each table of records into a frame of cells, in order. A few are parsed while the next is being read."""
    with duckdb.connect(config={"threads": 1}) as database, ThreadPoolExecutor(_THREADS) as pool:
        parser = _Parser(database, source, spec, settings, commonest={}, sampled=set())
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
    spec: TableSpec
    settings: ReadingSettings
    commonest: dict[int, JsonFormat | None]  # the last table's main format, at each depth of wrapping
    sampled: set[JsonFormat]  # the formats that were searched for unused coordinates

    def parse(self, records: pa.Table, depth: int = 0) -> pl.DataFrame:
        if depth > MAX_WRAPPERS:
            return _rejected(records, f"the record is wrapped more than {MAX_WRAPPERS} deep")
        frames, count, likely = [], len(records), self.commonest.get(depth)
        if count and likely and likely.is_row:  # a row with a text is known without the signatures that follow
            last = max((at for at, it in enumerate(self.spec.formats) if it.is_row and it.signature), default=-1)
            formats = self.spec.formats[: last + 1] or self.spec.formats
            if _format_numbers(self._extract(records, _signatures(formats)), formats).eq_missing(-1).all():
                return self._read(records, likely, depth)
        elif likely and likely.fields and likely.columns_at is None:
            # Most files have one format, whose signature and fields are then taken in a single parse.
            formats, paths = self.spec.formats[: self.spec.formats.index(likely) + 1], self._field_paths(likely)
            values = self._extract(records, [*_signatures(formats), *paths.values()])
            is_likely = _format_numbers(values, formats).eq_missing(len(formats) - 1)
            frames.append(_as_cells(values.filter(is_likely), likely, paths))
            if is_likely.all():
                return frames[0]
            records = records.filter((~is_likely).to_arrow())
        for format, alike in self._by_format(records):
            frames.append(self._read(alike, format, depth))
            if 2 * len(alike) > count:
                self.commonest[depth] = format
        return pl.concat([_rejected(records[:0], ""), *frames], how="diagonal").sort("line", maintain_order=True)

    def _by_format(self, records: pa.Table, tries: int = 0) -> Iterator[tuple[JsonFormat | None, pa.Table]]:
        """Group records by format. Those that cannot be parsed or repaired have None."""
        formats = self.spec.formats
        numbers = _format_numbers(self._extract(records, _signatures(formats)), formats)
        for number in numbers.unique().sort():
            alike = records.filter(numbers.eq_missing(number).to_arrow())
            if number is None and tries < len(_REPAIRS):
                texts = [text and _REPAIRS[tries](text.encode()) for text in alike["record"].to_pylist()]
                yield from self._by_format(alike.set_column(1, "record", pa.array(texts, pa.string())), tries + 1)
            else:
                yield None if number is None else formats[number], alike

    def _read(self, records: pa.Table, format: JsonFormat | None, depth: int) -> pl.DataFrame:
        if format is None:
            too_long, broken = f"the record is over {MAX_RECORD_BYTES // MB} MB", "the record is broken or cut off"
            fault = pl.when(pl.col("record").is_null()).then(pl.lit(too_long)).otherwise(pl.lit(broken))
            return pl.DataFrame(records).select("line", fault=fault)
        if format.records_at:
            return self._unwrap(records, format, depth)
        paths = self._field_paths(format)
        columns: dict[str, str] = {}
        if format.columns_at is not None:
            columns, pointers = self._columns(records, format.columns_at)
            for field, column in columns.items():
                paths.setdefault(field, []).insert(0, pointers[column])
            missing = missing_fields(
                paths.keys() - {"post_id"} | columns.keys(), self.spec
            )  # a Feature's id is no time
            may_wrap = format.is_row and self.spec.text_field == "text" and paths.keys().isdisjoint(_OF_NO_WRAPPER)
            keys = self._wrapping_keys(records) if may_wrap else {}
            if any(keys.values()) if missing else keys.get(columns.get("text", "")):
                return self._unwrap_keys(records, keys, depth)
            if missing:
                start = NOT_A_POST if is_not_posts(missing, paths) else "the record has "
                return _rejected(records, start + describe_missing(missing, self.spec, self.settings))
        if format.kind == "post" and format not in self.sampled:
            self.sampled.add(format)
            self._note_unused(records, format, columns)
        return _as_cells(self._extract(records, paths.values()), format, paths)

    def _field_paths(self, format: JsonFormat) -> Paths:
        """The paths of a format's fields, with any position that the settings name, which a user may have added."""
        paths = {field: _paths(paths) for field, paths in format.fields.items()}
        for field in ("lat", "lon", "point") if "text" in paths else ():
            if name := self.settings.column_of(field):
                paths[field] = [_pointer([name]), _pointer(name.split(".")), *paths.get(field, ())]
        return paths

    def _note_unused(self, records: pa.Table, format: JsonFormat, columns: dict[str, str]) -> None:
        sample: dict[str, list] = {}
        for record in _sample(records):
            with suppress(KeyError, TypeError):
                for name, value in leaves(record[format.columns_at] if format.columns_at else record):
                    sample.setdefault(name, []).append(value)
        used = {f"{field} {at}": at for field, paths in format.fields.items() for at in paths.split()}
        fields = self._field_paths(format)
        used |= {field: self.settings.column_of(field) or "" for field in POSITION if field in fields}
        taken = tuple(f"{name}." for field, name in (used | columns).items() if field.split()[0] in _HOLD_POINTS)
        note_unused(
            self.source,
            {name: sample[name] for name in sample if not name.startswith(taken)},
            used | columns,
            self.settings,
        )

    def _wrapping_keys(self, records: pa.Table) -> dict[str, bool]:
        """For each key that holds an object or a list, whether something like a post or a notice is below it."""
        keys: dict[str, bool] = {}
        for record in _sample(records):
            for key, value in islice(record.items(), _MOST_KEYS) if isinstance(record, dict) else ():
                if value and isinstance(value, dict | list):
                    keys[key] = keys.get(key) or self._holds_a_post(value)
        return keys

    def _holds_a_post(self, value: Any, depth: int = MAX_WRAPPERS) -> bool:
        if isinstance(value, dict):
            found = match_columns(islice(value, _MOST_KEYS), POSTS, self.settings)
            if ("text" in found and not missing_fields(found, POSTS)) or not NOTICE_KEYS.isdisjoint(value):
                return True
            value = list(value.values())
        return isinstance(value, list) and depth > 0 and any(self._holds_a_post(v, depth - 1) for v in value[:_SAMPLED])

    def _unwrap_keys(self, records: pa.Table, keys: dict[str, bool], depth: int) -> pl.DataFrame:
        """Read what is under the keys that hold posts, which may be their ids. Records with none are read apart."""
        paths = "$.*" if all(keys.values()) else [_pointer([key]) for key in keys if keys[key]]
        filled = "list_filter(json_extract(record, ?)::VARCHAR[], lambda it: it[1] IN ('{', '[') AND length(it) > 2)"
        inner = pl.DataFrame(self._select(records, f"line, {filled} AS record", paths))
        has_any = inner["record"].list.len().fill_null(0) > 0
        rest = [] if has_any.all() else [self.parse(records.filter((~has_any).to_arrow()), depth + 1)]
        return pl.concat(
            [self.parse(inner.filter(has_any).explode("record").to_arrow(), depth + 1), *rest], how="diagonal"
        )

    def _unwrap(self, records: pa.Table, format: JsonFormat, depth: int) -> pl.DataFrame:
        inner = "unnest(json_extract(record, $1))" if "*" in format.records_at else "json_extract(record, $1)"
        if format.keeps:
            inner = f"json_object('outer', json_extract(record, {_paths(format.keeps)}), 'inner', {inner})"
        inner_records = self._select(records, f"line, {inner}::VARCHAR AS record", *_paths(format.records_at))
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
        """Match keys to fields as in a table, and give their JSON pointers. A dotted name may lead into an object."""
        keys = self._select(records, "DISTINCT unnest(json_keys(record, ?)) AS key", f"$.{at}".rstrip("."))["key"]
        root = [at] if at else []
        pointers = {key: _pointer([*root, key]) for key in sorted(keys.to_pylist())}
        nested = {
            name: _pointer(root + name.split("."))
            for field, usual in self.spec.names.items()
            for name in (self.settings.column_of(field) or "", *usual.split())
            if "." in name and name.split(".")[0] in pointers
        }
        if nested:
            values = self._extract(records, [list(nested.values())])
            pointers = {name: at for name, at in nested.items() if values[at].count()} | pointers
        return match_columns(pointers, self.spec, self.settings), pointers

    def _extract(self, records: pa.Table, groups: Iterable[list[str]]) -> pl.DataFrame:
        """Parse each record once, into `line`, `parsed` (null if it is broken) and a column of text for each path."""
        paths = sorted({"$.id", *(path for group in groups for path in group)})
        found = pl.DataFrame(self._select(records, "line, try(json_extract_string(record, ?)) AS found", paths))
        values = pl.col("found").list.to_struct(fields=paths).struct.unnest()
        return found.select("line", values, parsed=pl.col("found").list.len())

    def _select(self, records: pa.Table, columns: str, *params: Any) -> pa.Table:
        with self.database.cursor() as cursor:
            cursor.register("records", records.to_reader(_ROWS_PARSED_AT_ONCE))
            return cursor.sql(f"SELECT {columns} FROM records", params=list(params)).to_arrow_table()


def _sample(records: pa.Table) -> Iterator[Any]:
    for text in records["record"].take(list(range(0, len(records), len(records) // _SAMPLED + 1))).to_pylist():
        with suppress(ValueError, RecursionError):
            yield json.loads(text)


def _signatures(formats: Iterable[JsonFormat]) -> list[list[str]]:
    return [_paths(format.signature) for format in formats]


def _format_numbers(values: pl.DataFrame, formats: Sequence[JsonFormat]) -> pl.Series:
    """The index of each record's format. Rows of a table all get the last, so that their keys are matched together."""
    numbers = (
        pl.when(pl.all_horizontal(pl.col("parsed", *_paths(format.signature)).is_not_null())).then(
            -1 if format.is_row else number
        )
        for number, format in enumerate(formats)
    )
    return values.select(pl.coalesce(numbers)).to_series()


def _as_cells(values: pl.DataFrame, format: JsonFormat, paths: Paths) -> pl.DataFrame:
    fields = {field: pl.coalesce(columns) for field, columns in paths.items()}
    cells = values.lazy().select("line", **fields, kind=pl.lit(format.kind), markup=pl.lit(format.markup, pl.String))
    return cells.with_columns(**format.derived).filter(pl.col("kind") != "skip").collect(engine="in-memory")


def _rejected(records: pa.Table, fault: str) -> pl.DataFrame:
    return pl.DataFrame(records.select(["line"])).with_columns(fault=pl.lit(fault))


def _paths(dotted: str) -> list[str]:
    return [f"$.{path}".replace(".[", "[") for path in dotted.split()]


def _pointer(keys: list[str]) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)
