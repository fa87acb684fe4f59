"""From the evidence's ballots to each post's candidates, and what the network is told about them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pgent_lib.core.kernels import lean_kernel
from pgent_lib.matching.ranker import candidates as cd
from pgent_lib.matching.ranker.candidates import PULL, X, Y
from pgent_lib.matching.ranker.crowds import Crowds
from pgent_lib.matching.ranker.evidence.kind import VOTER, Asked, Ballot, Evidence
from pgent_lib.matching.ranker.kernels import ONE, ZERO, kernel, nearness, padded, part
from pgent_lib.matching.ranker.layout import IS_COVER, IS_FIRST, Layout

_FIRST_WEIGHT = len(VOTER)
_NEARNESS = VOTER.index("source")  # a sheet has no use for the sources, so that row is free
_BOUNDLESS = np.array([[-1e9, -1e9, 1e9, 1e9]], np.float32)
_TIGHT, _WIDE = np.float32(1 / 200**2), np.float32(1 / 2500**2)


class Shortlists(NamedTuple):
    """The candidates of some posts. The post is the last axis. Spare candidates repeat the first one."""

    rows: np.ndarray
    sizes: np.ndarray  # 0 for a post with no voter
    places: np.ndarray  # X and Y, candidate, post
    features: np.ndarray  # feature, candidate, post: the root of each sum or measure, with its sign
    context: np.ndarray  # feature, post


def blank_shortlists(layout: Layout, rows: np.ndarray) -> Shortlists:
    shapes = (2, cd.CANDIDATES), (len(layout.features), cd.CANDIDATES), (len(layout.context),)
    arrays = (np.zeros((*shape, len(rows)), np.float32) for shape in shapes)
    return Shortlists(rows, np.zeros(len(rows), np.int32), *arrays)


def shortlist(
    layout: Layout, evidence: Sequence[Evidence], readings: Sequence[Any], asked: Asked
) -> tuple[Shortlists, list[Ballot]]:
    """The shortlists of the asked posts, and each kind's ballot."""
    lists = blank_shortlists(layout, asked.rows)
    ballots = [kind.vote(asked, reading) for kind, reading in zip(evidence, readings, strict=True)]
    cast = [ballot for kind, ballot in zip(evidence, ballots, strict=True) if kind.most_voters]
    voters, spans = tuple(_as_table(ballot.voters) for ballot in cast), tuple(ballot.spans for ballot in cast)
    sheet = np.empty((max(table.shape[1] for table in voters), cd.MAX_VOTERS + 24), np.float32)
    bounds = (kind.bound(asked, reading) for kind, reading in zip(evidence, readings, strict=True))
    boxes = next((boxes for boxes in bounds if boxes is not None), _BOUNDLESS.repeat(len(asked.rows), axis=0))
    _describe(voters, spans, boxes, layout.targets, asked.archive.crowds, cd.blank_scratch(), sheet, lists)
    for kind, reading, ballot in zip(evidence, readings, ballots, strict=True):
        if kind.context:
            lists.context[layout.context_of[type(kind)]] = _as_table(ballot.context).T
        if kind.measures:
            lists.features[layout.measures_of[type(kind)]] = kind.measure(asked, reading, lists.places)
    _take_roots(lists.features.reshape(-1))
    _take_roots(lists.context[layout.total_pulls].reshape(-1))
    return lists, ballots


def _as_table(records: np.ndarray) -> np.ndarray:
    return np.ndarray((len(records), records.itemsize // 4), np.float32, records)


@lean_kernel  # fast math may approximate all roots but the last few, and so tie a post to its batch
def _take_roots(values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = np.copysign(np.sqrt(abs(values[i])), values[i])


@kernel
def _describe(
    voters: tuple[np.ndarray, ...],
    spans: tuple[np.ndarray, ...],
    boxes: np.ndarray,
    targets: np.ndarray,
    crowds: Crowds,
    scratch: cd.Scratch,
    sheet: np.ndarray,
    lists: Shortlists,
) -> None:
    places = scratch.places
    for post in range(len(lists.rows)):
        cells, features = np.intp(0), lists.features[:, :, post]  # a literal 0 would compile the parts twice
        for kind in range(len(voters)):
            cells = cd.merge(voters[kind][spans[kind][post, 0] : spans[kind][post, 1]], boxes[post], scratch, cells)
        peaks, size = cd.propose(scratch, cells, boxes[post], crowds)
        lists.sizes[post] = size
        for kind in range(len(voters)):
            own, target = voters[kind][spans[kind][post, 0] : spans[kind][post, 1]], targets[kind]
            if len(own):
                table = sheet[: own.shape[1]]
                lists.context[target["total_pull"], post] += _transpose(own, table)
                count = padded(table, len(own))
                for candidate in range(size):
                    x, y = places[X, candidate], places[Y, candidate]
                    if _rings(table, count, x, y, features[target["rings"] :, candidate]):
                        _sums(table, count, features[target["weights"] :, candidate])
        for candidate in range(size):
            lists.places[X, candidate, post], lists.places[Y, candidate, post] = (
                places[X, candidate],
                places[Y, candidate],
            )
            features[IS_COVER, candidate], features[IS_FIRST, candidate] = candidate >= peaks, candidate == 0
        for spare in range(size, cd.CANDIDATES):
            for array in (lists.places, lists.features):
                for row in range(len(array)):
                    array[row, spare, post] = array[row, 0, post]


@part
def _transpose(voters: np.ndarray, table: np.ndarray) -> np.float32:
    """Give each field a row, so that sums over the voters run in vector registers. Returns their total pull."""
    total = ZERO
    for voter in range(len(voters)):
        total += voters[voter, PULL]
    for field in range(len(table)):
        for voter in range(len(voters)):
            table[field, voter] = voters[voter, field]
    return total


@part
def _rings(table: np.ndarray, count: int, x: np.float32, y: np.float32, out: np.ndarray) -> bool:
    """Note each voter's nearness to a point, and add the pull within 500 m, 200 m and 2.5 km. False if none is near."""
    close = within = tight = wide = ZERO
    for voter in range(count):
        dx, dy, pull = table[X, voter] - x, table[Y, voter] - y, table[PULL, voter]
        near, squared = nearness(dx, dy), dx * dx + dy * dy
        table[_NEARNESS, voter] = near
        close, within = close + near, within + pull * near
        tight += pull * max(ONE - squared * _TIGHT, ZERO)
        wide += pull * max(ONE - squared * _WIDE, ZERO)
    for ring, total in enumerate((within, tight, wide)):
        out[ring] += total
    return bool(close)


@part
def _sums(table: np.ndarray, count: int, out: np.ndarray) -> None:
    """Each weight's sum over the voters that are near, four weights to a pass."""
    last = len(table) - 1
    for first in range(_FIRST_WEIGHT, len(table), 4):
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        a = b = c = d = ZERO
        for voter in range(count):
            near = table[_NEARNESS, voter]
            a, b = a + near * table[first, voter], b + near * table[second, voter]
            c, d = c + near * table[third, voter], d + near * table[fourth, voter]
        out[first - _FIRST_WEIGHT], out[second - _FIRST_WEIGHT] = a, b
        out[third - _FIRST_WEIGHT], out[fourth - _FIRST_WEIGHT] = c, d
