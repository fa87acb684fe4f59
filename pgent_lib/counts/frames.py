"""Counts straight from frames, without a home."""

from typing import Any

import polars as pl

from pgent_lib.catalog.places import PLACES
from pgent_lib.core.posts import slot_number
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.boundaries import for_city
from pgent_lib.counts.counting import count_authors
from pgent_lib.counts.gathering import gather
from pgent_lib.counts.periods import asked_periods
from pgent_lib.counts.question import Scope
from pgent_lib.places.settings import CitySettings


def count_by_area(
    posts: pl.DataFrame,
    geocodes: pl.DataFrame,
    not_places: pl.DataFrame,
    places: pl.DataFrame | None,
    areas: Areas,
    city: CitySettings,
    **stated: Any,
) -> pl.DataFrame:
    """The table of `pgent counts`. `stated` may give `period`, `topic`, `first_day` and `last_day`."""
    scope = Scope.parse(stated, "the counts")
    numbers = posts.select(slot_number()).to_series()
    archive = range(numbers.min(), numbers.max() + 1)  # type: ignore[arg-type, operator]
    periods = asked_periods(scope.period, scope.first_day, scope.last_day, archive)
    gathered = gather(posts, geocodes, not_places, city.area, scope.topic)
    places = PLACES.schema().to_frame() if places is None else places
    return count_authors(gathered, places, for_city(areas, city.area), periods, archive, city)
