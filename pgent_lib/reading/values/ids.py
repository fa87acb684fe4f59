"""Ids as exact text. One that has lost digits is rejected, since it could stand for several posts or people."""

import polars as pl

from pgent_lib.reading.limits import MAX_ID_BYTES
from pgent_lib.reading.values.parsed import Parsed, as_text, mend

_FLOAT = r"^\d([.,]\d+)?[eE]\+\d+$|^\d[.,]\d+[eE]\d+$|^\d{16,}[.,]0+$"
# '12 and ="12" keep a spreadsheet off an id. pandas writes 12.0 in a column that has gaps.
_DRESSED = r"""^(?:'|=")(\d+)"?$|^(\d{1,15})[.,]0+$"""
_SPREADSHEET_DIGITS = 15


def parse_ids(cells: pl.Series, what: str) -> Parsed:
    ids = cells.cast(pl.String)
    lengths = ids.str.len_bytes()
    is_odd = ids.str.contains(r"[^0-9A-Za-z_]") | (lengths <= 4)
    ids = mend(ids, is_odd, lambda odd: as_text(odd).str.normalize("NFC").str.replace(_DRESSED, "$1$2"))
    rounded = ids.str.contains(_FLOAT) if ids.filter(is_odd).str.contains(_FLOAT).any() else is_odd & False
    rounded |= _zero_filled(ids, lengths > _SPREADSHEET_DIGITS + 2)
    if cells.dtype == pl.Float32:
        rounded |= cells >= 2**24
    faults = {
        f"the {what} is missing": ids.is_null(),
        f"the {what} was rounded, as by a spreadsheet; export again with ids as text": rounded,
        f"the {what} is over {MAX_ID_BYTES} bytes long": lengths > MAX_ID_BYTES,
    }
    return Parsed(ids, faults)


def _zero_filled(ids: pl.Series, is_long: pl.Series) -> pl.Series:
    """A spreadsheet keeps 15 digits and fills up with zeros. A true id may end so too, but not most of them."""
    if not is_long.any():
        return is_long
    filled = ids.str.contains(rf"^\d{{{_SPREADSHEET_DIGITS}}}0{{3,}}$")
    return filled & (int(filled.sum()) > max(1, 0.9 * int(is_long.sum())))
