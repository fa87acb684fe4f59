"""Sets of named polygons: reading them from a file, making them from H3 cells, and locating points in them."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import h3
import numpy as np
import polars as pl
import shapely
from scipy import sparse

from pgent_lib.catalog.counts import H3, WORLD
from pgent_lib.core.boxes import Edges, halves, middle, spelled, unwrapped, wrapped
from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import METRES_PER_DEGREE
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.places.place_tables import guess_name_column

MAX_AREAS = 20_000
MANY_AREAS = 2_000  # more than a city has, so the file is a country's
UNIT_REACH_DEGREES = 0.25  # a point this near to a town, or to a simplified outline, counts for it
_NAMESAKE_DEGREES = 0.3  # polygons of one name that are nearer, as in one city, are parts of one area
_RASTER = 1024  # cells along a side
_SLIVER, _ENCLOSED = 0.05, 0.95  # of the smaller of two areas that overlap
_GROUPED_DIGITS, _EITHER_WAY = r"^\d{1,3}([,' \u00a0\u202f]\d{3})+$", r"^[1-9]\d{0,2}\.\d{3}$"


@dataclass(frozen=True, eq=False)
class Areas:
    """Names are distinct, and shapes are valid and in degrees. Across the antimeridian, longitudes run past 180.

    A unit of the built-in gazetteer that has no outline has a point for its shape.
    """

    name: str
    names: list[str]
    shapes: np.ndarray
    numbers: dict[str, np.ndarray] = field(default_factory=dict)  # their file's columns of numbers, NaN where empty
    shapeless: int = 0  # rows of their file that had no outline
    clipped_to: Edges | None = None  # the box, if those of their file that miss it were left out
    are_cells: bool = False  # of a grid, so none overlaps another
    place_ids: list[str] | None = None  # of the built-in gazetteer's units
    floor: int | None = None  # the population below which the gazetteer's towns were left out

    @classmethod
    def from_frame(cls, name: str, outlines: pl.DataFrame) -> Self:
        outlines = outlines.sort("area")
        stored = [json.loads(text) for text in outlines.get_column("numbers", default=pl.Series()).drop_nulls()]
        numbers = {column: np.array([row[column] for row in stored], float) for column in next(iter(stored), ())}
        ids = outlines.get_column("place_id", default=pl.Series()).drop_nulls().to_list() or None
        shapes = shapely.from_wkb(outlines["shape"].to_numpy())
        return cls(name, outlines["area"].to_list(), shapes, numbers, place_ids=ids)

    def to_frame(self) -> pl.DataFrame:
        numbers = pl.DataFrame(self.numbers, nan_to_null=True)
        return pl.DataFrame({"area": self.names, "shape": shapely.to_wkb(self.shapes).tolist()}).with_columns(
            numbers=numbers.to_struct().struct.json_encode() if self.numbers else pl.lit(None, pl.String),
            place_id=pl.Series(self.place_ids or [None] * len(self), dtype=pl.String),
        )

    def __len__(self) -> int:
        return len(self.names)

    @property
    def unit(self) -> str | None:
        """`country`, `region` or `town`, for the built-in gazetteer's units."""
        return self.name.removeprefix(WORLD) if self.place_ids else None

    def digest(self) -> str:
        """The same for the same outlines, to a metre, whatever they are called and however the file lists them."""
        marks = np.hstack([shapely.bounds(self.shapes), shapely.get_coordinates(shapely.centroid(self.shapes))])
        return fingerprint_of(sorted(marks.round(5).tolist()))

    @property
    def box(self) -> Edges:
        west, south, east, north = shapely.total_bounds(self.shapes).tolist()
        return wrapped(west), south, wrapped(east), north

    def denominators(self, column: str) -> np.ndarray:
        """Each area's number in a column of its file, for a rate. NaN where that is missing or not positive."""
        matching = [name for name in self.numbers if name.casefold() == column.casefold()]
        if not matching:
            raise PgentError(
                f"The areas of {self.name} have no column {column!r} of plain numbers. Give --per one of these, or "
                f"--by a file that has it: {', '.join(self.numbers) or 'they have none'}."
            )
        numbers = self.numbers[column if column in matching else matching[0]]
        return np.where(numbers > 0, numbers, np.nan)

    @cached_property
    def overlaps(self) -> sparse.coo_array:
        """By larger and smaller area, the share of the smaller that lies in the larger. Slivers are left out."""
        shapes = self.shapes[:0] if self.are_cells or self.place_ids else self.shapes
        sizes, rank = shapely.area(shapes), np.argsort(np.argsort(-shapely.area(shapes), kind="stable"))
        larger, smaller = shapely.STRtree(shapes).query(shapes, "intersects")
        larger, smaller = (side[rank[larger] < rank[smaller]] for side in (larger, smaller))
        shared = shapely.area(shapely.intersection(shapes[larger], shapes[smaller])) / sizes[smaller]
        real = shared > _SLIVER
        return sparse.coo_array((shared[real], (larger[real], smaller[real])), (len(self), len(self)))

    def with_enclosed(self, counts: np.ndarray) -> np.ndarray:
        """Counts by row and area, each plus those of the areas inside it. NaN for an area that encloses none."""
        encloses = (self.overlaps > _ENCLOSED).astype(float)
        return np.where(encloses.sum(axis=1) > 0, counts + counts @ encloses.T, np.nan)

    def about_overlaps(self) -> str | None:
        """What the user must know if some areas overlap."""
        if not len(larger := np.unique(self.overlaps.row)):
            return None
        named = ", ".join(self.names[area] for area in larger[:3]) + f" and {len(larger) - 3:,} more" * (
            len(larger) > 3
        )
        return (
            f"These areas overlap smaller ones, which take the authors: {named}. The column with_enclosed adds those "
            "of the areas that each encloses."
        )

    def about_floor(self) -> str | None:
        left_out = "cells without a town of" if self.are_cells else "towns of under"
        return f"There are too many, so {left_out} {self.floor:,} people are left out." if self.floor else None

    def touching(self, box: Edges) -> np.ndarray:
        west, south, east, north = unwrapped(box)
        shift = wrapped(west, self.middle_lon) - west
        return shapely.intersects(shapely.box(west + shift, south, east + shift, north), self.shapes)

    def locate(self, lat: Any, lon: Any) -> np.ndarray:
        """The number of the smallest area that holds each point, or `len(self)` for none.

        A point that none of the built-in gazetteer's units holds goes to the nearest, if that is within reach.
        """
        lat, lon = np.asarray(lat, float), wrapped(np.asarray(lon, float), self.middle_lon)
        found = self._holding(lat, lon) if shapely.area(self.shapes).any() else np.full(len(lat), len(self))
        if self.unit and len(rest := np.flatnonzero(found == len(self))):
            spots, spot = np.unique((lon[rest] + 1j * lat[rest]).round(3), return_inverse=True)
            nearest, points = np.full(len(spots), len(self)), shapely.points(spots.real, spots.imag)
            near, area = shapely.STRtree(self.shapes).query_nearest(points, UNIT_REACH_DEGREES, all_matches=False)
            nearest[near] = area
            found[rest] = nearest[spot]
        return found

    def _holding(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """It is exact. The points of a raster cell that no outline comes near share one test."""
        bounds = shapely.total_bounds(self.shapes)
        cell = _raster_cell(lat, lon, bounds)
        step = min(bounds[2:] - bounds[:2]) / _RASTER
        x, y = shapely.get_coordinates(shapely.segmentize(self.shapes, step)).T
        side = _RASTER + 5
        crossed = np.zeros(side * side, bool)
        crossed[np.add.outer(_raster_cell(y, x, bounds), np.add.outer([-side, 0, side], [-1, 0, 1]).ravel())] = True

        points = np.arange(len(cell))
        delegates = np.zeros(side * side, np.int64)
        delegates[cell] = points
        delegate = np.where(crossed[cell], points, delegates[cell])
        tested = np.flatnonzero(delegate == points)
        found = np.zeros(len(cell), np.int32)
        found[tested] = self._test(lat[tested], lon[tested])
        return found[delegate]

    def _test(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        found, by_lon, bounds = np.full(len(lat), len(self)), np.argsort(lon), shapely.bounds(self.shapes)
        lats, lons = lat[by_lon], lon[by_lon]
        shapely.prepare(self.shapes)
        for area in np.argsort(-shapely.area(self.shapes), kind="stable"):
            west, south, east, north = bounds[area]
            first, stop = np.searchsorted(lons, west), np.searchsorted(lons, east, "right")
            near = first + np.flatnonzero((lats[first:stop] >= south) & (lats[first:stop] <= north))
            found[by_lon[near[shapely.intersects_xy(self.shapes[area], lons[near], lats[near])]]] = area
        return found

    @property
    def middle_lon(self) -> float:
        return float(shapely.total_bounds(self.shapes)[::2].mean())


def _raster_cell(lat: np.ndarray, lon: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The raster has a margin of two cells, and the outer one takes every point beyond."""
    west, south, east, north = bounds
    row, column = (
        (share * _RASTER + 2).clip(0, _RASTER + 4).astype(np.int32)
        for share in ((lat - south) / (north - south), (lon - west) / (east - west))
    )
    return row * (_RASTER + 5) + column


def read_areas(path: str | Path, *, name_column: str | None = None, layer: str | None = None) -> Areas:
    """The polygons of a GIS file, named after it. Those that share a name become one area, but for namesakes."""
    from pgent_lib.places.gis import read_layers  # loads GDAL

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
    shapes = shapely.make_valid(in_one_piece(shapes), method="structure", keep_collapsed=False)
    parts, rows = shapely.get_parts(shapes, return_index=True)
    real = shapely.area(parts) > 0
    if not real.any():
        raise PgentError(f"No polygon of {name} encloses any ground. Check the file in a GIS.")
    kept, of_part = np.unique(rows[real], return_inverse=True)
    names = _names(attributes[kept], name_column, shapes[kept]).gather(of_part)
    named = pl.DataFrame({"area": names, "part": np.flatnonzero(real), "row": rows[real]})
    groups = named.group_by("area").agg("part", pl.col("row").unique()).sort("area")
    merged = [parts[own[0]] if len(own) == 1 else shapely.union_all(parts[own]) for own in groups["part"].to_list()]
    numbers = {column.name: _as_numbers(column, groups["row"]) for column in attributes}
    numbers = {column: values for column, values in numbers.items() if not np.isnan(values).all()}
    return Areas(name, groups["area"].to_list(), np.array(merged), numbers)


def _as_numbers(column: pl.Series, rows: pl.Series) -> np.ndarray:
    """The number of each area's rows: their sum, unless they all repeat one. NaN if the column holds anything else."""
    if column.dtype == pl.String and not column.str.contains(_EITHER_WAY).any():
        text = column.str.strip_chars()
        text = text.zip_with(~text.str.contains(_GROUPED_DIGITS), text.str.replace_all(r"\D", ""))
        column = text.cast(pl.Float64, strict=False)
    if not column.dtype.is_numeric():
        return np.full(len(rows), np.nan)
    values = column.cast(pl.Float64).to_numpy()
    return np.array([own[0] if (own == own[0]).all() else own.sum() for own in map(values.take, rows.to_list())])


def h3_level(resolution: str | int) -> int:
    if str(resolution) not in map(str, range(16)):
        raise PgentError("H3 resolutions run from 0 to 15. The cells of h3:8 are about 1 km wide.")
    return int(resolution)


def hexagons(resolution: str | int, box: Edges) -> Areas:
    """The H3 cells that overlap the box, named by their index."""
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
    rings = (np.array(h3.cell_to_boundary(cell)).T for cell in cells)
    outlines = [shapely.Polygon(np.column_stack([wrapped(lon, lon[0]), lat])) for lat, lon in rings]
    return Areas(name, cells, in_one_piece(np.array(outlines)), are_cells=True)


def h3_level_of(areas: Areas) -> int | None:
    """The resolution, if `hexagons` made these areas."""
    if areas.numbers or not all(map(h3.is_valid_cell, areas.names)):
        return None
    is_same = shapely.equals_exact(areas.shapes, cells_as_areas(areas.name, areas.names).shapes, 1e-9).all()
    return h3.get_resolution(areas.names[0]) if is_same else None


def expected_hexagons(resolution: int, box: Edges) -> float:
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
    if (len(areas) > MANY_AREAS or areas.clipped_to) and not (areas.unit or reach.all()):
        numbers = {column: values[reach] for column, values in areas.numbers.items()}
        names = pl.Series(areas.names).filter(reach).to_list()
        areas = replace(areas, names=names, shapes=areas.shapes[reach], numbers=numbers, clipped_to=box)
    return within_limit(areas)


def within_limit(areas: Areas) -> Areas:
    if len(areas) > MAX_AREAS:
        raise PgentError(f"{areas.name} has {len(areas):,} areas, and the limit is {MAX_AREAS:,}. Use larger ones.")
    return areas


def in_one_piece(shapes: np.ndarray) -> np.ndarray:
    """Shapes on both sides of the antimeridian get longitudes that run on past 180."""
    if np.abs(shapely.get_coordinates(shapes)[:, 0]).min() < 90 or np.ptp(shapely.total_bounds(shapes)[::2]) < 180:
        return shapes
    return shapely.transform(shapes, lambda lon, lat: (wrapped(lon, 180), lat), interleaved=False)


def _names(attributes: pl.DataFrame, chosen: str | None, shapes: np.ndarray) -> pl.Series:
    """A polygon without a name gets its place in the file."""
    columns = {column.name: text for column in attributes if (text := _as_text(column)) is not None}
    if chosen is None and columns:
        if not (chosen := guess_name_column(columns, of_areas=True)):
            raise _choices("It is not clear which column names the areas", columns)
    elif chosen is not None and chosen not in columns:
        raise _choices(f"The areas have no names in a column {chosen!r}", columns)
    numbered = pl.format("area {}", pl.int_range(1, attributes.height + 1))
    names = pl.select(pl.coalesce(columns[chosen] if chosen else None, numbered)).to_series()
    return _told_apart(names, [*columns.values()]) if _has_namesakes(names, shapes) else names


def _has_namesakes(names: pl.Series, shapes: np.ndarray) -> bool:
    """Whether a repeated name mostly means another place far off, as among counties, and no part or class."""
    rows = pl.DataFrame({"name": names, "size": shapely.area(shapes)}).with_row_index("row")
    repeated = rows.filter(names.is_duplicated()).group_by("name").agg(pl.col("row").top_k_by("size", 2))["row"]
    if repeated.is_empty() or 3 * names.n_unique() < len(names):
        return False
    one, other = shapes[np.array(repeated.to_list()).T]
    reach = np.maximum(3 * np.sqrt(np.maximum(shapely.area(one), shapely.area(other))), _NAMESAKE_DEGREES)
    return bool(np.mean(shapely.distance(one, other) > reach) > 0.5)


def _told_apart(names: pl.Series, columns: list[pl.Series]) -> pl.Series:
    """Add to each repeated name the coarsest column that tells nearly all apart, as in `Jefferson, Texas`."""
    is_repeated = names.is_duplicated()

    def qualified(column: pl.Series) -> pl.Series:
        is_code = column.str.contains(r"^\d+$").all()  # which alone would read as a count
        return (names + ", " + f"{column.name} " * is_code + column).fill_null(names).zip_with(is_repeated, names)

    telling = [own for own in columns if qualified(own).filter(is_repeated).n_unique() >= 0.9 * sum(is_repeated)]
    places = pl.int_range(1, len(names) + 1, eager=True).cast(pl.String).alias("area")
    # Of a state's code, abbreviation and name, the name has the most small letters.
    return qualified(min([*telling, places], key=lambda own: (own.n_unique(), -own.str.count_matches(r"\p{Ll}").sum())))


def _as_text(column: pl.Series) -> pl.Series | None:
    if column.dtype.is_float() and (column == column.round()).all():
        column = column.cast(pl.Int64, strict=False)  # codes, as a Shapefile stores them
    if not (column.dtype.is_integer() or column.dtype in (pl.String, pl.Categorical)):
        return None
    text = column.cast(pl.String).str.strip_chars().replace("", None)
    return text if text.count() else None


def _choices(problem: str, columns: dict[str, pl.Series]) -> PgentError:
    listed = (
        f"{name} ({text.n_unique():,} values, as {text.drop_nulls()[0][:30]!r})" for name, text in columns.items()
    )
    return PgentError(f"{problem}. Choose one with --name-column: {'; '.join(listed) or 'the file has none'}.")
