"""Build the basemap from the gazetteers: shapes by layer, labels and credits, sketching the shapes that they lack."""

import numpy as np
import polars as pl
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree

from pgent_lib.core.boxes import Edges
from pgent_lib.core.geometry import Plane
from pgent_lib.figures import geography
from pgent_lib.places import towns
from pgent_lib.report.content import Content, Findings
from pgent_lib.report.packing import MAX_VERTICES, Packed, Packer, largest_first, pack, pack_shapes, points_on

TOWNS_WITHIN_M = 20_000
MAX_SIGHTS, SIGHT_DEGREES = 1_000, 0.005
WIDE_TOWNS = 1_500  # for each wide view, for their surroundings, and for the world
REGIONS_UNDER_DEGREES = 0.03  # of detail; a coarser map is the whole world's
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
# The names on the map, most important first.
STYLES = [
    "town",
    "country",
    "city",
    "region",
    "district",
    "landmark",
    "sight",
    "water",
    "road",
    "park",
    "street",
    "place",
]
MAX_LABELS = 60_000
MAX_STREET_LABELS = 30_000
BIG_TOWN = 1 / 6  # of the biggest one's people; a smaller town is written like a district
_LINES = shapely.GeometryType.LINESTRING, shapely.GeometryType.MULTILINESTRING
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
# Sketching the shapes that a gazetteer implies but does not hold: the sea, streets and the built-up land.
MAX_STEP_M = 900  # between two points of one street
NEIGHBOURS = 5
ASIDE_DEGREES = 1e-6
BLOCK_DEGREES = 0.0015
BLOCKS_ACROSS = 110
MAX_BLOCKS = 8_000


def pack_basemap(content: Content, box: Edges, packer: Packer) -> Packed:
    basemap = content.basemap
    streets = pl.concat(frame.filter(kind="street")["shape"] for frame in (basemap.places, basemap.scenery))
    has_streets = streets.count() > streets.null_count()  # most have a line
    places = basemap.places if has_streets else _with_sketched_streets(basemap.places)
    layers = _layers(places, basemap.scenery, packer)
    districts, layers["districts"] = largest_first(basemap.districts, packer)
    fabric, points = (None, places.clear()) if has_streets else _fabric(content)
    layers["built"] = built_up(packer.near(points))
    named = points_on(layers["districts"]).with_columns(name=districts["area"])
    sights = _sights(content.findings) if content.findings else None
    near = towns.towns_near(box, TOWNS_WITHIN_M)
    world, labels = (
        None,
        choose_labels(near.clear() if content.is_regional and packer.wide_frames else near, named, sights, places),
    )
    if packer.wide_frames:
        world, names = _world(packer)
        labels = pl.concat([names, labels], how="diagonal_relaxed").fill_null(0).sort("style", maintain_order=True)
    return {
        "world": world,
        "shapes": {name: pack_shapes(own) for name, own in layers.items()},
        "districtNames": pack(districts["area"]),
        "labels": packer.points(labels),
        "labelStyles": STYLES,
        "fabric": fabric,
    }


def _world(packer: Packer) -> tuple[Packed, pl.DataFrame]:
    """The built-in land, borders and labels. Regions and small towns are only those around the wide frames."""
    countries = geography.countries().within(packer.earth)
    regions = geography.regions_of(countries).within(packer.earth)
    is_near = shapely.intersects(packer.surroundings, regions.shapes) & (packer.wide_detail < REGIONS_UNDER_DEGREES)
    boxes = [packer.earth, packer.surroundings.bounds, *packer.wide_frames]  # so the larger towns come first
    cities = pl.concat(geography.towns_in(box, WIDE_TOWNS) for box in boxes).unique(maintain_order=True)
    named = {"country": countries.places, "city": cities, "region": regions.places.filter(is_near)}
    labels = (own.with_columns(style=STYLES.index(style)) for style, own in named.items())
    shapes = {"land": packer.wide_shapes(countries.shapes), "regions": packer.wide_shapes(regions.shapes[is_near])}
    return shapes, pl.concat(labels, how="diagonal").drop("country")


def _sights(findings: Findings) -> pl.DataFrame:
    """The places that geotagged and confidently placed posts name, busiest first."""
    posts = pl.concat(frame.select("name", "lat", "lon") for frame in (findings.geotags, findings.confident))
    return (
        posts.drop_nulls()
        .group_by("name", (pl.col("lat", "lon") / SIGHT_DEGREES).round().name.suffix("_cell"))
        .agg(pl.col("lat", "lon").median(), pl.len())
        .sort(-pl.col("len").cast(pl.Int64), "name", "lat", "lon")
        .head(MAX_SIGHTS)
    )


def _fabric(content: Content) -> tuple[str, pl.DataFrame]:
    """The points that show where the city is built up, when no street does."""
    places = content.basemap.places
    if content.findings and len(places) <= min(FEW_PLACES, len(content.findings.geotags)):
        return "geotags", content.findings.geotags
    return "places", places


