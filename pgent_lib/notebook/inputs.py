"""Read posts, places, labels and areas from files or from frames of any library, and find their city.

A frame is written as a file would be and given to the readers of files, so the two cannot disagree.
"""

import datetime as dt
import io
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

from pgent_lib.catalog.counts import H3
from pgent_lib.catalog.posts import POSTS
from pgent_lib.core.boxes import Edges, spelled
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import inside, prepare_posts
from pgent_lib.core.session import Session
from pgent_lib.counts.areas import Areas, read_areas
from pgent_lib.places import gazetteer
from pgent_lib.places.city_lookup import find_city, find_first_city, require_box
from pgent_lib.places.regions import usual_labels, zone_of_region
from pgent_lib.reading.files import find_gazetteers
from pgent_lib.reading.label_files import Labels, read_labels
from pgent_lib.reading.sources import Source
from pgent_lib.reading.text_files import TEXT_SCHEMA, read_texts
from pgent_lib.settings import Settings
from pgent_lib.staging.staged_posts import Loaded, load_posts

Input: TypeAlias = Any  # a file, folder or glob; a pandas, GeoPandas, Polars, Arrow or DuckDB frame; or a list of those
T = TypeVar("T")
_FRAME = "the frame"
_FILE_NAME = re.compile(r"[\w./\\:-]{1,200}\.\w+", re.ASCII)


def posts_in(inputs: Input, settings: Settings) -> pl.DataFrame:
    return _load([it if _is_path(it) else in_memory(it) for it in _listed(inputs)], settings).posts


def text_rows_in(inputs: Input, settings: Settings) -> pl.DataFrame:
    """The post_id, user_id, text and profile_location of each row of a frame or file, or of each string."""
    is_file = isinstance(inputs, Path) or (
        isinstance(inputs, list | tuple) and any(isinstance(it, Path) for it in inputs)
    )
    if not is_file and (texts := texts_in(inputs)) is not None:
        rows = pl.DataFrame({"post_id": np.arange(len(texts)) + 1, "text": texts}).cast({"post_id": pl.String})
        return rows.match_to_schema(TEXT_SCHEMA, missing_columns="insert")
    sources = [it if _is_path(it) else Source.of_bytes(_FRAME, as_export(in_memory(it))) for it in _listed(inputs)]
    batches = read_texts(sources, settings.reading, lambda note: warnings.warn(note, stacklevel=6))
    return pl.concat([TEXT_SCHEMA.to_frame(), *batches])


def posts_by_row(table: Input, settings: Settings) -> tuple[pl.DataFrame, pl.Series]:
    """The posts, and the `post_id` of each row of a frame, null if it gave none. Of a file, only the posts' ids."""
    if isinstance(table, Path):
        loaded = _load([table], settings)
        return loaded.posts, loaded.lines["post_id"]
    frame = in_memory(table)
    loaded, ids = _load([frame], settings), pl.repeat(None, len(frame), dtype=pl.String, eager=True)
    return loaded.posts, ids.alias("post_id").scatter(loaded.lines["line"] - 1, loaded.lines["post_id"])


def texts_in(it: Input) -> pl.Series | None:
    """One text, a sequence of texts or a frame of one column. None for anything else."""
    if isinstance(it, str):
        if _FILE_NAME.fullmatch(it) and Path(it).is_file():
            warnings.warn("A string is read as a text. For a file's posts, give a pathlib.Path.", stacklevel=3)
        it = [it]
    if columns := columns_of(it):
        return texts_in(in_memory(it)[columns[0]]) if len(columns) == 1 else None
    if not isinstance(it, Iterable) or isinstance(it, Mapping):
        return None
    if isinstance(it, pl.Series | pa.Array | pa.ChunkedArray):
        it = pl.Series(it).to_list()
    return pl.Series([_as_text(text) for text in it], dtype=pl.String)


def _as_text(it: object) -> str | None:
    if isinstance(it, str):
        return it.encode(errors="replace").decode()  # a text that was cut in an emoji holds half a surrogate pair
    if str(it) in ("None", "nan", "<NA>"):
        return None
    raise PgentError(f"Texts must be strings, and one is of type {type(it).__name__}. Give whole posts as a frame.")


