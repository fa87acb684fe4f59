"""Parse place tags: a venue, a district, a town or a region, with its name and its box."""

import polars as pl

from pgent_lib.catalog.posts import TAG_BOX
from pgent_lib.core.geometry import METRES_PER_DEGREE
from pgent_lib.reading.marks import HOW_TO_UNMARK
from pgent_lib.reading.sources import Source
from pgent_lib.reading.values import NUMBER, all_null, as_text, is_true, nulls, object_field, on_distinct, parse_degrees

_KINDS = {
    "venue": "venue poi",
    "district": "district neighborhood neighbourhood",
    "town": "town city",
    "region": "region admin country",
}
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words.split()}
_WIDEST_M = {"venue": 500, "district": 6_000, "town": 150_000}  # tells the kind where the file does not
_FIELDS = ("place", "tag_kind", "tag_name", "tag_box", "rtweet", "tag_west", "tag_lat", "venue_lat")
_LESSER_FIELDS = (*TAG_BOX[1:], "tag_lon", "venue_lon", "error_m")
_NOT_A_TAG = "profile|user|text"
_NOT_EXACT = f"place|cent(?:r|er)|box|polygon|approx|coarse|{'|'.join(_KIND_OF).replace('venue|poi|', '')}|{_NOT_A_TAG}"
_LARGEST_ERROR_M = 500
_FLICKR_STREET_LEVEL = 14
_SAME_DEGREES = 2e-6


def with_tags(points: pl.DataFrame, cells: pl.DataFrame, source: Source) -> pl.DataFrame:
    """Add the `tag_` and `venue_` columns of posts, if there are any. Remove points that are coarse, or a centre."""
    points = points.with_columns(is_centre=None)
    if not (all_null(cells["precision"]) and all_null(cells["error_m"]) and all_null(cells["accuracy"])):
        precision, error_m = as_text(cells["precision"]).str.to_lowercase(), _error_m(cells)
        is_centre = ~is_true(precision) | precision.str.contains(_NOT_EXACT) | (error_m > _LARGEST_ERROR_M)
        is_centre = is_centre.fill_null(False)
        if (is_centre & points["lat"].is_not_null()).any():
            named = (source.columns.get(field) for field in ("precision", "error_m", "accuracy"))
            source.notes.add(
                f"Points that {' or '.join(f'`{name[:60]}`' for name in named if name) or 'the file'} marks as coarse "
                f"are no geotags. {HOW_TO_UNMARK}"
            )
        is_tag = is_centre & ~precision.str.contains(_NOT_A_TAG).fill_null(False)
        cells = cells.with_columns(
            *(
                pl.when(is_tag).then(points[axis]).otherwise(parse_degrees(cells[name], name).values).alias(name)
                for axis, name in (("lat", "tag_lat"), ("lon", "tag_lon"))
            ),
            tag_kind=as_text(cells["tag_kind"]).fill_null(precision.zip_with(is_tag, nulls(cells))),
            error_m=error_m,
        )
        points = points.with_columns((pl.when(~is_centre).then(axis) for axis in ("lat", "lon")), is_centre=is_centre)
    if all(all_null(cells[field]) for field in _FIELDS):
        return points
    points = points.hstack(on_distinct(cells.select(*_FIELDS, *_LESSER_FIELDS), _parse_tags))
    if all_null(cells["lat"]):
        return points
    west, south, east, north = map(pl.col, TAG_BOX)
    off_centre = (pl.col("lat") - (south + north) / 2).abs() + (pl.col("lon") - (west + east) / 2).abs()
    is_filled_in = (off_centre < _SAME_DEGREES) & (pl.col("tag_kind") != "venue") & (south < north)
    is_filled_in &= cells["lat"].is_not_null() & cells["tag_west"].is_null() & cells["error_m"].is_null()
    return points.with_columns(pl.when(~is_filled_in.fill_null(False)).then(axis) for axis in ("lat", "lon"))


def _error_m(cells: pl.DataFrame) -> pl.Series:
    """How far each point may be off. Flickr's `accuracy` is the zoom level of the map on which it was set, or 0.

    Any other small `accuracy` may be a score, and must not make a town's centre a venue.
    """
    metres, accuracy = (pl.lit(parse_degrees(cells[field], field).values) for field in ("error_m", "accuracy"))
    is_zoom = accuracy.is_between(1, _FLICKR_STREET_LEVEL, "left") & (accuracy % 1 == 0) & cells["flickr"].is_not_null()
    half_a_tile = pl.when(is_zoom).then(180 * METRES_PER_DEGREE / 2**accuracy)
    return pl.select(pl.coalesce(metres, half_a_tile, pl.when(accuracy > _LARGEST_ERROR_M).then(accuracy))).to_series()


