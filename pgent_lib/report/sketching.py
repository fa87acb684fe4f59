"""Shapes that a gazetteer implies but does not hold: the sea, streets and the built-up land."""

import numpy as np
import polars as pl
import shapely

from pgent_lib.core.geometry import Plane

MAX_STEP_M = 900  # between two points of one street
NEIGHBOURS = 5
ASIDE_DEGREES = 1e-6
BLOCK_DEGREES = 0.0015
BLOCKS_ACROSS = 110
MAX_BLOCKS = 8_000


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
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import minimum_spanning_tree
    from scipy.spatial import KDTree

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
