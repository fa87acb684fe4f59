"""Making a set of areas: from a file of polygons, or from H3 cells."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from pgent_lib.catalog.counts import H3
from pgent_lib.core.boxes import Edges, halves, middle, spelled, unwrapped, wrapped
from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import METRES_PER_DEGREE
from pgent_lib.counts.areas import Areas

MAX_AREAS = 20_000
MANY_AREAS = 2_000  # more than a city has, so the file is a country's
_NAME_LIKE = re.compile(r"name|(^|_)(nom|nombre|nome|naam|nazwa|namn|navn|nimi|nama|label)|名|назв|اسم", re.IGNORECASE)
_DISTINCT = 0.8  # a column of names tells at least this many areas apart, for each that the best column does


def read_areas(path: str | Path, *, name_column: str | None = None, layer: str | None = None) -> Areas:
    """The polygons of a GIS file, named after it. Those that share a name become one area."""
    from pgent_lib.places.vector import read_layers  # loads GDAL

    layers = {found.name: found for found in read_layers(path) if (shapely.get_dimensions(found.shapes) == 2).any()}
    if not layers:
        raise PgentError(f"{path} holds only points or lines. Areas must be polygons.")
    if layer not in layers and (layer or len(layers) > 1):
        raise PgentError(f"Choose the layer of {path} that holds the areas, with --layer: {', '.join(layers)}.")
    chosen = layers[layer or next(iter(layers))]
    areas = named_areas(layer or Path(path).stem, chosen.attributes, chosen.shapes, name_column)
    return replace(areas, shapeless=chosen.shapeless + int((shapely.get_dimensions(chosen.shapes) < 2).sum()))


def named_areas(name: str, attributes: pl.DataFrame, shapes: np.ndarray, name_column: str | None = None) -> Areas:
    """Areas from shapes in degrees and a row of attributes for each. Rings are repaired."""
    shapes = shapely.make_valid(_in_one_piece(shapes), method="structure", keep_collapsed=False)
    parts, rows = shapely.get_parts(shapes, return_index=True)
    real = shapely.area(parts) > 0
    if not real.any():
        raise PgentError(f"No polygon of {name} encloses any ground. Check the file in a GIS.")
    names = _names(attributes[np.unique(rows[real])], name_column).gather(np.unique(rows[real], return_inverse=True)[1])
    groups = pl.DataFrame({"area": names, "part": np.flatnonzero(real)}).group_by("area").agg("part").sort("area")
    merged = [parts[own[0]] if len(own) == 1 else shapely.union_all(parts[own]) for own in groups["part"].to_list()]
    return Areas(name, groups["area"].to_list(), np.array(merged))


def h3_level(resolution: str | int) -> int:
    if str(resolution) not in map(str, range(16)):
        raise PgentError("H3 resolutions run from 0 to 15. The cells of h3:8 are about 1 km wide.")
    return int(resolution)


def hexagons(resolution: str | int, box: Edges) -> Areas:
    """The H3 cells that overlap the box, named by their index."""
    import h3

    level, parts = h3_level(resolution), [shapely.box(*half) for half in halves(box)]
    if (expected := expected_hexagons(level, box)) > MAX_AREAS:
        raise PgentError(
            f"The city holds about {expected:,.0f} cells of h3:{level}, and the limit is {MAX_AREAS:,}. "
            "Each lower resolution has a seventh as many."
        )
    cells = sorted(
        {cell for part in parts for cell in h3.h3shape_to_cells_experimental(h3.geo_to_h3shape(part), level, "overlap")}
    )
    return cells_as_areas(f"{H3}{level}", cells)


def cells_as_areas(name: str, cells: list[str]) -> Areas:
    import h3

    outlines = [shapely.Polygon(np.flip(h3.cell_to_boundary(cell), axis=1)) for cell in cells]
    return Areas(name, cells, _in_one_piece(np.array(outlines)))


def expected_hexagons(resolution: int, box: Edges) -> float:
    import h3

    west, south, east, north = unwrapped(box)
    square_m = (east - west) * (north - south) * METRES_PER_DEGREE**2 * np.cos(np.radians(middle(box)[0]))
    return square_m / h3.average_hexagon_area(resolution, "m^2")


def for_city(areas: Areas, box: Edges) -> Areas:
    """The same areas if they suit the city. Of a whole country's, those that reach it."""
    reach = areas.touching(box)
    if not reach.any():
        extent = tuple(np.round(areas.box, 2))
        raise PgentError(
            f"The areas of {areas.name} miss the city: they span {spelled(extent)} (W,S,E,N), and the city's box is "
            f"{spelled(box)}. Check that the file is of this city, and that its projection and order of axes are right."
        )
    if len(areas) > MANY_AREAS:
        areas = Areas(areas.name, pl.Series(areas.names).filter(reach).to_list(), areas.shapes[reach])
    if len(areas) > MAX_AREAS:
        raise PgentError(f"{areas.name} has {len(areas):,} areas, and the limit is {MAX_AREAS:,}. Use larger ones.")
    return areas


