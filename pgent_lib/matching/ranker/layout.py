"""The names and positions of the network's inputs, derived from what the kinds of evidence declare."""

from collections.abc import Sequence

import numpy as np

from pgent_lib.core.kernels import record
from pgent_lib.matching.ranker.candidates import MAX_VOTERS
from pgent_lib.matching.ranker.evidence import KINDS
from pgent_lib.matching.ranker.evidence.kind import Evidence

SHORTLIST = "shortlist.is_cover", "shortlist.is_first"  # the features that belong to no kind
IS_COVER, IS_FIRST = range(len(SHORTLIST))
RINGS = "pull", "pull_200m", "pull_2500m"
# Where one kind's tallies go: the first of its pool's rings, its first weight, and its pool's context.
_TARGET = record(i8="rings weights total_pull")


class Layout:
    """`features` describe a candidate and `context` its post. A name is the kind's or pool's, a dot and the input's."""

    def __init__(self, kinds: Sequence[type[Evidence]] = KINDS) -> None:
        assert sum(kind.most_voters for kind in kinds) <= MAX_VOTERS
        self.kinds = tuple(kinds)
        pools = [kind.pool or kind.name for kind in kinds if kind.most_voters]
        self.features = [*SHORTLIST, *(f"{pool}.{ring}" for pool in dict.fromkeys(pools) for ring in RINGS)]
        self.context = [f"{pool}.total_pull" for pool in dict.fromkeys(pools)]
        self.total_pulls = slice(len(self.context))
        weights = {kind: _append(self.features, kind.name, kind.weights) for kind in kinds}
        self.measures_of = {kind: _append(self.features, kind.name, kind.measures) for kind in kinds}
        self.context_of = {kind: _append(self.context, kind.name, kind.context) for kind in kinds}
        targets = [
            (self.features.index(f"{pool}.pull"), weights[kind].start, self.context.index(f"{pool}.total_pull"))
            for kind, pool in zip((kind for kind in kinds if kind.most_voters), pools, strict=True)
        ]
        self.targets = np.array(targets, _TARGET)  # for each kind that has voters


def _append(names: list[str], kind: str, inputs: Sequence[str]) -> slice:
    names += [f"{kind}.{name}" for name in inputs]
    assert len(set(names)) == len(names), f"{kind} uses a name twice"
    return slice(len(names) - len(inputs), len(names))
