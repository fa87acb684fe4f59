"""The geotags that an event stage reads: those inside the city, in time order, with plane coordinates."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pgent_lib.core.geometry import Plane
from pgent_lib.core.posts import in_time_order, inside, slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.settings import Settings


def clip(geotags: pl.DataFrame, numbers: Sequence[int] | np.ndarray, days: int, settings: Settings) -> pl.DataFrame:
    """The city's geotags from `days` before the first slot number to the last, with slot_number, x and y added."""
    first, last = (int(np.min(numbers)) - days * SLOTS_PER_DAY, int(np.max(numbers))) if len(numbers) else (0, -1)
    geotags = geotags.with_columns(slot_number()).filter(
        pl.col("slot_number").is_between(first, last), inside(settings.city.area)
    )
    return with_metres(in_time_order(geotags), settings)


def with_metres(places: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Add x and y to a frame of lat and lon."""
    x, y = Plane.around(settings.city.area).to_metres(places["lat"].to_numpy(), places["lon"].to_numpy())
    return places.with_columns(x=x, y=y)