def _layers(places: pl.DataFrame, scenery: pl.DataFrame, packer: Packer) -> dict[str, np.ndarray]:
    features = pl.concat(frame.select("kind", "major", "shape").drop_nulls("shape") for frame in (places, scenery))
    shapes, feature = shapely.get_parts(packer.read_shapes(features["shape"]), return_index=True)
    features, dimensions = features.drop("shape")[feature], shapely.get_dimensions(shapes)
    layers = {}
    for name, (chosen, size) in LAYERS.items():
        own = shapes[features.select(chosen).to_series().to_numpy() & (dimensions == size)]
        layers[name] = own[np.argsort(-shapely.length(own), kind="stable")[: MAX_VERTICES // 3]]  # the longest that fit
    coast = layers["coast"]
    return layers | {"sea": sea_beside(coast, shapely.box(*shapely.total_bounds(shapes))) if len(coast) else coast}


def credits_of(content: Content) -> list[str]:
    sources = pl.concat([content.basemap.places["source"], content.basemap.scenery["source"]]).drop_nulls()
    by_use = sources.value_counts().sort("count", "source", descending=True)["source"]
    return list(dict.fromkeys([*by_use, geography.CREDIT if content.wide_frames else towns.CREDIT]))


def _with_sketched_streets(places: pl.DataFrame) -> pl.DataFrame:
    """A street that is known only as several points is drawn through them."""
    streets = places.filter(pl.col("shape").is_null().all().over("name", "kind"), kind="street")
    if streets.is_empty():
        return places
    links = streets_through(streets).with_columns(major=pl.len().over("name") >= ROAD_LINKS)
    return pl.concat([links, places.join(links, on=["name", "kind"], how="anti")])


def choose_labels(
    towns: pl.DataFrame, districts: pl.DataFrame, sights: pl.DataFrame | None, places: pl.DataFrame
) -> pl.DataFrame:
    """Merge frames of name, lat and lon into labels. All but `places` must come in order of importance."""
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
    """Make labels of the gazetteer's places. If there are too many, keep a sample from all over the city."""
    most = pl.when(_KIND == "street").then(MAX_STREET_LABELS).otherwise(MAX_LABELS)
    places = (
        places.filter(_KIND != "region")
        .with_columns(style=_STYLE, size=pl.col("shape").bin.size().cast(pl.Int64))
        .sort(_KIND != "station", -pl.col("size"), pl.struct("lat", "lon").hash(), nulls_last=True)
        .filter(pl.int_range(pl.len()).over("style") < most)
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


def sea_beside(coast: np.ndarray, frame: shapely.Polygon) -> np.ndarray:
    """The parts of the frame to the right of the coast. A coast that stops short is carried on to the frame's edge."""
    lines = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(shapely.get_parts(coast)), directed=True))
    ends = shapely.get_parts(shapely.boundary(lines))
    # The faces are cut a little inside the frame, so that every line that reaches its edge crosses theirs.
    inner = frame.buffer(-ASIDE_DEGREES, join_style="mitre")
    cuts = shapely.union_all([*lines, *shapely.shortest_line(ends, frame.boundary), inner.boundary])
    faces = shapely.get_parts(shapely.polygonize(shapely.get_parts(cuts)))

    points, line = shapely.get_coordinates(lines, return_index=True)
    is_step = (line[1:] == line[:-1]) & (points[1:] != points[:-1]).any(axis=1)
    middles, steps = (points[1:] + points[:-1])[is_step] / 2, np.diff(points, axis=0)[is_step]
    to_right = ASIDE_DEGREES * steps[:, ::-1] * [1, -1] / np.hypot(*steps.T)[:, None]
    right, left = (
        np.bincount(shapely.STRtree(shapely.points(side)).query(faces, "contains")[0], minlength=len(faces))
        for side in (middles + to_right, middles - to_right)
    )
    return faces[right > 3 * left]


def streets_through(points: pl.DataFrame) -> pl.DataFrame:
    """Joins the near points of each street name by the shortest tree. Returns name, lat, lon and shape of each link."""
    points = points.unique(["name", "lat", "lon"], maintain_order=True)
    lat, lon = points["lat"].to_numpy(), points["lon"].to_numpy()
    apart = points["name"].rank("dense").to_numpy() * 2.0 * MAX_STEP_M  # a third axis, which keeps the names apart
    space = np.column_stack([*Plane(lat[0], lon[0]).to_metres(lat, lon), apart])
    metres, other = KDTree(space).query(space, range(2, NEIGHBOURS + 2), distance_upper_bound=MAX_STEP_M)
    near = np.isfinite(metres)
    ends = np.array([near.nonzero()[0], other[near]], np.int32)  # older SciPy's graphs take no wider index
    graph = csr_array((metres[near], tuple(ends)), shape=(len(points), len(points)))
    links = np.column_stack(minimum_spanning_tree(graph).nonzero())
    shapes = shapely.linestrings(np.stack([lon[links], lat[links]], axis=-1))
    return points[links[:, 0]].with_columns(shape=pl.Series(shapely.to_wkb(shapes).tolist(), dtype=pl.Binary))


def built_up(points: pl.DataFrame) -> np.ndarray:
    """Outlines around where the points lie close together."""
    spread = points.select(pl.col("lon", "lat").quantile(0.95) - pl.col("lon", "lat").quantile(0.05)).row(0)
    size = max(BLOCK_DEGREES, *((degrees or 0) / BLOCKS_ACROSS for degrees in spread))
    while len(blocks := points.select((pl.col("lon", "lat") / size).floor()).unique()) > MAX_BLOCKS:
        size *= 1.5
    west, south = blocks.to_numpy().T
    land = shapely.union_all(shapely.box(west, south, west + 1, south + 1))
    for blocks_out in (1.5, -2.2, 1):  # closes the gaps, drops the lone blocks and rounds the corners
        land = land.buffer(blocks_out, quad_segs=4)
    return shapely.transform(shapely.get_parts(land), lambda corners: corners * size)
