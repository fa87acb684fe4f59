"""A gazetteer as points under each distinct name. A street's line gives a point every few hundred metres."""

from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.geometry import Plane

# The matcher tells these groups of kinds apart. Any other kind is a venue.
GROUPS = {
    "venue": (),
    "street": ("street",),
    "stop": ("stop", "station"),
    "park": ("park",),
    "expanse": ("airport", "beach", "water"),
    "institution": ("school", "hospital", "worship"),
    "neighbourhood": ("neighbourhood",),
    "town": ("town", "region"),
}
VENUE, STREET, STOP, PARK, EXPANSE, INSTITUTION, NEIGHBOURHOOD, TOWN = range(len(GROUPS))
_GROUP_OF_KIND = {kind: group for group, kinds in enumerate(GROUPS.values()) for kind in kinds}
_STEP_DEGREES = 0.003
_ELISION = r"(?i)\b(?:l|d|dell)['’]"  # l'Aquàrium is also Aquàrium


class Sites(NamedTuple):
    """The sites of name i are `starts[i]:starts[i + 1]` in the other arrays."""

    names: pl.Series
    starts: np.ndarray
    x: np.ndarray
    y: np.ndarray
    kinds: np.ndarray  # as groups
    own_names: pl.Series  # of the place, where `names` may hold one of its other names

    def names_of(self, sites: np.ndarray) -> pl.Series:
        return self.names.gather(np.searchsorted(self.starts, sites, "right") - 1)


def group_of_kind() -> pl.Expr:
    return pl.col("kind").replace_strict(_GROUP_OF_KIND, default=VENUE, return_dtype=pl.UInt8)


def sites_of(places: pl.DataFrame, plane: Plane) -> Sites:
    """The same sites whatever the order of the places."""
    places = places.with_columns(group_of_kind()).with_row_index("place")
    points = pl.concat([places.select("place", "lat", "lon"), _along_streets(places)])
    others = places.select("place", "kind", own="name", name="other_names").explode("name").drop_nulls()
    names = pl.concat([places.select("place", "kind", own="name", name="name"), others])
    elided = names.filter(pl.col("name").str.contains(_ELISION))
    names = pl.concat([names, elided.with_columns(pl.col("name").str.replace_all(_ELISION, ""))])
    sites = names.with_columns(pl.col("name").str.normalize()).join(points, on="place").drop("place")
    sites = sites.group_by("name", "lat", "lon", "kind").agg(pl.min("own")).sort("name", "lat", "lon", "kind")
    distinct, sizes = sites["name"].rle().struct.unnest().select("value", "len")
    x, y = (axis.astype(np.float32) for axis in plane.to_metres(sites["lat"], sites["lon"]))
    starts = np.append(0, np.cumsum(sizes.to_numpy(), dtype=np.int64))
    return Sites(distinct, starts, x, y, sites["kind"].to_numpy(), sites["own"])


def _along_streets(places: pl.DataFrame) -> pl.DataFrame:
    """Points on the streets that have a line, at most one in each square of the step's size."""
    streets = places.filter(pl.col("kind") == STREET, pl.col("shape").is_not_null())
    pieces = [places.select("place", "lat", "lon").clear()]
    for chunk in streets.iter_slices(50_000):
        import shapely

        lines = shapely.segmentize(shapely.from_wkb(chunk["shape"].to_numpy()), _STEP_DEGREES / 2)
        points, line = shapely.get_coordinates(lines, return_index=True)
        piece = pl.DataFrame({"place": chunk["place"].gather(line), "lat": points[:, 1], "lon": points[:, 0]})
        pieces.append(piece.filter(pl.struct("place", pl.col("lat", "lon") // _STEP_DEGREES).is_first_distinct()))
    return pl.concat(pieces)
