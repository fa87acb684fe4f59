"""The city's own map: its shapes by layer, its labels and its credits."""

import numpy as np
import polars as pl
import shapely

from pgent_lib.core.boxes import Edges
from pgent_lib.places import towns
from pgent_lib.report.content import Content, Findings, Ground
from pgent_lib.report.labels import STYLES, choose_labels
from pgent_lib.report.packing import MAX_VERTICES, Packed, Packer, largest_first, pack, pack_shapes, points_on
from pgent_lib.report.sketching import built_up, sea_beside, streets_through

TOWNS_WITHIN_M = 20_000
MAX_SIGHTS, SIGHT_DEGREES = 1_000, 0.005
FEW_PLACES = 1_000
ROAD_LINKS = 12  # a street sketched through this many points is taken for a main road
_KIND, _MAJOR = pl.col("kind"), pl.col("major").fill_null(False)
# Each layer's features, and whether they are lines (1) or outlines (2).
LAYERS = {
    "parks": (_KIND == "park", 2),
    "beaches": (_KIND == "beach", 2),
    "lakes": (_KIND == "water", 2),
    "rivers": (_KIND == "water", 1),
    "coast": (_KIND == "coast", 1),
    "rails": (_KIND == "rail", 1),
    "streets": ((_KIND == "street") & ~_MAJOR, 1),
    "roads": ((_KIND == "street") & _MAJOR, 1),
}


def pack_ground(content: Content, box: Edges, packer: Packer) -> Packed:
    ground, has_streets = content.ground, _has_streets(content.ground)
    places = ground.places if has_streets else _with_sketched_streets(ground.places)
    layers = _layers(places, ground.scenery, packer)
    districts, layers["districts"] = largest_first(ground.districts, packer)
    fabric, points = (None, places.clear()) if has_streets else _fabric(content)
    layers["built"] = built_up(packer.near(points))
    named = points_on(layers["districts"]).with_columns(name=districts["area"])
    sights = _sights(content.findings) if content.findings else None
    return {
        "shapes": {name: pack_shapes(own) for name, own in layers.items()},
        "districtNames": pack(districts["area"]),
        "labels": packer.points(choose_labels(towns.towns_near(box, TOWNS_WITHIN_M), named, sights, places)),
        "labelStyles": STYLES,
        "fabric": fabric,
    }


def _sights(findings: Findings) -> pl.DataFrame:
    """The places that geotagged and confidently placed posts name, busiest first."""
    confident = findings.geocodes.filter(pl.col("confidence") >= findings.min_confidence)
    posts = pl.concat(frame.select("name", "lat", "lon") for frame in (findings.geotags, confident)).drop_nulls()
    return (
        posts.group_by("name", (pl.col("lat", "lon") / SIGHT_DEGREES).round().name.suffix("_cell"))
        .agg(pl.col("lat", "lon").median(), pl.len())
        .sort(-pl.col("len").cast(pl.Int64), "name", "lat", "lon")
        .head(MAX_SIGHTS)
    )


def _fabric(content: Content) -> tuple[str, pl.DataFrame]:
    """The points that show where the city is built up, when no street does."""
    places = content.ground.places
    if content.findings and len(places) <= min(FEW_PLACES, len(content.findings.geotags)):
        return "geotags", content.findings.geotags
    return "places", places


def _layers(places: pl.DataFrame, scenery: pl.DataFrame, packer: Packer) -> dict[str, np.ndarray]:
    features = pl.concat(frame.select("kind", "major", "shape").drop_nulls("shape") for frame in (places, scenery))
    shapes, feature = shapely.get_parts(packer.read_shapes(features["shape"]), return_index=True)
    features, dimensions = features.drop("shape")[feature], shapely.get_dimensions(shapes)
    layers = {
        name: _longest(shapes[features.select(chosen).to_series().to_numpy() & (dimensions == size)])
        for name, (chosen, size) in LAYERS.items()
    }
    coast = layers["coast"]
    return layers | {"sea": sea_beside(coast, shapely.box(*shapely.total_bounds(shapes))) if len(coast) else coast}


def credits_of(content: Content) -> list[str]:
    sources = pl.concat([content.ground.places["source"], content.ground.scenery["source"]]).drop_nulls()
    return list(
        dict.fromkeys([*sources.value_counts().sort("count", "source", descending=True)["source"], towns.CREDIT])
    )


def _has_streets(ground: Ground) -> bool:
    """Whether most streets have a line."""
    shapes = pl.concat(frame.filter(kind="street")["shape"] for frame in (ground.places, ground.scenery))
    return shapes.count() > shapes.null_count()


def _with_sketched_streets(places: pl.DataFrame) -> pl.DataFrame:
    """A street that is known only as several points is drawn through them."""
    streets = places.filter(pl.col("shape").is_null().all().over("name", "kind"), kind="street")
    if streets.is_empty():
        return places
    links = streets_through(streets).with_columns(major=pl.len().over("name") >= ROAD_LINKS)
    return pl.concat([links, places.join(links, on=["name", "kind"], how="anti")])


def _longest(shapes: np.ndarray) -> np.ndarray:
    """As many as a layer has room for, at a few points each."""
    return shapes[np.argsort(-shapely.length(shapes), kind="stable")[: MAX_VERTICES // 3]]
