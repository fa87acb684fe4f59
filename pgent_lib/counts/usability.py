"""Whether a release's noise would drown its counts, and what would mend that. It is exact, for the preview."""

from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np

from pgent_lib.counts.areas import Areas
from pgent_lib.counts.boundaries import expected_hexagons, hexagons
from pgent_lib.counts.gathering import Gathered
from pgent_lib.counts.periods import Period, periods_over
from pgent_lib.counts.weights import Regions, weigh

USABLE = 3  # a typical count of this many standard errors
_RESOLUTIONS = range(9, 4, -1)  # from blocks to towns


def typical_count(gathered: Gathered, areas: Regions, periods: Sequence[range]) -> float:
    """Half of the located authors are in counts of at least this many."""
    located, _ = weigh(gathered, areas, periods).exact_sums()
    counts = located[:, :-1].ravel()
    return float(np.quantile(counts, 0.5, weights=counts, method="inverted_cdf")) if counts.any() else 0.0


def longer_period(
    gathered: Gathered, areas: Regions, period: Period, periods: Sequence[range], error: float
) -> Iterator[str]:
    """The shortest that would do, if any, with its error as a share of a typical count."""
    names, span = get_args(Period), range(periods[0].start, periods[-1].stop)
    for longer in names[names.index(period) + 1 :]:
        count = typical_count(gathered, areas, periods_over(longer, span, [own.start for own in periods]))
        if count >= USABLE * error:
            yield f"--period {longer} ({error / count:.0%})"
            return


def larger_areas(gathered: Gathered, areas: Areas, periods: Sequence[range], error: float) -> Iterator[str]:
    """The finest hexagons that would do, if any."""
    for resolution in _RESOLUTIONS:
        if expected_hexagons(resolution, areas.box) < len(areas):
            count = typical_count(gathered, hexagons(resolution, areas.box), periods)
            if count >= USABLE * error:
                yield f"larger areas, such as --by h3:{resolution} ({error / count:.0%})"
                return
