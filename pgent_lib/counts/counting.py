"""Exact counts: posts in, a row for each period and area out."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pgent_lib.catalog.counts import AREA, ESTIMATES, START, UNTIL
from pgent_lib.catalog.table import polars_schema
from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.estimate import Estimates, estimate
from pgent_lib.counts.gathering import Gathered
from pgent_lib.counts.pattern import usual_pattern
from pgent_lib.counts.periods import period_of, with_neighbours
from pgent_lib.counts.sums import Sums
from pgent_lib.counts.weights import numbered, weigh
from pgent_lib.places.settings import CitySettings

MAX_ROWS = 5_000_000
SCHEMA = polars_schema(AREA, START, *ESTIMATES, UNTIL)


def count_authors(
    gathered: Gathered,
    places: pl.DataFrame,
    areas: Areas,
    asked: Sequence[range],
    geocoded: Sequence[int],
    city: CitySettings,
) -> pl.DataFrame:
    """Baselines come from all periods of the `geocoded` slots, asked for or not."""
    require_size(len(areas), asked)
    periods = with_neighbours(asked, geocoded, most=MAX_ROWS // len(areas))
    located, unplaced = weigh(gathered, areas, periods).exact_sums()
    sums = Sums(located, unplaced, np.zeros(len(periods)), np.ones(len(periods)), *who_posted(gathered.posts, periods))
    pattern = usual_pattern(gathered.posts, places, areas, city.area)
    return tabulate(estimate(sums, pattern, periods, has_topic=gathered.has_topic), areas, periods, asked, city.zone)


def require_size(areas: int, periods: Sequence[range]) -> None:
    if areas * len(periods) > MAX_ROWS:
        raise PgentError(
            f"{areas:,} areas in {len(periods):,} periods make more than the limit of {MAX_ROWS:,} counts. "
            "Choose a longer --period or larger areas, or narrow --from and --to."
        )


def who_posted(posts: pl.DataFrame, periods: Sequence[range]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The last three parts of `Sums`. They follow from who posted and who geotagged when, which is public."""
    period = period_of(posts["slot_number"], periods)
    within = period >= 0
    turns, turn = numbered(posts["author"].to_numpy()[within] * len(periods) + period[within])
    each = 1 / np.bincount(turn)
    posted, weight, untagged = (
        np.bincount(turns % len(periods), amounts, len(periods))
        for amounts in (None, each, each * np.bincount(turn, posts["lat"].is_null().to_numpy()[within]))
    )
    return posted, weight / posted.clip(1), untagged / posted.clip(1)


def tabulate(
    estimates: Estimates, areas: Areas, periods: Sequence[range], asked: Sequence[range], zone: str
) -> pl.DataFrame:
    """For each of the periods that is asked for: its areas in their order, and then the authors in none."""
    numbers, chosen = estimates._asdict(), period_of([period.start for period in asked], periods)
    period, area = np.indices((len(asked), len(areas) + 1)).reshape(2, -1)
    rows = bounds_of(asked, zone)[period].with_columns(
        *(pl.Series(name, values[chosen].ravel(), nan_to_null=True).round(3) for name, values in numbers.items()),
        area=pl.Series([*areas.names, None]).gather(area),
    )
    return rows.select(SCHEMA.names()).cast(SCHEMA)


def bounds_of(periods: Sequence[range], zone: str) -> pl.DataFrame:
    ends = [(slots.name_of(period.start, zone), slots.name_of(period.stop, zone)) for period in periods]
    return pl.DataFrame(ends, polars_schema(START, UNTIL), orient="row")