def _in_one_piece(shapes: np.ndarray) -> np.ndarray:
    """Shapes on both sides of the antimeridian get longitudes that run on past 180."""
    if np.abs(shapely.get_coordinates(shapes)[:, 0]).min() < 90 or np.ptp(shapely.total_bounds(shapes)[::2]) < 180:
        return shapes
    return shapely.transform(shapes, lambda lon, lat: (wrapped(lon, 180), lat), interleaved=False)


def _names(attributes: pl.DataFrame, chosen: str | None) -> pl.Series:
    """A polygon without a name gets its place in the file."""
    columns = {column.name: text for column in attributes if (text := _as_text(column)) is not None}
    if chosen is None and columns:
        chosen = _name_column(columns)
    elif chosen is not None and chosen not in columns:
        raise _choices(f"The areas have no names in a column {chosen!r}", columns)
    numbered = pl.format("area {}", pl.int_range(1, attributes.height + 1))
    return pl.select(pl.coalesce(columns[chosen] if chosen else None, numbered)).to_series()


def _as_text(column: pl.Series) -> pl.Series | None:
    if column.dtype.is_float() and (column == column.round()).all():
        column = column.cast(pl.Int64, strict=False)  # codes, as a Shapefile stores them
    if not (column.dtype.is_integer() or column.dtype in (pl.String, pl.Categorical)):
        return None
    text = column.cast(pl.String).str.strip_chars().replace("", None)
    return text if text.count() else None


def _name_column(columns: dict[str, pl.Series]) -> str:
    """Of the columns that tell the areas apart: the one called so, else the one with words, else the only one."""
    usable = {name: text for name, text in columns.items() if not text.str.contains("://").any()}
    words = [name for name, text in usable.items() if text.str.contains(r"\pL{3}|\p{Han}").mean() > 0.5]  # type: ignore[operator]
    plain = [name for name in usable if name.lower() == "name"]
    most = max((text.drop_nulls().n_unique() for text in usable.values()), default=0)
    distinct = [name for name, text in usable.items() if text.drop_nulls().n_unique() >= _DISTINCT * most]
    called = [name for name in distinct if _NAME_LIKE.search(name)]
    for choices in (plain, called, [name for name in distinct if name in words], distinct):
        if len(choices) == 1:
            return choices[0]
    raise _choices("It is not clear which column names the areas", columns)


def _choices(problem: str, columns: dict[str, pl.Series]) -> PgentError:
    listed = (
        f"{name} ({text.n_unique():,} values, as {text.drop_nulls()[0][:30]!r})" for name, text in columns.items()
    )
    return PgentError(f"{problem}. Choose one with --name-column: {'; '.join(listed) or 'the file has none'}.")