def places_in(
    inputs: Input,
    box: Edges | None,
    name_column: str | None = None,
    settings: Settings | None = None,
    **options: str | None,
) -> pl.DataFrame:
    def read(file: Path) -> pl.DataFrame:
        return gazetteer.read_places(file, box, name_column, settings, **options)

    parts = [gazetteer.SCHEMA.to_frame()]
    for it in _listed(inputs):
        if _is_path(it):
            parts += map(read, find_gazetteers([it]))
        elif {*gazetteer.SCHEMA} <= {*columns_of(it)}:  # it has been read before
            parts.append(pl.DataFrame(it).select(gazetteer.SCHEMA.names()).cast(gazetteer.SCHEMA))
        else:
            parts.append(_through_file(it, read))
    return pl.concat(parts)


def labels_in(table: Input, column: str | None, posts: pl.DataFrame, settings: Settings) -> Labels:
    source = table if _is_path(table) else Source.of_bytes(_FRAME, as_export(in_memory(table)))
    labels = read_labels(source, column, settings.reading)
    unmatched = len(labels.rows.join(posts, labels.key, "anti"))
    if unmatched or labels.rejected:
        warnings.warn(f"Labels: {labels.about(unmatched)}.", stacklevel=3)
    return labels


def are_hexagons(by: Input) -> bool:
    return isinstance(by, str) and by.lower().startswith(H3)


def polygons_in(by: Input, name_column: str | None) -> Areas:
    if _is_path(by):
        return read_areas(by, name_column=name_column)
    if {"area", "shape"} <= {*columns_of(by)}:  # as a home stores them
        by, name_column = pl.DataFrame(by).select("area", geometry="shape"), "area"
    return _through_file(by, lambda file: read_areas(file, name_column=name_column))


def _load(inputs: list[Input], settings: Settings) -> Loaded:
    loaded = load_posts([it if _is_path(it) else Source.of_bytes(_FRAME, as_export(it)) for it in inputs], settings)
    for note in loaded.notes:
        warnings.warn(note, stacklevel=4)
    for (file, reason), rows in loaded.rejected.group_by("file", "reason", maintain_order=True):
        warnings.warn(
            f"Rows of {file} rejected: {len(rows):,}, first at line {rows['line'][0]}: {reason}.", stacklevel=4
        )
    return loaded


def _listed(inputs: Input) -> Sequence[Input]:
    return () if inputs is None else inputs if isinstance(inputs, list | tuple) else [inputs]


def _is_path(it: Input) -> bool:
    return isinstance(it, str | Path)


def _through_file(frame: Input, read: Callable[[Path], T]) -> T:
    """Read a frame through a temporary file, which GIS readers need. Never for posts, which are private."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, f"{_FRAME}.parquet")
        file.write_bytes(as_parquet(in_memory(frame)))
        try:
            return read(file)
        except PgentError as refusal:
            raise PgentError(str(refusal).replace(str(file), _FRAME)) from None


def columns_of(it: Any) -> list[str]:
    """A frame's column names. Empty for anything else."""
    if isinstance(it, pl.LazyFrame):
        return it.collect_schema().names()
    if isinstance(it, pa.Table | pa.RecordBatch | pa.RecordBatchReader):
        return it.schema.names
    return list(getattr(it, "columns", ()))


def in_memory(it: Any) -> Any:
    """Convert a frame to Polars. A pandas frame stays one, since it may hold what Arrow cannot."""
    if (pandas := sys.modules.get("pandas")) and isinstance(it, pandas.DataFrame):
        it = it.reset_index([name for name in it.index.names if name is not None and name not in it.columns])
        return it.loc[:, ~it.columns.duplicated()]
    if isinstance(it, pl.LazyFrame):
        return it.collect()
    if hasattr(it, "__arrow_c_stream__"):
        return pl.DataFrame(it)
    raise PgentError(
        f"A {type(it).__name__} is neither a path nor a frame. Give a file's path, or a pandas, GeoPandas, Polars, "
        "Arrow or DuckDB table."
    )


def as_export(frame: Any) -> bytes:
    """A frame's bytes: JSON lines if it has nested objects, as a collector's export does, else Parquet."""
    if isinstance(frame, pl.DataFrame):
        is_json = pl.Struct in frame.dtypes and pl.Binary not in frame.dtypes
        return frame.drop(pl.selectors.object()).write_ndjson().encode() if is_json else as_parquet(frame)
    firsts = (frame[name].dropna().head(1) for name in frame if frame[name].dtype == object)
    if hasattr(frame, "crs") or not any(isinstance(value, dict) for first in firsts for value in first):
        return as_parquet(frame)
    exact = {"date_format": "iso", "date_unit": "us", "double_precision": 15, "default_handler": str}
    return frame.to_json(orient="records", lines=True, **exact).encode()


