"""Turn each post's evidence points into a shortlist of candidate places, and compute the network's features.

A candidate is a *peak*, where the points' pull is highest, or a *cover*: a point near a peak whose circle of 500 m
holds more pull than the peak's own.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pgent_lib.core.kernels import fast_helper, fast_kernel, lean_kernel, record
from pgent_lib.matching.ranker.evidence import KINDS
from pgent_lib.matching.ranker.evidence.base import POINT_FIELDS, Evidence, Points, QueryBatch
from pgent_lib.matching.ranker.geotag_density import EVER, ONE, ZERO, GeotagDensity, nearness, share_near

SHORTLIST = "shortlist.is_cover", "shortlist.is_first"  # the features that belong to no kind
IS_COVER, IS_FIRST = range(len(SHORTLIST))
PULLS = "pull", "pull_200m", "pull_2500m"
# Where one kind's sums go: its pool's first pull feature, its own first point feature, and its pool's context.
_TARGET = record(i8="pulls features total_pull")
_FIRST_FEATURE = len(POINT_FIELDS)
_NEARNESS = POINT_FIELDS.index("source")  # the scratch table does not need the sources, so that row is free
_BOUNDLESS = np.array([[-1e9, -1e9, 1e9, 1e9]], np.float32)
_TIGHT, _WIDE = np.float32(1 / 200**2), np.float32(1 / 2500**2)

PEAKS = 6
COVERS = 2  # the heaviest peaks are also tried at the point nearby that covers the most
CANDIDATES = PEAKS + COVERS
MAX_POINTS = 1016  # of a post: with its padding, the number of a cell has ten bits
X, Y, PULL = map(POINT_FIELDS.index, ("x", "y", "pull"))
_GRID_SIZE = 1 << 12
_PER_CELL = np.float32(1 / 200)
_APART_M = np.float32(350)
_TINY = np.float32(1e-9)
_MASS, _LEFT, _KEY = 2, 3, 4  # rows of `cells`, after X and Y
_MOVES = np.array([0, *400 * np.exp(np.arange(8) * np.pi * 0.25j), *230 * 1j ** np.arange(0.25, 4)])
_STEPS = np.array([_MOVES.real, _MOVES.imag], np.float32)


class Layout:
    """The names and positions of the network's inputs: `features` of a candidate, and `context` of its post."""

    def __init__(self, kinds: Sequence[type[Evidence]] = KINDS) -> None:
        assert sum(kind.max_points for kind in kinds) <= MAX_POINTS
        self.kinds = tuple(kinds)
        pools = [kind.pool or kind.name for kind in kinds if kind.max_points]
        self.features = [*SHORTLIST, *(f"{pool}.{radius}" for pool in dict.fromkeys(pools) for radius in PULLS)]
        self.context = [f"{pool}.total_pull" for pool in dict.fromkeys(pools)]
        self.total_pulls = slice(len(self.context))
        point_features = {kind: _append(self.features, kind.name, kind.point_features) for kind in kinds}
        self.features_of = {kind: _append(self.features, kind.name, kind.candidate_features) for kind in kinds}
        self.context_of = {kind: _append(self.context, kind.name, kind.context) for kind in kinds}
        targets = [
            (self.features.index(f"{pool}.pull"), point_features[kind].start, self.context.index(f"{pool}.total_pull"))
            for kind, pool in zip((kind for kind in kinds if kind.max_points), pools, strict=True)
        ]
        self.targets = np.array(targets, _TARGET)  # for each kind that has points


def _append(names: list[str], kind: str, inputs: Sequence[str]) -> slice:
    names += [f"{kind}.{name}" for name in inputs]
    assert len(set(names)) == len(names), f"{kind} uses a name twice"
    return slice(len(names) - len(inputs), len(names))


class Shortlists(NamedTuple):
    """The candidates of some posts. The post is the last axis. Spare candidates repeat the first one."""

    rows: np.ndarray
    sizes: np.ndarray  # 0 for a post with no point
    places: np.ndarray  # X and Y, candidate, post
    features: np.ndarray  # feature, candidate, post: the signed square root of each value
    context: np.ndarray  # feature, post


def blank_shortlists(layout: Layout, rows: np.ndarray) -> Shortlists:
    shapes = (2, CANDIDATES), (len(layout.features), CANDIDATES), (len(layout.context),)
    arrays = (np.zeros((*shape, len(rows)), np.float32) for shape in shapes)
    return Shortlists(rows, np.zeros(len(rows), np.int32), *arrays)


