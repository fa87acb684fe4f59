"""Any gazetteer file as rows of `places` and `scenery`."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import polars as pl

from pgent_lib.catalog.places import PLACES
from pgent_lib.core.boxes import Edges, holds, spelled
from pgent_lib.core.errors import PgentError
from pgent_lib.places.city import name_of
from pgent_lib.places.sources.formats import read_rows
from pgent_lib.reading.settings import ReadingSettings

SCHEMA = PLACES.schema(without=("file",))
_LAT, _LON = pl.col("lat"), pl.col("lon")


class Batch(NamedTuple):
    places: pl.DataFrame
    scenery: pl.DataFrame
    unreadable: int  # rows with no position that could be read


def read_places(path: str | Path, box: Edges | None = None, name_column: str | None = None) -> pl.DataFrame:
    """The named places of a gazetteer file, or those that reach into a box."""
    return pl.concat(batch.places for batch in place_batches(Path(path), ReadingSettings(), box, name_column))


def place_batches(path: Path, settings: ReadingSettings, box: Edges | None, name_column: str | None) -> Iterator[Batch]:
    """Clipped as it is read. A file that gives no place is refused at its end."""
    places = 0
    for rows in filter(len, read_rows(path, settings, box, name_column)):
        batch = _split(_tidy(rows, path), box)
        places += len(batch.places)
        yield batch
    if not places:
        raise NoPlacesError(f"{path} adds no places: {_why_none(path, settings, box, name_column)}")


class NoPlacesError(PgentError):
    """The file could be read, but has no names in the city."""


def _tidy(rows: pl.DataFrame, path: Path) -> pl.DataFrame:
    def spaced(name: pl.Expr) -> pl.Expr:
        return name.str.normalize("NFC").str.replace_all(r"[\s\p{Cc}]+", " ").str.strip_chars().replace("", None)

    rows = rows.with_columns(pl.lit(None).alias(name) for name in SCHEMA if name not in rows).cast(SCHEMA)
    others = pl.col("other_names").list.eval(spaced(pl.element()).drop_nulls())
    return (
        rows.with_columns(spaced(pl.col("name")), is_scenery=pl.col("name").is_null() & pl.col("shape").is_not_null())
        .with_columns(other_names=others.list.set_difference(pl.concat_list("name")).list.sort())
        .with_columns(
            other_names=pl.when(pl.col("other_names").list.len() > 0).then("other_names"),
            major=pl.col("major").fill_null(False),
            source=pl.col("source").fill_null(path.name),
        )
    )


def _split(rows: pl.DataFrame, box: Edges | None) -> Batch:
    """Lines and outlines come clipped already, since they count wherever they reach."""
    located = rows.filter(_LAT.is_between(-90, 90), _LON.is_between(-180, 180))
    kept = located.filter(pl.col("shape").is_not_null() | holds(box, _LAT, _LON)) if box else located
    places, scenery = (
        kept.filter(part).select(SCHEMA.names()) for part in (pl.col("name").is_not_null(), "is_scenery")
    )
    return Batch(places, scenery, len(rows) - len(located))


def _why_none(path: Path, settings: ReadingSettings, box: Edges | None, name_column: str | None) -> str:
    with closing(read_rows(path, settings, None, name_column)) as frames:
        named = (_split(_tidy(rows, path), None).places for rows in (frames if box else ()))
        sample = next(filter(len, named), None)
    if sample is None or box is None:
        return (
            "it has no names with a position. A gazetteer needs a name for each point, line or outline. "
            "If a column holds them, say which: `pgent places add FILE --name-column NAME`."
        )
    if 2 * len(sample.filter(holds(box, _LON, _LAT))) > len(sample):
        return "latitude and longitude look swapped. Exchange the two columns' names."
    lat, lon = sample.sort("lat", "lon").select("lat", "lon").row(len(sample) // 2)
    there, here = name_of((lon, lat, lon, lat)), name_of(box)
    return (
        f"none of its names lies in the city ({f'{here}, ' if here else ''}box {spelled(box)}). "
        f"They lie {f'near {there}' if there else f'around latitude {lat:.1f}, longitude {lon:.1f}'}. "
        "Check the file, or correct the city with --city NAME or --bbox W,S,E,N."
    )
