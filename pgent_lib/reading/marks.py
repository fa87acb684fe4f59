"""Obey the marks by which a post says that it, or its position, is private or withdrawn."""

import polars as pl

from pgent_lib.reading.sources import Source
from pgent_lib.reading.values import all_null, apply_where, as_text, is_true, is_yes, nulls

HOW_TO_UNMARK = "If it means something else, rename it and read the file again."
_NEVER_PUBLIC = "private direct limited followers specified local list gold_only employees_only"
_PLACEHOLDERS = ["[deleted]", "[removed]", "[deleted by user]", "[ Removed by Reddit ]", "[ Removed by moderator ]"]
_WHEN_DELETED = r"(?i)^(deleted$|removed$|20\d\d-\d\d-|\d{10})"
_REDDIT_ID = r"^\w{5,}$"  # a row's number must not withdraw another file's post


def record_kinds(cells: pl.DataFrame, source: Source) -> pl.Series:
    """Each record's kind: `post`, `private` if it is not to be stored, `deleted` if no copy is, or that of a notice."""
    kind = cells["kind"].cast(pl.String).fill_null("post")
    marks = {field: shows(cells[field]) for field, shows in _MARKS.items() if not all_null(cells[field])}
    for field in _FLAGS.keys() & marks.keys() & source.columns.keys():
        if marks[field].any():
            source.notes.add(
                f"Posts that the column `{source.columns[field][:60]}` marks as private or deleted were left out. "
                + HOW_TO_UNMARK
            )
    is_marked = pl.any_horizontal(False, *marks.values()) & (kind == "post")
    is_of_reddit = cells["reddit"].is_not_null()
    if is_of_reddit.any():  # whose deleted posts name no author by which to know a copy
        is_of_reddit &= as_text(cells["post_id"]).str.contains(_REDDIT_ID)
    marked = pl.when(is_of_reddit).then(pl.lit("deleted")).otherwise(pl.lit("private"))
    return pl.select(kind=pl.when(is_marked).then(marked).otherwise(kind)).to_series()


def hides_position(cells: pl.DataFrame) -> pl.Series:
    return (is_yes(cells["scrubbed"]) | _is_no(cells["geo_public"])).fill_null(False)


def _is_no(cells: pl.Series) -> pl.Series:
    return ~is_true(cells)


def _is_placeholder(cells: pl.Series) -> pl.Series:
    cells = cells if cells.dtype in (pl.String, pl.Categorical, pl.Enum) else nulls(cells)
    is_bracketed = cells.cast(pl.String).str.starts_with("[")  # far quicker than comparing every text
    return apply_where(is_bracketed, is_bracketed, lambda _: as_text(cells.filter(is_bracketed)).is_in(_PLACEHOLDERS))


_FLAGS = {
    "protected": is_yes,
    "deleted": lambda cells: is_yes(cells) | as_text(cells).str.contains(_WHEN_DELETED),
    "public": _is_no,
    "visibility": lambda cells: as_text(cells).str.to_lowercase().is_in(_NEVER_PUBLIC.split()),
    "event": lambda cells: as_text(cells) == "MessageCreate",  # a direct message on X
    **dict.fromkeys(("audience", "removed"), is_true),
}
_MARKS = _FLAGS | dict.fromkeys(("user_id", "user_name", "text", "title", "body"), _is_placeholder)
