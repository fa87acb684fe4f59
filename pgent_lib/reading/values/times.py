"""Times in UTC, from the ways in which tools and people write them."""

import datetime as dt
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.values.parsed import Parsed, as_text, is_absent

_UTC = pl.Datetime("us", "UTC")
_USUAL = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%a %b %d %H:%M:%S %z %Y", "%Y-%m-%d %H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f")

# Any other spelling is taken apart into date, clock and offset.
_PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<date>.+?)"
    r"(?:(?:T|,? | at )(?<clock>\d\d?:\d\d)(?<seconds>:\d\d(?:[.,]\d+)?)? ?(?<half>[ap]m)?"
    r" ?(?<utc>Z|UTC|GMT)? ?(?<offset>[-+]\d\d(?::?\d\d)?)?(?: (?<year>\d{4})| \(.*\))?)?$"
)
_COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)(?:T?([0-2]\d)([0-5]\d)([0-5]\d))"
_NUMERIC_DATE = r"^(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)\b"
_BARE_DATE = r"^(\w+[-/. ]\w+[-/., ]+\d+|\d{5}|\d{8})$"
_NAMED_MONTHS = ("%d %B %Y", "%B %d %Y")
_SPREADSHEET_DAYS, _SPREADSHEET_1970 = (25_569, 100_000), 25_569
_EPOCH_UNITS = {1e11: 1e6, 1e14: 1e3, 1e17: 1.0, 9e18: 1e-3}  # below each size: microseconds in one unit


