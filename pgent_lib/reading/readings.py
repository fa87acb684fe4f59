"""Sensor readings from a table, JSON or GeoJSON."""

import datetime as dt
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from pgent_lib.reading.cells import read_cells
from pgent_lib.reading.columns import READINGS
from pgent_lib.reading.rejection import Tally, read_sources
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.sources import Source
from pgent_lib.reading.values.ids import parse_ids
from pgent_lib.reading.values.numbers import parse_values
from pgent_lib.reading.values.places import Places
from pgent_lib.reading.values.times import Times

EARLIEST = dt.datetime(1971, 1, 1, tzinfo=dt.UTC)  # a sensor whose clock is not set starts in 1970


class Batch(NamedTuple):
    readings: pl.DataFrame  # contributor, time (UTC), lat, lon, value
    rejected: pl.DataFrame  # file, line, reason


def read_readings(path: str | Path, settings: ReadingSettings, *, row_is_person: bool = False) -> Iterator[Batch]:
    """With `row_is_person`, a file may lack the contributor column, and `contributor` is then null.

    A column that is there is used all the same, since ignoring it would let one person count many times.
    """
    return read_sources(path, "readings", settings, partial(_batches, row_is_person=row_is_person))


def _batches(source: Source, settings: ReadingSettings, *, row_is_person: bool) -> Iterator[Batch]:
    read = partial(read_cells, source, READINGS.without("contributor") if row_is_person else READINGS, settings)
    times = Times(settings, EARLIEST, needs_clock=False, read_again=read)
    places, tally = Places(chosen_by_user=bool(settings.lat_column)), Tally(source.name)
    for cells in read():
        contributor, faults = parse_ids(cells["contributor"], "contributor")
        if row_is_person:
            faults = {reason: mask & contributor.is_not_null() for reason, mask in faults.items()}
        time, time_faults = times.parse(cells)
        lat, lon, place_faults = places.parse(cells)
        value, value_faults = parse_values(cells["value"], cells["lat"], settings.decimal_mark)
        faults |= time_faults | place_faults | value_faults
        faults |= {"the position is missing or 0, 0": lat.is_null(), "the value is missing": value.is_null()}
        rows = pl.DataFrame({"contributor": contributor, "time": time, "lat": lat, "lon": lon, "value": value})
        yield Batch(*tally.split(rows, cells, faults))
        if tally.is_hopeless:
            break
    places.check()
    tally.check()
