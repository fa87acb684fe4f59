"""The names on the map, most important first. scripts/labels.js draws those that suit the zoom and find room."""

import numpy as np
import polars as pl
import shapely

STYLES = ["town", "district", "landmark", "sight", "water", "road", "park", "street", "place"]
MAX_LABELS = 60_000
MAX_STREET_LABELS = 30_000
BIG_TOWN = 1 / 6  # of the biggest one's people; a smaller town is written like a district
_LINES = shapely.GeometryType.LINESTRING, shapely.GeometryType.MULTILINESTRING
_KIND, _MAJOR = pl.col("kind"), pl.col("major").fill_null(False)
_STYLE = (
    pl.when(_KIND.is_in(["town", "neighbourhood"]))
    .then(pl.lit("district"))
    .when(_KIND == "street")
    .then(pl.when(_MAJOR).then(pl.lit("road")).otherwise(pl.lit("street")))
    .when(_KIND.is_in(["water", "park"]))
    .then(_KIND)
    .when(_MAJOR | _KIND.is_in(["airport", "beach"]))
    .then(pl.lit("landmark"))
    .otherwise(pl.lit("place"))
)


def choose_labels(
    towns: pl.DataFrame, districts: pl.DataFrame, sights: pl.DataFrame | None, places: pl.DataFrame
) -> pl.DataFrame:
    """Each frame has name, lat and lon, and all but `places` come in their own order of importance."""
    is_big = pl.col("population") >= BIG_TOWN * pl.col("population").max()
    towns = towns.with_columns(style=pl.when(is_big).then(pl.lit("town")).otherwise(pl.lit("district")))
    numbered = pl.col("name").str.contains(r"^[\d\W]*$")  # such as postcodes, which tell a reader less than a name
    districts = districts.with_columns(style=pl.lit("district"))
    sources = [districts.filter(~numbered), towns, _gazetteer(places), districts.filter(numbered)]
    if sights is not None:
        is_town = pl.col("name").is_in(towns.filter(is_big)["name"].implode())
        sources.append(sights.filter(~is_town).with_columns(style=pl.lit("sight")))
    labels = pl.concat(sources, how="diagonal_relaxed").select(
        "name", "lat", "lon", pl.col("style").cast(pl.Enum(STYLES)).to_physical(), pl.col("angle").fill_null(0)
    )
    return labels.sort("style", maintain_order=True).head(MAX_LABELS)


def _gazetteer(places: pl.DataFrame) -> pl.DataFrame:
    """Where there are too many, those kept are spread over the city, whatever the order of the file."""
    places = (
        places.filter(_KIND != "region")
        .with_columns(style=_STYLE, size=pl.col("shape").bin.size().cast(pl.Int64))
        .sort(_KIND != "station", -pl.col("size"), pl.struct("lat", "lon").hash(), nulls_last=True)
        .filter(
            pl.int_range(pl.len()).over("style")
            < pl.when(_KIND == "street").then(MAX_STREET_LABELS).otherwise(MAX_LABELS)
        )
    )
    shapes = shapely.from_wkb(places["shape"].to_numpy())
    lat, lon, angle = places["lat"].to_numpy().copy(), places["lon"].to_numpy().copy(), np.zeros(len(places))
    is_line = np.isin(shapely.get_type_id(shapes), _LINES)
    # A line's name is written along its middle.
    before, middle, after = (
        shapely.get_coordinates(shapely.line_interpolate_point(shapes[is_line], share, normalized=True))
        for share in (0.4, 0.5, 0.6)
    )
    lon[is_line], lat[is_line] = middle.T
    east, north = (after - before).T
    angle[is_line] = (np.arctan2(-north, east * np.cos(np.radians(lat[is_line]))) + np.pi / 2) % np.pi - np.pi / 2
    return places.select("name", "style").with_columns(lat=lat, lon=lon, angle=angle.round(2))
