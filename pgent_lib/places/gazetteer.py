"""Any gazetteer file as rows of `places`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from pgent_lib.catalog.places import PLACES
from pgent_lib.core.boxes import Edges, holds
from pgent_lib.places.sources.table import read_table
from pgent_lib.reading.rejection import read_sources
from pgent_lib.reading.settings import ReadingSettings

SCHEMA = PLACES.schema(without=("file",))


def place_batches(
    path: Path, settings: ReadingSettings, box: Edges | None = None, name_column: str | None = None
) -> Iterator[pl.DataFrame]:
    for rows in read_sources(path, "places", settings, partial(read_table, name_column=name_column)):
        rows = _tidy(rows, path).drop_nulls("name")
        yield rows.filter(holds(box, pl.col("lat"), pl.col("lon"))) if box else rows


def read_places(path: str | Path, box: Edges | None = None) -> pl.DataFrame:
    """The named places of a gazetteer file, or those in a box."""
    return pl.concat(place_batches(Path(path), ReadingSettings(), box)).drop_nulls("name")


def _tidy(rows: pl.DataFrame, path: Path) -> pl.DataFrame:
    rows = rows.with_columns(pl.lit(None).alias(name) for name in SCHEMA if name not in rows).cast(SCHEMA)
    others = pl.col("other_names").list.eval(pl.element().str.strip_chars().replace("", None).drop_nulls())
    others = others.list.set_difference(pl.concat_list("name"))
    return rows.with_columns(
        other_names=pl.when(others.list.len() > 0).then(others.list.sort()),
        major=pl.col("major").fill_null(False),
        source=pl.col("source").fill_null(path.name),
    ).select(SCHEMA.names())
