"""Density seeds: the busy places of the archive before each week."""

import datetime as dt
from collections.abc import Sequence

import numpy as np
import polars as pl

from pgent_lib.catalog.events import SEEDS
from pgent_lib.core.geometry import Plane
from pgent_lib.core.slots import SLOTS_PER_DAY, number_of
from pgent_lib.events.archive import clip
from pgent_lib.events.density_peaks import find_peaks
from pgent_lib.events.not_places import as_of
from pgent_lib.settings import Settings

SCHEMA = SEEDS.schema(without=("slot",))


def find_seeds(geotags: pl.DataFrame, weeks: Sequence[dt.datetime], settings: Settings) -> pl.DataFrame:
    """Each week's seeds, numbered from the most prominent. A week with no geotags before it has none."""
    options = settings.seeds
    archive = clip(geotags, [number_of(week) for week in weeks], options.history_days, settings)
    numbers, spots = archive["slot_number"].to_numpy(), archive.select("x", "y", "^void_from$")
    frames = [pl.DataFrame(schema=SCHEMA)]
    for week in weeks:
        end = number_of(week)
        first, stop = np.searchsorted(numbers, [end - options.history_days * SLOTS_PER_DAY, end])
        before = as_of(spots[first:stop], week)
        peaks = find_peaks(
            before["x"].to_numpy(),
            before["y"].to_numpy(),
            eps=settings.clusters.eps_m,
            cover_share=options.cover_share,
            max_peaks=options.max_seeds,
        )
        lat, lon = Plane.around(settings.city.area).to_degrees(peaks.x, peaks.y)
        columns = [np.full(len(lat), np.datetime64(week, "us")), np.arange(len(lat)), lat, lon, *peaks[2:]]
        frames.append(pl.DataFrame(columns, schema=SCHEMA, orient="col"))
    return pl.concat(frames)