@dataclass
class Times:
    """Reads the times of one source."""

    settings: ReadingSettings
    earliest: dt.datetime
    needs_clock: bool
    read_again: Callable[[], Iterable[pl.DataFrame]]  # the whole source's cells
    has_zoneless: bool = False

    def parse(self, cells: pl.DataFrame) -> Parsed:
        written = _written(cells)
        times = self._convert(written)
        latest = dt.datetime.now(dt.UTC) + dt.timedelta(days=1)
        faults = {"the time is missing": written.is_null()}
        if self.needs_clock and written.dtype == pl.String:
            # Among proper times, a bare date is how a spreadsheet writes midnight.
            is_bare = written.str.contains(_BARE_DATE)
            faults["the date has no time of day"] = is_bare & (2 * int(is_bare.sum()) > written.count())
        faults["the time is unreadable or skipped by daylight saving; write it like 2024-01-31T18:30:00Z"] = (
            times.is_null()
        )
        faults[f"the time is before {self.earliest.year} or in the future"] = (times < self.earliest) | (times > latest)
        return Parsed(times, faults)

    def _convert(self, written: pl.Series) -> pl.Series:
        if isinstance(written.dtype, pl.Datetime):
            return self._in_utc(written)
        if written.dtype.is_numeric():
            return self._from_numbers(written)
        times = pl.repeat(None, len(written), dtype=_UTC, eager=True)
        for parse in (self._from_usual, self._from_numbers, self._from_parts):
            rows = (times.is_null() & written.is_not_null()).arg_true()
            if len(rows):
                times.scatter(rows, parse(written.gather(rows)))
        return times

    def _in_utc(self, times: pl.Series) -> pl.Series:
        if getattr(times.dtype, "time_zone", None) is None:
            self.has_zoneless |= times.count() > 0
            times = times.dt.replace_time_zone(self.settings.timezone, ambiguous="earliest", non_existent="null")
        return times.cast(_UTC)

    def _from_usual(self, text: pl.Series) -> pl.Series:
        """The quick way, for a column that is spelled throughout as programs spell it."""
        text = text.set(~text.str.contains(r"^(\d{4}-|[A-Z])"), None)
        spelling = max(_USUAL, key=lambda usual: text.head(16).str.to_datetime(usual, strict=False).count())
        return self._in_utc(text.str.to_datetime(spelling, time_unit="us", strict=False, cache=False))

    def _from_numbers(self, written: pl.Series) -> pl.Series:
        """Since 1970 in any unit, or a spreadsheet's count of days. For real dates their sizes do not overlap."""
        if written.dtype == pl.String:
            written = written.str.replace(",", ".", literal=True)
        number = pl.lit(written.cast(pl.Float64, strict=False))
        is_compact = written.cast(pl.String).str.contains(r"^(19|20)\d{12}$|^(19|20)\d{6}$")
        epoch = pl.coalesce(pl.when(number.abs() < size).then(number * unit) for size, unit in _EPOCH_UNITS.items())
        seconds = ((number - _SPREADSHEET_1970) * 86_400).round()
        both = pl.select(
            wall=pl.when(number.is_between(*_SPREADSHEET_DAYS))
            .then(seconds * 1e6)
            .cast(pl.Int64)
            .cast(pl.Datetime("us")),
            epoch=pl.when(~is_compact).then(epoch).round().cast(pl.Int64).cast(_UTC),
        )
        times = self._in_utc(both["wall"]).zip_with(both["wall"].is_not_null(), both["epoch"])
        return (
            times.scatter(is_compact.arg_true(), self._from_parts(written.filter(is_compact).cast(pl.String)))
            if is_compact.any()
            else times
        )

    def _from_parts(self, text: pl.Series) -> pl.Series:
        text = text.str.normalize("NFKC").str.replace_all(r"\s+", " ").str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6")
        parts = text.str.extract_groups(_PARTS).struct.unnest()
        clock = pl.col("clock").fill_null("00:00") + pl.col("seconds").fill_null(":00").str.replace(",", ".")
        time = (
            pl.when(pl.col("half").is_null())
            .then(clock.str.to_time("%H:%M:%S%.f", strict=False))
            .otherwise((clock + pl.col("half")).str.to_time("%I:%M:%S%.f%p", strict=False))
        )
        offset = pl.col("offset").fill_null(pl.when(pl.col("utc").is_not_null()).then(pl.lit("+00")))
        dates = self._dates(parts.select(pl.concat_str("date", "year", separator=" ", ignore_nulls=True)).to_series())
        wall = pl.lit(dates).dt.combine(time)
        both = parts.select(
            wall=pl.when(offset.is_null()).then(wall),
            exact=(wall.dt.to_string("%FT%T%.f") + offset).str.to_datetime(_USUAL[0], time_unit="us", strict=False),
        )
        return self._in_utc(both["wall"]).fill_null(both["exact"])

    def _dates(self, text: pl.Series) -> pl.Series:
        date = pl.lit(text.str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1 $2 $3").str.replace_all(r"[-/.,\s]+", " "))
        date = date.str.replace(r"^(\d\d? \w+|[A-Za-z]+ \d\d?) ([0-6]\d)$", "$1 20$2").str.replace(
            r"^(\d\d? \w+) ([7-9]\d)$", "$1 19$2"
        )
        spellings = [pl.when(date.str.contains(r"^\d{4} ")).then(date).str.to_date("%Y %m %d", strict=False)]
        year_last = pl.when(date.str.contains(r" \d{4}$")).then(date)
        orders = [*_NAMED_MONTHS, *([self._order] if text.str.contains(_NUMERIC_DATE).any() else [])]
        return pl.select(
            pl.coalesce(*spellings, *(year_last.str.to_date(order, strict=False) for order in orders))
        ).to_series()

    @cached_property
    def _order(self) -> str:
        """Of day and month. The whole source is asked, since its first rows may all be early in a month."""
        order: str = self.settings.date_order
        if order == "auto":
            order = _evident_order(_written(cells).cast(pl.String) for cells in self.read_again())
        return "%d %m %Y" if order == "day_first" else "%m %d %Y"


def _evident_order(columns: Iterable[pl.Series]) -> str:
    first, second = pl.col("1").cast(pl.Int32, strict=False), pl.col("3").cast(pl.Int32, strict=False)
    signs = {
        "day_first": (first > 12) & (second <= 12) | (pl.col("2") == "."),  # dots are not used month first
        "month_first": (second > 12) & (first <= 12),
        "matters": first != second,
    }
    parts = (column.str.extract_groups(_NUMERIC_DATE).struct.unnest() for column in columns)
    seen = pl.concat([part.select(**signs).max() for part in parts]).select(pl.all().any()).row(0, named=True)
    if seen["matters"] and seen["day_first"] == seen["month_first"]:
        cause = (
            "are written both day first and month first" if seen["day_first"] else "could be day first or month first"
        )
        raise PgentError(f"its dates, like 01/02/2024, {cause}. Use --set reading.date_order=day_first or month_first.")
    return "month_first" if seen["month_first"] else "day_first"


def _written(cells: pl.DataFrame) -> pl.Series:
    """The time column, joined to the date column where it holds only a clock, and to a column of offsets."""
    times = cells["time"]
    if isinstance(times.dtype, pl.Datetime) or times.dtype.is_numeric():
        return times
    times = as_text(times)
    if not is_absent(cells["date"]):
        joined = as_text(cells["date"]).str.replace(r"[ T]00:00:00[.0]*$", "") + " " + times
        times = joined.zip_with(times.str.contains(r"^\d\d?:\d\d").fill_null(False), times)
    if is_absent(cells["offset"]):
        return times
    offsets = as_text(cells["offset"]).str.extract(r"^([-+]\d\d:?\d\d)$").fill_null("")
    return (times + offsets).zip_with(times.str.contains(r"[ T]\d\d?:\d\d(:\d\d)?$").fill_null(False), times)