def _parse_tags(cells: pl.DataFrame) -> pl.DataFrame:
    """Parse each row's tag. One that cannot be read is left out, and its post stays."""
    place = _from_objects(cells["place"])
    numbers = (*TAG_BOX, "tag_lat", "tag_lon", "venue_lat", "venue_lon", "error_m")
    tags = pl.select(
        *(parse_degrees(cells[name], name).values.alias(name) for name in numbers),
        named=as_text(cells["tag_kind"]).fill_null(place["kind"]).str.to_lowercase(),
        tag_name=as_text(cells["tag_name"]).fill_null(place["name"]),
    ).with_columns(named=pl.col("named").replace_strict(_KIND_OF, default=None))
    boxes = _box(cells["tag_box"]), _rtweet_box(cells["rtweet"]), place, _box_around(tags)
    tags = tags.with_columns(pl.coalesce(edge, *(box[edge] for box in boxes)) for edge in TAG_BOX)

    west, south, east, north = map(pl.col, TAG_BOX)
    is_box = (west.abs() <= 180) & (east.abs() <= 180) & (south >= -90) & (south <= north) & (north <= 90)
    is_box &= pl.any_horizontal(pl.col(TAG_BOX) != 0)
    width_m = pl.max_horizontal(north - south, (east - west) % 360 * south.radians().cos()) * METRES_PER_DEGREE
    by_size = pl.coalesce(
        *(pl.when(width_m <= most).then(pl.lit(kind)) for kind, most in _WIDEST_M.items()),
        pl.when(is_box).then(pl.lit("region")),
    )
    named = pl.col("named").fill_null(pl.when(pl.col("venue_lat").is_not_null()).then(pl.lit("venue")))
    is_told = (named != "venue") | west.is_null() | pl.col("venue_lat").is_not_null()  # a wide venue is no position
    tags = tags.with_columns(pl.when(is_box).then(edge) for edge in TAG_BOX)
    tags = tags.with_columns(tag_kind=pl.when(named.is_not_null() & is_told).then(named).otherwise(by_size))
    lat, lon = pl.coalesce("venue_lat", (south + north) / 2), pl.coalesce("venue_lon", (west + east) / 2)
    is_venue = (pl.col("tag_kind") == "venue") & (lat.abs() <= 90) & (lon.abs() <= 180) & ((lat != 0) | (lon != 0))
    return tags.select(
        "tag_kind", "tag_name", *TAG_BOX, venue_lat=pl.when(is_venue).then(lat), venue_lon=pl.when(is_venue).then(lon)
    )


def _from_objects(cells: pl.Series) -> pl.DataFrame:
    """Parse a `place` column, which holds a name or, from pandas, tweepy and snscrape, the whole object."""
    text = as_text(cells)
    is_object = text.str.contains(r"^(\{|Place\()")
    return _box(text.str.extract(r"""(?:bounding_box.*?coordinates|bbox)["']?\s*[:=]\s*(\[[^a-z]+\])""")).with_columns(
        kind=object_field(text, "place_type").fill_null(object_field(text, "type")),
        name=object_field(text, "full_?[nN]ame")
        .fill_null(object_field(text, "name"))
        .zip_with(is_object.fill_null(False), text),
    )


def _numbers(cells: pl.Series) -> pl.Expr:
    while isinstance(cells.dtype, pl.List | pl.Array):  # Parquet's rings
        rings = cells.cast(pl.List(cells.dtype.inner))
        cells = rings.list.first() if _depth(cells.dtype) > 2 else _joined(rings)
    return pl.lit(cells.cast(pl.String).str.extract_all(NUMBER).cast(pl.List(pl.Float64), strict=False))


def _depth(dtype: pl.DataType) -> int:
    return 1 + _depth(dtype.inner) if isinstance(dtype, pl.List | pl.Array) else 0  # type: ignore[arg-type]


def _joined(lists: pl.Series) -> pl.Series:
    if _depth(lists.dtype) == 2:
        lists = lists.list.eval(pl.element().cast(pl.List(pl.String)).list.join(" "))
    return lists.cast(pl.List(pl.String)).list.join(" ")


def _box(cells: pl.Series) -> pl.DataFrame:
    """Parse boxes that are given as west, south, east and north, or as corners with the longitude first."""
    numbers = _numbers(cells)
    return _around(numbers, numbers.list.gather_every(2), numbers.list.gather_every(2, 1))


def _rtweet_box(cells: pl.Series) -> pl.DataFrame:
    """Parse rtweet's boxes: four longitudes, then four latitudes."""
    numbers = _numbers(cells)
    return _around(numbers, numbers.list.head(4), numbers.list.tail(4))


def _around(numbers: pl.Expr, lons: pl.Expr, lats: pl.Expr) -> pl.DataFrame:
    is_crossing = lons.list.max() - lons.list.min() > 180
    west = pl.when(is_crossing).then(lons.list.max()).otherwise(lons.list.min())
    east = pl.when(is_crossing).then(lons.list.min()).otherwise(lons.list.max())
    edges = zip(TAG_BOX, (west, lats.list.min(), east, lats.list.max()), strict=True)
    return pl.select(pl.when(numbers.list.len() >= 4).then(edge).alias(name) for name, edge in edges)


def _box_around(tags: pl.DataFrame) -> pl.DataFrame:
    """Make boxes from a centre and its error. A centre alone is enough for a venue or a town, not for a district."""
    up = pl.col("error_m").fill_null(pl.when(pl.col("named").is_in(["venue", "town"])).then(0.0)) / METRES_PER_DEGREE
    lat, lon = pl.col("tag_lat"), pl.col("tag_lon")
    across = up / lat.radians().cos()
    return tags.select(tag_west=lon - across, tag_south=lat - up, tag_east=lon + across, tag_north=lat + up)