def make_shortlists(layout: Layout, kinds: dict[Evidence, Any], batch: QueryBatch) -> tuple[Shortlists, list[Points]]:
    """Return a batch's shortlists, and each kind's points. `kinds` maps each kind to what its `prepare` returned."""
    lists = blank_shortlists(layout, batch.rows)
    found = {kind: kind.find_points(batch, prepared) for kind, prepared in kinds.items()}
    points = tuple(_as_table(found[kind].points) for kind in kinds if kind.max_points)
    spans = tuple(found[kind].spans for kind in kinds if kind.max_points)
    bounds = (kind.bounds(batch, prepared) for kind, prepared in kinds.items())
    boxes = next((boxes for boxes in bounds if boxes is not None), _BOUNDLESS.repeat(len(batch.rows), axis=0))
    scratch = _blank_scratch(max(table.shape[1] for table in points))
    _fill_shortlists(points, spans, boxes, layout.targets, batch.geotag_index.density, scratch, lists)
    for kind, prepared in kinds.items():
        if kind.context:
            lists.context[layout.context_of[type(kind)]] = _as_table(found[kind].context).T
        if kind.candidate_features:
            lists.features[layout.features_of[type(kind)]] = kind.measure(batch, prepared, lists.places)
    _take_roots(lists.features.reshape(-1))
    _take_roots(lists.context[layout.total_pulls].reshape(-1))
    return lists, list(found.values())


