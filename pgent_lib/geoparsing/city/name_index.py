"""An index of a gazetteer's names by their word n-grams, which are hashed without spaces.

A *site* is one point of one name: a venue has one, and a street has one every few hundred metres. An n-gram's
*locations* are the cells of 200 m that hold a site whose name contains it.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.geometry import Plane
from pgent_lib.core.kernels import fast_kernel, ranges, record
from pgent_lib.geoparsing.matcher.matches import Keys
from pgent_lib.geoparsing.matcher.ngrams import WHOLE_NAME, ngrams_of
from pgent_lib.text.vocabulary import numbered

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

MAX_LOCATIONS = 256
_MIN_COVERAGE = 0.15
_CHUNK = 100_000  # n-grams that are processed at once
_CELL_M, _NEAR_M, _AROUND_M = 200, 500, 3000

# `coverage` is the share of a name that an n-gram spells, with each word weighted by its IDF among the names.
# `frequency` counts the sites whose names contain the n-gram, and `mass` weights them by coverage.
NGRAM = record(
    f4="rarity coverage mass frequency", i4="begin", i2="size", u1="words", b1="is_town is_neighbourhood as_named"
)
# The `_near` fields are sums within 500 m. A landmark's name is frequent close to it, and a large area's all over.
LOCATION = record(f4="x y coverage mass mass_near frequency frequency_near frequency_around", i4="site")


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
    """List the gazetteer's sites by name, in an order that does not depend on the order of the places."""
    places = places.with_columns(group_of_kind()).with_row_index("place")
    points = pl.concat([places.select("place", "lat", "lon"), _along_streets(places)])
    others = places.select("place", "kind", own="name", name="other_names").explode("name").drop_nulls()
    names = pl.concat([places.select("place", "kind", own="name", name="name"), others])
    sites = names.with_columns(pl.col("name").str.normalize()).join(points, on="place").drop("place")
    sites = sites.group_by("name", "lat", "lon", "kind").agg(pl.min("own")).sort("name", "lat", "lon", "kind")
    distinct, sizes = sites["name"].rle().struct.unnest().select("value", "len")
    x, y = (axis.astype(np.float32) for axis in plane.to_metres(sites["lat"], sites["lon"]))
    starts = np.append(0, np.cumsum(sizes.to_numpy(), dtype=np.int64))
    return Sites(distinct, starts, x, y, sites["kind"].to_numpy(), sites["own"])


