"""Read sensor readings from a table, JSON or GeoJSON. No row changes how another's number or date is read."""

import datetime as dt
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.cells import read_cells
from pgent_lib.reading.columns import READINGS
from pgent_lib.reading.coordinates import CoordinateParser
from pgent_lib.reading.datums import in_wgs84
from pgent_lib.reading.ids import parse_ids
from pgent_lib.reading.rejects import RowCounter, read_sources
from pgent_lib.reading.sources import Source
from pgent_lib.reading.timestamps import TimeParser, zone_ambiguity
from pgent_lib.reading.values import as_text, parse_values
from pgent_lib.settings import ReadingSettings

EARLIEST = dt.datetime(1971, 1, 1, tzinfo=dt.UTC)  # a sensor whose clock is not set starts in 1970

_UNITS_NAMED = 5


class ReadingBatch(NamedTuple):
    readings: pl.DataFrame  # contributor, time (UTC), lat, lon, value
    rejected: pl.DataFrame  # file, line, reason
    notes: set[str]  # for the user, about its file so far


def read_readings(
    path: str | Path,
    settings: ReadingSettings,
    *,
    row_is_person: bool = False,
    city_zone: str | None = None,
    units: set[str] | None = None,
) -> Iterator[ReadingBatch]:
    """Read a file in batches. `units` collects the units of all the files that make one map.

    With `row_is_person`, a file may lack the contributor column, and `contributor` is then null. A column that is
    there is used all the same, since ignoring it would let one person count many times.
    """
    seen = set() if units is None else units
    return read_sources(path, "readings", settings, lambda it: _batches(it, settings, row_is_person, city_zone, seen))


def _batches(
    source: Source, settings: ReadingSettings, row_is_person: bool, city_zone: str | None, units: set[str]
) -> Iterator[ReadingBatch]:
    times = TimeParser(source, settings, city_zone, EARLIEST, read_again=None)
    coordinates, counter = CoordinateParser(settings, independent_rows=True), RowCounter(source.name)
    is_all_left_out = None
    for every in read_cells(source, READINGS.without("contributor") if row_is_person else READINGS, settings):
        cells = _of_one_unit(every, settings.unit, units)
        is_all_left_out = is_all_left_out is not False and cells.is_empty()
        contributor, faults = parse_ids(cells["contributor"], "contributor")
        if row_is_person:
            faults = {reason: mask & contributor.is_not_null() for reason, mask in faults.items()}
        when, time_faults = times.parse(cells)
        if ambiguity := zone_ambiguity(when.filter("is_zoneless")["time"], city_zone):
            raise PgentError(ambiguity)
        where, place_faults = coordinates.parse(cells)
        written, where = where, in_wgs84(where, settings.datum, source.notes)
        if settings.datum and not where.equals(written):  # the setting may have been meant for the posts
            source.notes.add(f"Its positions were converted from {settings.datum}, as reading.datum says.")
        value, value_faults = parse_values(cells["value"], cells.select("lat", "lon"), settings.decimal_mark)
        faults |= time_faults | place_faults | value_faults
        faults |= {"the position is missing or 0, 0": where["lat"].is_null(), "the value is missing": value.is_null()}
        rows = pl.select(contributor=contributor, time=when["time"], lat=where["lat"], lon=where["lon"], value=value)
        yield ReadingBatch(*counter.split(rows, cells, faults), source.notes)
        if counter.should_give_up:
            break
    coordinates.check()
    counter.check()
    if is_all_left_out:
        raise PgentError(f"no reading has the unit {settings.unit}. Choose another with --set reading.unit=UNIT.")


def _of_one_unit(cells: pl.DataFrame, chosen: str | None, seen: set[str]) -> pl.DataFrame:
    unit = as_text(cells["unit"]).str.normalize("NFKC")
    if chosen:
        wanted = pl.Series([chosen]).str.normalize("NFKC").item()
        is_kept = (unit == wanted) | cells["fault"].is_not_null()
        return cells if cells["unit"].dtype == pl.Null else cells.filter(is_kept)
    seen.update(unit.filter(cells["fault"].is_null()).drop_nulls().unique())
    if len(seen) > 1:
        named = ", ".join(name[:12] for name in sorted(seen)[:_UNITS_NAMED])
        raise PgentError(
            f"the readings are in {len(seen):,} units ({named}), which one map cannot average. "
            "Choose one with --set reading.unit=UNIT."
        )
    return cells