def _as_table(records: np.ndarray) -> np.ndarray:
    return np.ndarray((len(records), records.itemsize // 4), np.float32, records)


@lean_kernel  # fast math may approximate all roots but the last few, and so tie a post to its batch
def _take_roots(values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = np.copysign(np.sqrt(abs(values[i])), values[i])


class _Scratch(NamedTuple):
    """Working arrays for one post."""

    grid: np.ndarray
    cells: np.ndarray
    near: np.ndarray
    table: np.ndarray  # one kind's points, with a row for each field
    places: np.ndarray  # the result: X and Y by candidate


@fast_kernel
def _fill_shortlists(
    points: tuple[np.ndarray, ...],
    spans: tuple[np.ndarray, ...],
    boxes: np.ndarray,
    targets: np.ndarray,
    density: GeotagDensity,
    scratch: _Scratch,
    lists: Shortlists,
) -> None:
    places = scratch.places
    for post in range(len(lists.rows)):
        cells, features = np.intp(0), lists.features[:, :, post]  # a literal 0 would compile helpers twice
        for kind in range(len(points)):
            own = points[kind][spans[kind][post, 0] : spans[kind][post, 1]]
            cells = _add_to_cells(own, boxes[post], scratch, cells)
        peaks, size = _find_candidates(scratch, cells, boxes[post], density)
        lists.sizes[post] = size
        for kind in range(len(points)):
            own, target = points[kind][spans[kind][post, 0] : spans[kind][post, 1]], targets[kind]
            if len(own):
                table = scratch.table[: own.shape[1]]
                lists.context[target["total_pull"], post] += _transpose(own, table)
                count = _padded(table, len(own))
                for candidate in range(size):
                    x, y = places[X, candidate], places[Y, candidate]
                    if _sum_pulls(table, count, x, y, features[target["pulls"] :, candidate]):
                        _sum_features(table, count, features[target["features"] :, candidate])
        for candidate in range(size):
            lists.places[X, candidate, post] = places[X, candidate]
            lists.places[Y, candidate, post] = places[Y, candidate]
            features[IS_COVER, candidate], features[IS_FIRST, candidate] = candidate >= peaks, candidate == 0
        for spare in range(size, CANDIDATES):
            for array in (lists.places, lists.features):
                for row in range(len(array)):
                    array[row, spare, post] = array[row, 0, post]


@fast_helper
def _transpose(points: np.ndarray, table: np.ndarray) -> np.float32:
    """Give each field a row, so that sums over the points run in vector registers. Return their total pull."""
    total = ZERO
    for point in range(len(points)):
        total += points[point, PULL]
    for field in range(len(table)):
        for point in range(len(points)):
            table[field, point] = points[point, field]
    return total


@fast_helper
def _sum_pulls(table: np.ndarray, count: int, x: np.float32, y: np.float32, out: np.ndarray) -> bool:
    """Store each point's nearness to (x, y), and sum the pull within 500 m, 200 m and 2.5 km. False if none is near."""
    close = within = tight = wide = ZERO
    for point in range(count):
        dx, dy, pull = table[X, point] - x, table[Y, point] - y, table[PULL, point]
        near, squared = nearness(dx, dy), dx * dx + dy * dy
        table[_NEARNESS, point] = near
        close, within = close + near, within + pull * near
        tight += pull * max(ONE - squared * _TIGHT, ZERO)
        wide += pull * max(ONE - squared * _WIDE, ZERO)
    for radius, total in enumerate((within, tight, wide)):
        out[radius] += total
    return bool(close)


@fast_helper
def _sum_features(table: np.ndarray, count: int, out: np.ndarray) -> None:
    """Sum each point feature over the points that are near, four features to a pass."""
    last = len(table) - 1
    for first in range(_FIRST_FEATURE, len(table), 4):
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        a = b = c = d = ZERO
        for point in range(count):
            near = table[_NEARNESS, point]
            a, b = a + near * table[first, point], b + near * table[second, point]
            c, d = c + near * table[third, point], d + near * table[fourth, point]
        out[first - _FIRST_FEATURE], out[second - _FIRST_FEATURE] = a, b
        out[third - _FIRST_FEATURE], out[fourth - _FIRST_FEATURE] = c, d


def _blank_scratch(fields: int) -> _Scratch:
    cells, near, table = (np.empty((rows, MAX_POINTS + 24), np.float32) for rows in (_KEY + 1, _MASS + 1, fields))
    return _Scratch(np.zeros(_GRID_SIZE, np.int16), cells, near, table, np.zeros((2, CANDIDATES), np.float32))


@fast_helper
def _add_to_cells(points: np.ndarray, box: np.ndarray, scratch: _Scratch, size: int) -> int:
    """Add the points in a box to `size` cells of 200 m, each at its centre of mass. Return the new number of cells."""
    grid, cells = scratch.grid, scratch.cells
    for point in range(len(points)):
        x, y, pull = points[point, X], points[point, Y], points[point, PULL] + _TINY
        if (x < box[X]) | (y < box[Y]) | (x > box[2 + X]) | (y > box[2 + Y]):
            continue
        key = (int(np.floor(x * _PER_CELL)) & 2047) * 2053 + (int(np.floor(y * _PER_CELL)) & 2047)
        bucket = key * 40503 >> 4 & (_GRID_SIZE - 1)
        cell = grid[bucket]
        cells[X, size], cells[Y, size], cells[_MASS, size], cells[_KEY, size] = x, y, 0, key
        is_close = abs(x - cells[X, cell]) + abs(y - cells[Y, cell]) < 1000  # keys repeat every 410 km
        cell = grid[bucket] = cell if (cell < size) & (cells[_KEY, cell] == key) & is_close else size
        size += cell == size
        mass = cells[_LEFT, cell] = cells[_MASS, cell] = cells[_MASS, cell] + pull
        cells[X, cell] += (x - cells[X, cell]) * (pull / mass)
        cells[Y, cell] += (y - cells[Y, cell]) * (pull / mass)
    return size


@fast_helper
def _find_candidates(scratch: _Scratch, size: int, box: np.ndarray, density: GeotagDensity) -> tuple[int, int]:
    """Fill the places with peaks, then with covers. Return the number of peaks and of both together."""
    _, cells, near, _, places = scratch
    xs, ys, left, size, peaks = cells[X], cells[Y], cells[_LEFT], _padded(cells, size), 0
    while peaks < PEAKS:
        # Positive floats order as their bits do, and an integer maximum runs in vector registers.
        top = np.int32(0)
        for cell in range(size):
            top = max(top, np.int32(np.float32(left[cell]).view(np.int32) & ~1023 | cell))
        if top < 1024:
            break
        best = top & 1023
        x, y, mass, east, north = xs[best], ys[best], ZERO, ZERO, ZERO
        for cell in range(size):
            dx, dy = xs[cell] - x, ys[cell] - y
            taken = left[cell] if dx * dx + dy * dy < _APART_M * _APART_M else ZERO
            mass, east, north = mass + taken, east + taken * dx, north + taken * dy
            left[cell] -= taken
        places[X, peaks], places[Y, peaks] = x + east / mass, y + north / mass
        peaks += 1
    count = peaks
    for peak in range(min(peaks, COVERS)):
        x, y = places[X, peak], places[Y, peak]
        step = _best_step(cells, size, density, x, y, near)
        if step:
            places[X, count] = min(max(x + _STEPS[X, step], box[X]), box[2 + X])
            places[Y, count] = min(max(y + _STEPS[Y, step], box[Y]), box[2 + Y])
            count += 1
    return peaks, count


@fast_helper
def _best_step(
    cells: np.ndarray, size: int, density: GeotagDensity, x: np.float32, y: np.float32, near: np.ndarray
) -> int:
    """Choose the step from a peak after which 500 m hold the most pull and geotags."""
    count = 0
    for cell in range(size):
        dx, dy = cells[X, cell] - x, cells[Y, cell] - y
        near[X, count], near[Y, count], near[_MASS, count] = dx, dy, cells[_MASS, cell]
        count += dx * dx + dy * dy < 1000**2
    count, best, most = _padded(near, count), 0, 0.0
    for step in range(_STEPS.shape[1]):
        east, north, mass = _STEPS[X, step], _STEPS[Y, step], ZERO
        for cell in range(count):
            mass += near[_MASS, cell] * nearness(near[X, cell] - east, near[Y, cell] - north)
        covered = (mass + share_near(density, x + east, y + north, EVER)) * (1 if step else 1.01)
        if covered > most:
            best, most = step, covered
    return best


@fast_helper
def _padded(table: np.ndarray, count: int) -> int:
    """Append columns of zeros up to a multiple of 8, so that loops over the table need no slow scalar tail."""
    for row in range(len(table)):
        for extra in range(8):
            table[row, count + extra] = 0
    return (count + 7) & ~7
