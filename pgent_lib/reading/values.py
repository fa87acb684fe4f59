"""Helpers that the parsers of cells share, and numbers as people and spreadsheets write them."""

from collections.abc import Callable, Sized
from typing import NamedTuple

import polars as pl

from pgent_lib.core.errors import PgentError

# What tools write for an absent value.
_BLANKS = ["", "na", "n/a", "#n/a", "nan", "<na>", "nat", "null", "none", "\\n", "-"]
# Spreadsheets write true and false in their own language.
_YES = "true t yes y 1 1.0 wahr vrai verdadero verdadeiro vero waar"
_NO = "false f no n 0 0.0 falsch faux falso onwaar"


NUMBER = r"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"

_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234
_GROUPED = {"point": r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$", "comma": r"^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"}


class Parsed(NamedTuple):
    """Parsed values, and the rows to reject."""

    values: pl.Series
    faults: dict[str, pl.Series]  # each reason for rejection, with the mask of its rows


def all_null(cells: pl.Series) -> bool:
    return cells.null_count() == len(cells)


def nulls(like: Sized, dtype: pl.DataType | type[pl.DataType] = pl.String) -> pl.Series:
    """A series of nulls as long as `like`."""
    return pl.Series(dtype=dtype).clear(len(like))


def as_text(cells: pl.Series) -> pl.Series:
    """The cells as trimmed strings, null where blank."""
    text = cells.cast(pl.String)
    if all_null(text):
        return text
    text = text.str.strip_chars()
    return apply_where(
        text, text.str.len_bytes() <= 4, lambda short: short.set(short.str.to_lowercase().is_in(_BLANKS), None)
    )


def apply_where(values: pl.Series, where: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply a costly change to the few rows that need it."""
    rows = where.arg_true()
    return values.clone().scatter(rows, change(values.gather(rows))) if len(rows) else values


def on_distinct(cells: pl.DataFrame, parse: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    """Parse each distinct row once, for columns whose values repeat."""
    if any(dtype.is_nested() for dtype in cells.dtypes):
        return parse(cells)
    filled = [column.name for column in cells if not all_null(column)] or cells.columns[:1]
    firsts = cells.with_row_index("row").select(pl.first("row").over(filled)).to_series()
    rows = firsts.unique().sort()
    return parse(cells[rows])[rows.search_sorted(firsts)]


def object_field(objects: pl.Series, key: str) -> pl.Series:
    """Extract a string field from objects that are written in one cell, as JSON or as Python prints them."""
    found = objects.str.extract_groups(rf"""\b(?:{key})["']?\s*[:=]\s*u?(?:"([^"]+)"|'([^']+)')""")
    return found.struct[0].fill_null(found.struct[1])


def is_true(cells: pl.Series) -> pl.Series:
    """Whether each cell says yes, and null where blank. Anything but a no counts, such as a reposted post's id."""
    return ~_is_among(cells, _NO)


def is_yes(cells: pl.Series) -> pl.Series:
    """As `is_true`, but only a plain yes counts."""
    return _is_among(cells, _YES)


def _is_among(cells: pl.Series, words: str) -> pl.Series:
    return as_text(cells).is_in([spelled for word in words.split() for spelled in (word, word.upper(), word.title())])


def parse_degrees(cells: pl.Series, what: str) -> Parsed:
    """Parse latitudes or longitudes. They stay under 1,000, so a comma is always a decimal mark."""
    if all_null(cells):
        return Parsed(nulls(cells, pl.Float64), {})
    if cells.dtype.is_numeric():
        return _checked(cells, cells.cast(pl.Float64), what)
    if (numbers := cells.cast(pl.String).cast(pl.Float64, strict=False)).count() == cells.count():
        return _checked(cells, numbers, what)
    text = _plain_signs(as_text(cells)).str.strip_suffix("°")
    return _checked(text, text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False), what)


def parse_values(cells: pl.Series, degrees: pl.DataFrame, decimal_mark: str) -> Parsed:
    """Parse sensor values. 1,234 is read as the setting says, or else as its own row's `degrees` are written."""
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return _checked(cells, cells.cast(pl.Float64), "value")
    text = _plain_signs(as_text(cells)).str.replace_all(r"(\d)[ '’](\d{3})", "$1$2")
    unclear = text.str.contains(_EITHER_WAY)
    if decimal_mark == "auto" and unclear.any():
        has_commas = degrees.select(pl.any_horizontal(pl.all().cast(pl.String).str.contains(",").fill_null(False)))
        if (unclear & (text.str.contains(",") != has_commas.to_series())).any():
            raise PgentError(
                "it has values like 1,234 or 1.234 whose mark is not that of their coordinates, and may or may not "
                "start the decimals. Use --set reading.decimal_mark=point or comma."
            )
    cell = pl.lit(text)
    is_grouped = {
        mark: cell.str.contains(form) & (~pl.lit(unclear) | (decimal_mark == mark)) for mark, form in _GROUPED.items()
    }
    plain = (
        pl.when(is_grouped["point"])
        .then(cell.str.replace_all(",", "", literal=True))
        .when(is_grouped["comma"])
        .then(cell.str.replace_all(".", "", literal=True))
        .otherwise(cell)
    )
    values = pl.select(plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)).to_series()
    return _checked(text, values, "value")


def _plain_signs(text: pl.Series) -> pl.Series:
    """Normalise full-width digits, typographic minus signs, and negatives written as (12) or 12-."""
    if not text.str.contains(r"[^\d.,+\-]|[^\x00-\x7f]|-$").any():
        return text
    text = text.str.normalize("NFKC").str.replace_all("[−–]", "-")
    return text.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-$1$2")


def _checked(cells: pl.Series, numbers: pl.Series, what: str) -> Parsed:
    unreadable = (numbers.is_null() & cells.is_not_null()) | numbers.is_infinite()
    return Parsed(numbers.fill_nan(None), {f"the {what} is not a number": unreadable})
