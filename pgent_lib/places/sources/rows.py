"""What the readers of gazetteers share."""

import polars as pl

from pgent_lib.places.kinds import kind_of_category

# Best first. Case, spaces and punctuation do not count.
NAME_COLUMNS = (
    "name place_name venue_name poi_name nom nombre nome naam navn nazwa nama название 名称 名前 이름 title label"
)
KIND_COLUMNS = "kind category fclass type class feature_type place_type amenity"
OTHER_NAME_COLUMNS = "other_names alternate_names alternatenames alt_names alt_name aliases alias"
CREDIT_COLUMNS = "credit attribution source"


def unreadable(count: int) -> pl.DataFrame:
    """Rows that stand for those a reader had to leave out, so that the user is told how many."""
    return pl.select(name=pl.repeat(None, count, dtype=pl.String))


def categories_as_kinds(categories: pl.Series) -> pl.Series:
    """Null where a category says nothing that we know."""
    text = categories.cast(pl.String)
    kinds = {category: kind_of_category(category) for category in text.drop_nulls().unique()}
    return text.replace_strict(kinds, default=None, return_dtype=pl.String)


def listed_names(cells: pl.Series) -> pl.Series:
    """A list, or names between semicolons or bars. A comma may be part of a name."""
    if not cells.dtype.is_nested():
        cells = cells.cast(pl.String).str.extract_all("[^;|]+")
    return cells.cast(pl.List(pl.String)).fill_null([])