def _along_streets(places: pl.DataFrame) -> pl.DataFrame:
    """Sample points along the streets that have a line, at most one in each square of `_STEP_DEGREES`."""
    streets = places.filter(pl.col("kind") == STREET, pl.col("shape").is_not_null())
    pieces = [places.select("place", "lat", "lon").clear()]
    for chunk in streets.iter_slices(50_000):
        import shapely  # late, since most gazetteers have no lines

        lines = shapely.segmentize(shapely.from_wkb(chunk["shape"].to_numpy()), _STEP_DEGREES / 2)
        points, line = shapely.get_coordinates(lines, return_index=True)
        piece = pl.DataFrame({"place": chunk["place"].gather(line), "lat": points[:, 1], "lon": points[:, 0]})
        pieces.append(piece.filter(pl.struct("place", pl.col("lat", "lon") // _STEP_DEGREES).is_first_distinct()))
    return pl.concat(pieces)


class NameIndex(NamedTuple):
    keys: Keys  # numbers the n-grams
    ngrams: np.ndarray
    locations: np.ndarray


def index_names(sites: Sites) -> NameIndex:
    occurrences = ngrams_of(sites.names, _MIN_COVERAGE)
    vocabulary, numbers = numbered(occurrences["hash"])
    ngrams = np.zeros(numbers.max(initial=0) + 1, NGRAM)
    ngrams["rarity"], ngrams["words"][numbers] = np.inf, occurrences["words"]
    ngrams["as_named"][numbers[~occurrences["respelled"]]] = True
    np.minimum.at(ngrams["rarity"], numbers, occurrences["rarity"])
    locations = []
    for first in range(0, len(ngrams), _CHUNK):
        in_chunk = np.flatnonzero((numbers >= first) & (numbers < first + _CHUNK))
        some = ngrams[first : first + _CHUNK]
        locations.append(_locate(some, numbers[in_chunk] - first, occurrences[in_chunk], sites))
    del occurrences, numbers
    ngrams["begin"] = np.cumsum(ngrams["size"]) - ngrams["size"]
    return NameIndex(Keys.of(vocabulary), ngrams, np.concatenate(locations))


def _locate(ngrams: np.ndarray, numbers: np.ndarray, occurrences: np.ndarray, sites: Sites) -> np.ndarray:
    """Return the locations of some n-grams, and fill in those n-grams' other fields."""
    occurrence, site = ranges(sites.starts[occurrences["name"]], sites.starts[occurrences["name"] + 1])
    ngram, coverage = numbers[occurrence], occurrences["coverage"][occurrence]
    for field, kind in (("is_town", TOWN), ("is_neighbourhood", NEIGHBOURHOOD)):
        ngrams[field][ngram[(coverage > WHOLE_NAME) & (sites.kinds[site] == kind)]] = True
    np.maximum.at(ngrams["coverage"], ngram, coverage)
    columns, rows = ((metres // _CELL_M).astype(np.int64) for metres in (sites.x, sites.y))
    cells = np.unique((columns << 32) + rows, return_inverse=True)[1]  # numbered, to fit in 24 bits for any box
    order = np.argsort(
        ngram.astype(np.int64) << 32 | cells[site] << 8 | (255 - 255 * coverage).astype(np.uint8), stable=True
    )
    ngram, coverage, site = ngram[order], coverage[order], site[order]
    firsts = np.flatnonzero(np.diff(ngram, prepend=-1) | np.diff(cells[site], prepend=0))
    # A whole name outweighs many that only contain the n-gram, and a repeat in one cell adds little.
    ngram, mass = ngram[firsts], np.sqrt(np.add.reduceat(coverage**6, firsts)) if len(firsts) else coverage
    frequency = np.diff(firsts, append=len(site)) ** 0.75
    ngrams["mass"] = np.bincount(ngram, mass, len(ngrams))
    ngrams["frequency"] = np.bincount(ngram, frequency, len(ngrams))

    order = np.argsort(ngram.astype(np.int64) << 32 | ~mass.view(np.uint32), stable=True)
    sizes = np.bincount(ngram, minlength=len(ngrams))
    begins = np.cumsum(sizes) - sizes
    order = order[ranges(begins, begins + sizes.clip(max=MAX_LOCATIONS))[1]]
    locations, best = np.zeros(len(order), LOCATION), site[firsts[order]]
    locations["x"], locations["y"], locations["site"] = sites.x[best], sites.y[best], best
    locations["coverage"] = coverage[firsts[order]]
    locations["mass"], locations["frequency"] = mass[order], frequency[order]
    kept = locations["mass"] > 0.03 * ngrams["coverage"][ngram[order]] ** 3  # drops the lightest, which come last
    ngrams["size"] = np.bincount(ngram[order[kept]], minlength=len(ngrams))
    _sum_near(locations, np.append(0, np.cumsum(sizes.clip(max=MAX_LOCATIONS))), ngrams)
    return locations[kept]


@fast_kernel
def _sum_near(locations: np.ndarray, bounds: np.ndarray, ngrams: np.ndarray) -> None:
    for ngram in range(len(ngrams)):
        for one in range(bounds[ngram], bounds[ngram] + ngrams[ngram]["size"]):
            location = locations[one]
            for other in range(bounds[ngram], bounds[ngram + 1]):
                squared = (location["x"] - locations[other]["x"]) ** 2 + (location["y"] - locations[other]["y"]) ** 2
                location["mass_near"] += locations[other]["mass"] * (squared < _NEAR_M**2)
                location["frequency_near"] += locations[other]["frequency"] * (squared < _NEAR_M**2)
                location["frequency_around"] += locations[other]["frequency"] * (squared < _AROUND_M**2)
