"""A JSON stream as tables of `line` and `record`, the text of one record. The records are not looked into here."""

import codecs
import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.decoding import utf8_blocks
from pgent_lib.reading.limits import MAX_RECORD_BYTES, MB
from pgent_lib.reading.lines import between, positions_after, starts_with_names
from pgent_lib.reading.sources import Source

_BLOCK_BYTES = 16 * MB
_SAMPLE_BYTES = MB // 16

# What comes before and after the records of a file that is one long list.
_OPENING = re.compile(
    rb"""\s*(?: (?:window\.YTD\.\S+ \s*=\s*)?                        # a bare list, or a personal archive's
          | \{ (?:%s | \{ (?:%s | \{%s*\})* \})*? "(?:rows|features)" \s*:\s*  # CouchDB, GeoJSON
        ) \["""
    % ((rb'(?:[^{}"] | "(?:[^"\\]|\\.)*+")',) * 3),  # a brace in a text does not count
    re.VERBOSE,
)
_CLOSING = re.compile(rb'(?s)(.*\})\s*+,?\s*+\]\s*+(?:;|\}|,\s*+".*\})?\s*+\Z')
_AROUND_A_RECORD = " \t\r\n,\x1e"
_NEXT_VALUE = re.compile(f"[^{_AROUND_A_RECORD}]")
_DECODER = json.JSONDecoder()
_RECORD_LINE = re.compile(rb"\s*+,?\s*+\[?\s*+\{[^\r]*[\]}]\s*+,?\s*+")
# Half an emoji, left where a text was cut to length. Strict parsers would refuse the whole record.
_LONE_SURROGATE = re.compile(rb"\\u[dD](?:[89abAB]\w\w(?!\\u[dD][c-fC-F])|(?<!\\u[dD][89abAB]..\\u[dD])[c-fC-F]\w\w)")


def looks_like_json(head: bytes) -> bool:
    """Also when the first line is damaged, as in a piece split from a larger file."""
    head = head.removeprefix(codecs.BOM_UTF8)
    follows_damage = not starts_with_names(head) and re.match(rb'(.*\n){1,3}\s*\{"[^"]', head)
    return bool(follows_damage or re.match(rb'\s*(\{\s*["}]|\[\s*[\[\]{]|window\.YTD\.|\x1e)', head))


def json_records(stream: BinaryIO, source: Source) -> Iterator[pa.Table]:
    blocks = utf8_blocks(stream, source, "utf-8", _BLOCK_BYTES)
    first = bytes(next(blocks, b""))
    start, line = _start(first)
    blocks = chain([memoryview(first)[start:]], blocks)
    return _values(blocks, in_list=start > 0) if line is None else _lines(blocks, line, in_list=start > 0)


def small_records(data: bytes) -> list[tuple[int, str]]:
    """The same records of a small file, with little fixed cost. ValueError unless it is UTF-8 and, if it does not
    have a record a line, sound."""
    start, line = _start(data)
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


def _start(block: bytes) -> tuple[int, int | None]:
    """Where the records start and, if there is one a line, on which."""
    opening = None if _starts_with_whole_line(block) else _OPENING.match(block[:_SAMPLE_BYTES])
    start = opening.end() if opening else 0
    has_lines = _has_a_record_a_line(block[start:], in_list=bool(opening))
    return start, block.count(b"\n", 0, start) + 1 if has_lines else None


def _mend_surrogates(text: bytes) -> bytes:
    return _LONE_SURROGATE.sub(
        rb"\\ufffd", text.replace(b"\\\\", rb"\u005c")
    )  # a text's own backslash starts no escape


def _mend_closing(text: bytes) -> bytes:
    """A list's last record may share its line with the closing brackets."""
    closing = _CLOSING.match(text)
    return closing[1] if closing else text


MENDS = (_mend_surrogates, _mend_closing)  # to try in turn on a record that does not parse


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


def _lines(blocks: Iterable[memoryview], line: int, *, in_list: bool) -> Iterator[pa.Table]:
    """Numbered by line. A line that is too long is null."""
    rest: bytes | None = b""
    for block in blocks:
        ends = positions_after(block, "\n")
        start = block[: ends[0]] if len(ends) else block
        rest = None if rest is None or len(rest) + len(start) > MAX_RECORD_BYTES else rest + start
        if len(ends):
            yield _table([pa.array([rest], pa.large_binary()), between(block, ends)], line, in_list=in_list)
            line, rest = line + len(ends), bytes(block[ends[-1] :])
    yield _table([pa.array([rest], pa.large_binary())], line, in_list=in_list)


def _table(chunks: list[pa.Array], line: int, *, in_list: bool) -> pa.Table:
    records = lines = pa.chunked_array(chunks).cast(pa.large_string(), safe=False)
    if not pc.all(pc.and_(pc.starts_with(records, "{"), pc.ends_with(records, "}\n"))).as_py():  # spares a copy
        records = pc.ascii_trim(records, _AROUND_A_RECORD)
    is_record = pc.not_equal(pc.binary_length(records), 0)
    if in_list:  # the lines after the list start with a bracket or a key
        is_record = pc.match_substring_regex(records, r'^[^\]}"]')
    table = pa.table({"line": np.arange(line, line + len(lines)), "record": records})
    return table if pc.all(is_record, skip_nulls=False).as_py() else table.filter(is_record.fill_null(True))


def _values(blocks: Iterable[memoryview], *, in_list: bool) -> Iterator[pa.Table]:
    """Numbered by record. DuckDB streams such JSON only from a file, so it gets a private copy of the bare records."""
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
            copy.write(_mend_surrogates(tail[:cut]))
            tail = tail[cut:]
        closing = _CLOSING.match(tail) if in_list else None
        copy.write(_mend_surrogates(closing[1] + b"]" if closing else tail))