def as_parquet(frame: Any) -> bytes:
    """A frame's bytes as Parquet, with any projection. A column of mixed values becomes text, as in a CSV file."""
    stream = io.BytesIO()
    if isinstance(frame, pl.DataFrame):
        frame.drop(pl.selectors.object()).write_parquet(stream, compression="uncompressed", statistics=False)
    else:
        from pandas.api.types import infer_dtype

        mixed = [name for name in frame if frame[name].dtype == object and infer_dtype(frame[name]).startswith("mixed")]
        frame = frame.astype(dict.fromkeys(mixed, "string")).rename(columns=str)
        frame.to_parquet(stream, index=False, compression=None)
    return stream.getvalue()


class Study(NamedTuple):
    posts: pl.DataFrame
    places: pl.DataFrame  # inside the city
    settings: Settings  # with the city's box and zone, or else the region and its zone

    @property
    def slots(self) -> list[dt.datetime]:
        return self.posts["slot"].unique().sort().to_list()


def study_of(posts: Input, places: Input, settings: Settings | None, of: str | None = "written") -> Study:
    """Read the posts and the gazetteer, and find the city. Refuse inputs with which nothing could be placed.

    Counts `of` anything but where posts were written, or of whatever suits, can be of a region instead.
    """
    if posts is None and places is None:
        raise PgentError("Give posts with geotags, a gazetteer as `places=`, or both.")
    settings = Settings.model_validate(settings or {})
    read = POSTS.schema().to_frame() if posts is None else posts_in(posts, settings)
    with duckdb.connect() as connection:
        session = Session(connection)
        connection.register("posts", read.drop("text").to_arrow())
        connection.register("places", places_in(None, None).to_arrow())
        if of != "written" and (settings.is_regional or (places is None and _tell_no_city(session, settings))):
            return _study_of_region(read, places_in(places, None, settings=settings), settings)
        needs_evidence = of in ("written", None)
        # If the posts tell the city, a country's gazetteer is clipped as it is read. A name may need its help.
        city = settings.city if settings.city.name else find_city(session, "posts", settings.city)
        gazetteer = places_in(places, city.bbox, settings=settings)
        if needs_evidence and gazetteer.is_empty() and not (read["lat"].count() or read["venue_lat"].count()):
            raise PgentError(
                "None of the posts has a geotag, and there is no gazetteer, so nothing tells where any place is. "
                "Give a file or a table of the city's place names as `places=`."
            )
        connection.register("places", gazetteer.select("lat", "lon").to_arrow())
        city = find_city(session, "posts", city)
        box = require_box(session, city)
    prepared, gazetteer = prepare_posts(read, city.zone), gazetteer.filter(inside(box))
    if needs_evidence and gazetteer.is_empty() and not prepared.select(inside(box).any()).item():
        raise PgentError(
            f"No geotag lies inside the city's box, {spelled(box)}, and no place of a gazetteer does. Correct the "
            "setting city.name or city.bbox, and check that latitude and longitude are not swapped."
        )
    return Study(prepared, gazetteer, settings.model_copy(update={"city": city}))


def _tell_no_city(session: Session, settings: Settings) -> bool:
    return not (settings.city.name or find_first_city(session, "posts", settings.city, awaits_gazetteer=False).bbox)


def _study_of_region(posts: pl.DataFrame, places: pl.DataFrame, settings: Settings) -> Study:
    from pgent_lib.geoparsing.region import find_region  # loads Numba

    stated = settings.mentions
    region = usual_labels(stated.region or find_region(posts.remove("is_repost"), stated.weights_file))
    if not stated.region:
        warnings.warn(f"The posts are about {'; '.join(region)}. If not, give `region=`.", stacklevel=4)
    city = settings.city.model_copy(update={"timezone": settings.city.timezone or zone_of_region(region)})
    settings = settings.model_copy(update={"city": city, "mentions": stated.model_copy(update={"region": region})})
    return Study(prepare_posts(posts, city.zone), places, settings)
