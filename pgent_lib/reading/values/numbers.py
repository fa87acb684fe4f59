"""Numbers as people and spreadsheets write them."""

import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.values.parsed import Parsed, as_text, is_absent, nothing

NUMBER = r"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"

_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234
_GROUPED = {"point": r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$", "comma": r"^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"}


def parse_degrees(cells: pl.Series, what: str) -> Parsed:
    """Degrees stay under 1,000, so a comma in them is always a decimal mark."""
    if is_absent(cells):
        return Parsed(nothing(cells, pl.Float64), {})
    if cells.dtype.is_numeric():
        return _checked(cells, cells.cast(pl.Float64), what)
    if (numbers := cells.cast(pl.String).cast(pl.Float64, strict=False)).count() == cells.count():
        return _checked(cells, numbers, what)
    text = _plain_signs(as_text(cells)).str.strip_suffix("°")
    return _checked(text, text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False), what)


def parse_values(cells: pl.Series, degrees: pl.DataFrame, decimal_mark: str) -> Parsed:
    """1,234 is read as the setting says or, if they have the same mark, as its own row's `degrees` are written."""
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
    """Full-width digits, typographic minus signs, and negatives written as (12) or 12-."""
    if not text.str.contains(r"[^\d.,+\-]|[^\x00-\x7f]|-$").any():
        return text
    text = text.str.normalize("NFKC").str.replace_all("[−–]", "-")
    return text.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-$1$2")


def _checked(cells: pl.Series, numbers: pl.Series, what: str) -> Parsed:
    unreadable = (numbers.is_null() & cells.is_not_null()) | numbers.is_infinite()
    return Parsed(numbers.fill_nan(None), {f"the {what} is not a number": unreadable})
