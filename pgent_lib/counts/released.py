"""Released counts: the noisy sums, and the estimates that follow from them and from public facts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.slots import number_of
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.counting import bounds_of, tabulate, who_posted
from pgent_lib.counts.estimate import estimate
from pgent_lib.counts.gathering import Gathered
from pgent_lib.counts.mechanism import measure_sums, standard_error
from pgent_lib.counts.pattern import usual_pattern
from pgent_lib.counts.periods import period_of
from pgent_lib.counts.sums import Sums
from pgent_lib.counts.weights import weigh
from pgent_lib.places.settings import CitySettings

NOISE_ERRORS = 3  # standard errors; noise alone lifts one empty area in 140 above that


class Released(NamedTuple):
    """The rows of `count_releases` and `area_counts`, but for the columns that describe the whole series."""

    terms: pl.DataFrame
    counts: pl.DataFrame

    @property
    def periods(self) -> list[range]:
        return periods_in(self.terms)


def periods_in(terms: pl.DataFrame) -> list[range]:
    return [range(number_of(start), number_of(until)) for start, until in terms["start", "until"].rows()]


def release_counts(
    gathered: Gathered,
    paid: pl.DataFrame,
    places: pl.DataFrame,
    areas: Areas,
    periods: Sequence[range],
    epsilon: float,
    earlier: Released,
    city: CitySettings,
) -> Released:
    """Draw the periods' sums over the `paid` turns. The series' `earlier` periods serve as baselines too."""
    measured = measure_sums(weigh(gathered.only(paid, periods), areas, periods), epsilon)
    in_areas, in_none, unplaced = np.split(measured.on_topic, [-2, -1], axis=1)
    payers = np.bincount(period_of(paid["start"], periods), minlength=len(periods))
    posted, *_ = who_posted(gathered.posts, periods)
    terms = bounds_of(periods, city.zone).with_columns(
        epsilon=pl.lit(epsilon, pl.Float64),
        released_share=pl.Series(np.where(posted > 0, payers / posted.clip(1), 1)).round_sig_figs(2),
        unplaced=unplaced.ravel(),
    )
    drawn = terms.select("start", "epsilon").join(
        pl.DataFrame({"area": [*areas.names, None]}), how="cross", maintain_order="left_right"
    )
    drawn = drawn.with_columns(
        measured=np.hstack([in_areas, in_none + unplaced]).ravel().round(3),
        standard_error=np.tile(np.sqrt([1] * len(areas) + [2]) * measured.standard_error, len(periods)),
    )

    series = Released(
        pl.concat([earlier.terms.select(terms.columns), terms]).sort("start"),
        pl.concat([earlier.counts.select(drawn.columns), drawn]).sort("start", "area", nulls_last=True),
    )
    pattern = usual_pattern(gathered.posts, places, areas, city.area)
    estimates = estimate(_sums(series, gathered.posts), pattern, series.periods, has_topic=gathered.has_topic)
    counts = drawn.hstack(tabulate(estimates, areas, series.periods, periods, city.zone).drop("start", "until", "area"))
    return Released(
        terms, counts.with_columns(within_noise=pl.col("measured") < NOISE_ERRORS * pl.col("standard_error"))
    )


def _sums(series: Released, posts: pl.DataFrame) -> Sums:
    """From the stored rows, so that no exact sum can reach an estimate."""
    epsilon, share, unplaced = series.terms["epsilon", "released_share", "unplaced"].to_numpy().T
    located = series.counts["measured"].to_numpy(writable=True).reshape(len(series.terms), -1)
    located[:, -1] -= unplaced
    return Sums(located, unplaced, standard_error(epsilon), share, *who_posted(posts, series.periods))
