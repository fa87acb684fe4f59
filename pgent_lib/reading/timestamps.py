"""Parse times into UTC, from the many ways in which tools and people write them. A time zone is never guessed."""

import datetime as dt
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from zoneinfo import available_timezones

import polars as pl
import pyarrow as pa

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.columns import POSTS, describe_missing
from pgent_lib.reading.rejects import NOT_A_POST
from pgent_lib.reading.sources import Source
from pgent_lib.reading.values import all_null, as_text, nulls
from pgent_lib.settings import ReadingSettings

_NAIVE = pl.Datetime("us")

UTC = pl.Datetime("us", "UTC")
_WRITTEN = pl.Schema({"exact": UTC, "wall": _NAIVE, "label": pl.String()})  # an instant, or a clock and its zone's name
_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:]{8}(\.[0-9]{1,6})?(Z|[-+][0-9]{2}(:?[0-9]{2})?)$"
_WITH_OFFSET = "%Y-%m-%dT%H:%M:%S%.f%#z"
_USUAL = (_WITH_OFFSET, "%a %b %d %H:%M:%S %z %Y", "%Y-%m-%d %H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f")

# Any other spelling is taken apart into date, clock and zone.
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_PARTS = (
    rf"(?i)^(?:{_WEEKDAY},? )?(?<date>.+?)"
    r"(?:(?:T|,? | at | [-·] )(?<clock>\d\d?:\d\d)(?<seconds>:\d\d(?:[.,]\d+)?)? ?(?<half>[ap]\.?m\b\.?)?"
    r" ?(?<utc>Z|UTC|GMT)? ?(?<offset>[-+]\d\d?(?::?\d\d)?)?Z?"
    r"(?: ?\[?(?<label>(?-i:[A-Z]{2,5})|[a-z]+(?:/[\w+-]+)+|[^\d\s(]+(?: \D+)+|[\p{L}--\p{Latin}]+)\]?)?"
    rf"(?: (?<year>\d{{4}})| \(.*\)| {_WEEKDAY})?)?$"
)
_COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)(?:T?([0-2]\d)([0-5]\d)([0-5]\d))"
_NUMERIC_DATE = r"^(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)\b"
_BARE_DATE = r"^(\w+[-/. ]\w+[-/., ]+\d+|\d{5}|\d{8})$"
_DATE_AND_CLOCK = r"[0-9][T ][0-9]{1,2}:[0-9]{2}"
_AT_MIDNIGHT = r"[ T]0?0:00(:00[.0]*)?$"
_NO_CLOCK = "the date has no time of day"
_NAMED_MONTHS = ("%d %B %Y", "%B %d %Y")
_ORDERS = {"day_first": "%d %m %Y", "month_first": "%m %d %Y"}
_SPREADSHEET_DAYS, _SPREADSHEET_1970, _DAYS_1900_TO_1904 = (25_569, 100_000), 25_569, 1_462
_EPOCH_UNITS = {1e11: 1e6, 1e14: 1e3, 1e17: 1.0, 9e18: 1e-3}  # below each size: microseconds in one unit
_ABBREVIATIONS_NAMED = 5
_ABBREVIATION = r"^[A-Z]{2,5}$"

_TWITTER_EPOCH_MS, _SNOWFLAKE_BITS = 1_288_834_974_657, 22
_FIRST_SNOWFLAKE = 10**14  # ids before November 2010 were counted, not made from the time
# Other platforms' long ids, such as Weibo's, Facebook's and Mastodon's, would pass for tweets of 2010 and 2011. A
# tweet's last 12 bits count those of its millisecond, so they are low.
_FIRST_UNMISTAKABLE, _SEQUENCE_BITS, _LOW_SEQUENCE = 15 * 10**16, 12, 128
_DAY_IN_ANY_ZONE = dt.timedelta(hours=38)
_QUARTER_S, _WIDEST_OFFSET_S = 900, 14 * 3600
_WALL = pl.col("wall")


@dataclass
class TimeParser:
    """Parses the times of one source."""

    source: Source
    settings: ReadingSettings
    city_zone: str | None
    earliest: dt.datetime
    # The whole source's cells. None for sensor readings, where no row may tell how another is read.
    read_again: Callable[[], Iterable[pl.DataFrame]] | None

    def parse(
        self, cells: pl.DataFrame, post_ids: pl.Series | None = None
    ) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
        """Return `time`, `is_zoneless` and the time as `written`, and the faults."""
        written = self._written(cells)
        parts = self._convert(written, from_1904=not all_null(cells["from_1904"]))
        when = parts.select(time="exact", is_zoneless=False, abbreviation="label")
        if not all_null(parts["wall"]):
            reference = self.exact(cells["epoch"])
            reference = reference if post_ids is None else reference.fill_null(snowflake_times(post_ids))
            when = _localize(parts.with_columns(reference=reference), cells, self.settings.timezone, self.city_zone)
            when = when.with_columns(pl.col("time").fill_null(parts["exact"]))
            if when["contradicts_id"].any():
                self.source.notes.add(
                    f"Times were read in reading.timezone, {self.settings.timezone}, but the posts' ids say otherwise. "
                    "To go by the ids, read them again with --set reading.timezone= (empty)."
                )
        as_written = parts["wall"].fill_null(parts["exact"].dt.replace_time_zone(None)).alias("written")
        when, faults = when.hstack([as_written]), self._faults(written, when)
        if post_ids is not None and (_NO_CLOCK in faults or not all_null(cells["has_no_time"])):
            when, faults = self._from_ids(when, faults, cells, post_ids)
        return when["time", "is_zoneless", "written"], faults

    def exact(self, written: pl.Series) -> pl.Series:
        """Parse a secondary column of times. Those without a zone become null."""
        return nulls(written, UTC) if all_null(written) else self._convert(written, from_1904=False)["exact"]

    def _from_ids(
        self, when: pl.DataFrame, faults: dict[str, pl.Series], cells: pl.DataFrame, post_ids: pl.Series
    ) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
        """Give the time in its tweet's id to each post that has no time, or only that time's date."""
        times, lacks_time = _tweet_times(post_ids), cells["has_no_time"].is_not_null()
        is_that_day = ((times - when["time"]).abs() < _DAY_IN_ANY_ZONE) & faults.get(_NO_CLOCK, False)
        is_told = ((lacks_time | is_that_day) & times.is_not_null()).fill_null(False)
        if is_told.any():
            self.source.notes.add("The posts have no times of day, so these were taken from the tweets' ids.")
        is_untold, is_other_table = lacks_time & ~is_told, cells["has_no_author"].is_not_null()
        cause = f"no tweet's id to tell the time, and {describe_missing(['time'], POSTS, self.settings)}"
        faults = {NOT_A_POST + cause: is_untold & is_other_table, f"the row has {cause}": is_untold} | {
            reason: mask & ~is_told for reason, mask in faults.items()
        }
        when = when.with_columns(time=times.zip_with(is_told, when["time"]), is_zoneless=when["is_zoneless"] & ~is_told)
        return when, faults

    def _faults(self, written: pl.Series, when: pl.DataFrame) -> dict[str, pl.Series]:
        times, latest = when["time"], dt.datetime.now(dt.UTC) + dt.timedelta(days=1)
        faults = {"the time is missing": written.is_null()}
        may_be_dates = self.read_again and (written.dtype == pl.String or written.dtype.is_numeric())
        if may_be_dates and not written.cast(pl.String).str.contains(":", literal=True).all():
            # Among proper times, a bare date is how a spreadsheet writes midnight.
            is_bare = written.cast(pl.String).str.contains(_BARE_DATE)
            faults[_NO_CLOCK] = is_bare & (2 * int(is_bare.sum()) > written.count())
        unexplained = when["abbreviation"].filter(times.is_null()).drop_nulls()
        for name in unexplained.unique(maintain_order=True).head(_ABBREVIATIONS_NAMED):
            reason = f"several zones may be called {name}; name one that used it then with --set reading.timezone=ZONE"
            reason += f", since {self.settings.timezone} did not" * bool(self.settings.timezone)
            faults[reason] = times.is_null() & (when["abbreviation"] == name)
        unreadable = "the time is unreadable or skipped by daylight saving; write it like 2024-01-31T18:30:00Z"
        faults[unreadable] = times.is_null()
        faults[f"the time is before {self.earliest.year} or in the future"] = (times < self.earliest) | (times > latest)
        return faults

    def _written(self, cells: pl.DataFrame) -> pl.Series:
        """The time column or, where it holds only a date or only a clock, the two joined."""
        times = cells["time"]
        if isinstance(times.dtype, pl.Datetime):
            is_whole = bool(times.dtype.time_zone) or (times.dt.time() != dt.time()).all()
        else:
            is_whole = times.dtype == pl.String and times.str.contains(_DATE_AND_CLOCK).all()
            is_whole = is_whole and not times.str.contains(_AT_MIDNIGHT).any()
        if is_whole or all(all_null(cells[field]) for field in ("date", "clock", "hour")):
            return times if is_whole or times.dtype == pl.Datetime or times.dtype.is_numeric() else as_text(times)
        times, is_hhmm = as_text(times), not all_null(cells["hhmm"])
        own, other = (self._clocks(clocks, is_hhmm=is_hhmm) for clocks in (times, as_text(cells["clock"])))
        other = other.fill_null(as_text(cells["hour"]).str.extract(r"^(\d\d?)(?::00|\.0)?$") + ":00")
        dates = as_text(cells["date"]).zip_with(own.is_not_null(), times).str.replace(_AT_MIDNIGHT, "")
        dates = pl.select(pl.when(dates.str.contains(_BARE_DATE)).then(dates)).to_series()
        days = dates.str.extract(r"^(\d{5})$").cast(pl.Int32, strict=False) - _SPREADSHEET_1970
        days += _DAYS_1900_TO_1904 * (not all_null(cells["from_1904"]))
        return (days.cast(pl.Date).cast(pl.String).fill_null(dates) + " " + own.fill_null(other)).fill_null(times)

    def _clocks(self, text: pl.Series, *, is_hhmm: bool) -> pl.Series:
        """Parse the cells that are a time of day. A spreadsheet drops HHMM's leading zeros, so 7 may be an hour."""
        number = text.str.extract(r"^(\d{1,4})(?:\.0)?$")
        could_be_hour = number.str.len_bytes().le(2) & number.cast(pl.Int32, strict=False).is_between(1, 23)
        if not (is_hhmm or (self.read_again and (number.str.len_bytes() > 2).any())):
            number = number.set(could_be_hour.fill_null(False), None)
        digits = number.str.zfill(4).fill_null(text.str.extract(r"^([0-2]\d[0-5]\d[0-5]\d)$"))
        from_digits = digits.str.replace(r"^(\d\d)(\d\d)", "$1:$2:").str.strip_suffix(":")
        part_of_day = text.str.extract(r"^(0[.,]\d+)$").str.replace(",", ".").cast(pl.Float64, strict=False)
        from_part = ((part_of_day * 86_400).round().clip(0, 86_399) * 1e9).cast(pl.Int64).cast(pl.Time).cast(pl.String)
        return text.str.extract(r"^(\d\d?:\d\d.*)").fill_null(from_digits).fill_null(from_part)

    def _convert(self, written: pl.Series, *, from_1904: bool) -> pl.DataFrame:
        if isinstance(written.dtype, pl.Datetime):
            return _as_written(written)
        if written.dtype.is_numeric():
            return self._from_numbers(written, from_1904)
        text = written.cast(pl.String)
        parts = _from_usual(text)
        for parse in (lambda text: self._from_numbers(text, from_1904), self._from_parts):
            if len(rows := (parts["exact"].is_null() & parts["wall"].is_null() & text.is_not_null()).arg_true()):
                found = parse(text.gather(rows))
                parts = pl.DataFrame([column.scatter(rows, found[column.name]) for column in parts])
        return parts

    def _from_numbers(self, written: pl.Series, from_1904: bool) -> pl.DataFrame:
        """Parse times since 1970 in any unit, or a spreadsheet's count of days. Their sizes do not overlap."""
        if written.dtype == pl.String:
            written = written.str.replace(",", ".", literal=True)
        number = pl.lit(written.cast(pl.Float64, strict=False).fill_nan(None))
        is_compact = written.cast(pl.String).str.contains(r"^(19|20)\d{12}$|^(19|20)\d{6}$")
        is_days = number.is_between(*_SPREADSHEET_DAYS)
        epoch = pl.coalesce(pl.when(number.abs() < size).then(number * unit) for size, unit in _EPOCH_UNITS.items())
        seconds = ((number + from_1904 * _DAYS_1900_TO_1904 - _SPREADSHEET_1970) * 86_400).round()
        parts = pl.select(
            exact=pl.when(~is_compact & ~is_days).then(epoch).round().cast(pl.Int64).cast(UTC),
            wall=pl.when(is_days).then(seconds * 1e6).cast(pl.Int64).cast(_NAIVE),
            label=nulls(written),
        )
        if len(rows := is_compact.arg_true()):
            parts = parts.with_columns(parts["wall"].scatter(rows, self._from_parts(as_text(written[rows]))["wall"]))
        return parts

    def _from_parts(self, text: pl.Series) -> pl.DataFrame:
        text = text.str.strip_chars().str.head(100).str.normalize("NFKC").str.replace_all(r"\s+", " ")
        parts = text.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6").str.extract_groups(_PARTS).struct.unnest()
        clock = pl.col("clock").fill_null("00:00") + pl.col("seconds").fill_null(":00").str.replace(",", ".")
        half = pl.col("half").str.replace_all(".", "", literal=True)
        time = (
            pl.when(half.is_null())
            .then(clock.str.to_time("%H:%M:%S%.f", strict=False))
            .otherwise((clock + half).str.to_time("%I:%M:%S%.f%p", strict=False))
        )
        offset = pl.col("offset").str.replace(r"^([-+])(\d)(:?\d\d)?$", "${1}0$2$3")
        offset = offset.fill_null(pl.when(pl.col("utc").is_not_null(), pl.col("label").is_null()).then(pl.lit("+00")))
        dates = self._dates(parts.select(pl.concat_str("date", "year", separator=" ", ignore_nulls=True)).to_series())
        wall = pl.lit(dates).dt.combine(time)
        return parts.select(
            exact=(wall.dt.to_string("%FT%T%.f") + offset).str.to_datetime(_WITH_OFFSET, time_unit="us", strict=False),
            wall=pl.when(offset.is_null()).then(wall),
            label=pl.when(offset.is_null() & wall.is_not_null()).then("label"),
        ).cast(_WRITTEN)

    def _dates(self, text: pl.Series) -> pl.Series:
        date = pl.lit(text.str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1 $2 $3").str.replace_all(r"[-/.,\s年月日]+", " "))
        date = date.str.strip_chars().str.replace(r"^(\d\d? \w+|[A-Za-z]+ \d\d?) ([0-6]\d)$", "$1 20$2")
        date = date.str.replace(r"^(\d\d? \w+) ([7-9]\d)$", "$1 19$2")
        spellings = [pl.when(date.str.contains(r"^\d{4} ")).then(date).str.to_date("%Y %m %d", strict=False)]
        year_last = pl.when(date.str.contains(r" \d{4}$")).then(date)
        orders = [*_NAMED_MONTHS, *(self._orders(text) if text.str.contains(_NUMERIC_DATE).any() else [])]
        spellings += [year_last.str.to_date(order, strict=False) for order in orders]
        return pl.select(pl.coalesce(spellings)).to_series()

    def _orders(self, dates: pl.Series) -> list[str]:
        """The formats to try for dates such as 01/02/2024."""
        if self.settings.date_order != "auto":
            return [_ORDERS[self.settings.date_order]]
        if self.read_again:
            return [_ORDERS[self._order_of_source]]
        signs = _order_evidence(dates)
        if (signs["matters"] & ~signs["day_first"] & ~signs["month_first"]).any():
            raise _unclear_order("could be day first or month first")
        return list(_ORDERS.values())

    @cached_property
    def _order_of_source(self) -> str:
        """Whether days or months come first. It reads the whole source, since its first dates may all be unclear."""
        assert self.read_again
        signs = [_order_evidence(self._written(cells).cast(pl.String)).max() for cells in self.read_again()]
        seen = pl.concat(signs).select(pl.all().any()).row(0, named=True)
        if seen["matters"] and seen["day_first"] == seen["month_first"]:
            both = "are written both day first and month first"
            raise _unclear_order(both if seen["day_first"] else "could be day first or month first")
        return "month_first" if seen["month_first"] else "day_first"


def _as_written(times: pl.Series) -> pl.DataFrame:
    exact, wall = (times, nulls(times)) if getattr(times.dtype, "time_zone", None) else (nulls(times), times)
    return pl.DataFrame({"exact": exact.cast(UTC), "wall": wall.cast(_NAIVE), "label": nulls(times)})


def _from_usual(text: pl.Series) -> pl.DataFrame:
    """Parse the spellings that programs write, which is quick. Other cells become null."""
    if (is_iso := text.str.contains(_ISO)).any():
        with suppress(pa.ArrowInvalid):  # such as for 30 February
            iso = text if is_iso.all() else text.set(~is_iso.fill_null(True), None)
            return _as_written(pl.Series(iso.to_arrow().cast(pa.timestamp("us", "UTC"))))
    if not (is_usual := text.str.contains(r"^(\d{4}-|[A-Z])")).all():
        text = text.set(~is_usual.fill_null(True), None)
    spelling = max(_USUAL, key=lambda usual: text.head(16).str.to_datetime(usual, strict=False).count())
    return _as_written(text.str.to_datetime(spelling, time_unit="us", strict=False, cache=False))


def _order_evidence(dates: pl.Series) -> pl.DataFrame:
    first, second = pl.col("1").cast(pl.Int32, strict=False), pl.col("3").cast(pl.Int32, strict=False)
    parts = dates.str.extract_groups(_NUMERIC_DATE).struct.unnest()
    return parts.select(
        day_first=(first > 12) & (second <= 12) | (pl.col("2") == "."),  # dots are not used month first
        month_first=(second > 12) & (first <= 12),
        matters=(first != second) & ((first <= 12) | (second <= 12)),
    )


def _unclear_order(cause: str) -> PgentError:
    return PgentError(f"its dates, like 01/02/2024, {cause}. Use --set reading.date_order=day_first or month_first.")


def _localize(written: pl.DataFrame, cells: pl.DataFrame, setting: str | None, city_zone: str | None) -> pl.DataFrame:
    """Convert wall-clock times to UTC.

    `written` has `wall`, the `label` of any zone after it, and a `reference`: the same instant from the post's id or
    another column. The result has `time`, null where it cannot be told; `is_zoneless`, where it is taken as UTC for
    now; the row's zone `abbreviation`; and `contradicts_id`, where the setting overruled the reference.
    """
    listed = as_text(cells["zone"]).fill_null(as_text(cells["offset"]))
    label = written["label"].fill_null(listed.str.extract(f"({_ABBREVIATION})")).replace(["UTC", "GMT"], None)
    own = [zone for zone in (setting, city_zone) if zone]
    in_utc = _WALL.dt.replace_time_zone("UTC")
    abbreviation = label.str.extract(f"({_ABBREVIATION})")
    rows = written.with_columns(by_reference=_by_reference(), listed=listed, abbreviation=abbreviation)
    offset = pl.duration(seconds=_offset_s(cells))
    by_column = pl.coalesce(in_utc - offset, _by_name(listed, "listed"))
    explained = [
        pl.when(moment.dt.to_string("%Z") == pl.col("abbreviation")).then(moment.cast(UTC))
        for zone in (own if rows["abbreviation"].count() else ())
        for moment in (_local(zone, "earliest"), _local(zone, "latest"))
    ]
    has_no_label = pl.col("label").is_null()
    rows = rows.with_columns(
        stated=pl.coalesce(
            _by_name(written["label"], "label"),
            pl.when(cells["in_utc"].is_not_null() & has_no_label).then(in_utc),
            *explained,
            # Collectors write their own offset on the day of collecting, or the one in the author's profile.
            pl.when(by_column.is_not_null()).then(pl.coalesce("by_reference", by_column)),
        )
    )
    is_open = pl.col("stated").is_null() & pl.col("abbreviation").is_null() & has_no_label & _WALL.is_not_null()
    if not setting:
        is_zoneless = is_open & pl.col("by_reference").is_null()
        time = pl.coalesce("stated", "by_reference", pl.when(is_zoneless).then(in_utc))
        return rows.select("abbreviation", time=time, is_zoneless=is_zoneless, contradicts_id=pl.lit(False))
    first, second = (_local(setting, which).cast(UTC) for which in ("earliest", "latest"))
    by_setting = pl.when(is_open).then(pl.when(second == pl.col("by_reference")).then(second).otherwise(first))
    time = pl.coalesce("stated", by_setting, "by_reference")
    return rows.select(
        "abbreviation", time=time, is_zoneless=pl.lit(False), contradicts_id=by_setting != pl.col("by_reference")
    )


def _tweet_times(post_ids: pl.Series) -> pl.Series:
    """The instant inside each id that can be taken for a tweet's with no time to confirm it."""
    numbers, times = post_ids.cast(pl.Int64, strict=False), snowflake_times(post_ids)
    is_early = numbers.is_between(_FIRST_SNOWFLAKE, _FIRST_UNMISTAKABLE)
    are_tweets = 2 * int((is_early & (numbers % 2**_SEQUENCE_BITS < _LOW_SEQUENCE)).sum()) > int(is_early.sum())
    return pl.select(pl.when(times <= dt.datetime.now(dt.UTC), ~is_early | are_tweets).then(times)).to_series()


def snowflake_times(post_ids: pl.Series) -> pl.Series:
    """The instant inside each id, if it is a tweet's."""
    number = pl.lit(post_ids.cast(pl.Int64, strict=False))
    milliseconds = pl.when(number >= _FIRST_SNOWFLAKE).then(number // 2**_SNOWFLAKE_BITS + _TWITTER_EPOCH_MS)
    return pl.select((milliseconds * 1000).cast(UTC)).to_series()


def zone_ambiguity(zoneless: pl.Series, city_zone: str | None) -> str | None:
    """The refusal for times that were taken as UTC, or None if the city's clocks showed UTC at all of them."""
    if not zoneless.count():
        return None
    if city_zone and (zoneless.dt.convert_time_zone(city_zone).dt.replace_time_zone("UTC") == zoneless).all():
        return None
    return (
        "its times have no zone, and could be UTC or local. Say which, with --set reading.timezone=UTC or "
        f"--set reading.timezone={city_zone or 'ZONE (such as Europe/Madrid)'}."
    )


def _local(zone: str, which: str) -> pl.Expr:
    return _WALL.dt.replace_time_zone(zone, ambiguous=which, non_existent="null")  # type: ignore[arg-type]


def _by_name(names: pl.Series, column: str) -> pl.Expr:
    zones = [] if all_null(names) else sorted(_zones().intersection(names.unique()))
    named = (pl.when(pl.col(column) == zone).then(_local(zone, "earliest").cast(UTC)) for zone in zones)
    return pl.coalesce(pl.lit(None, UTC), *named)


@cache
def _zones() -> set[str]:
    return {zone for zone in available_timezones() if "/" in zone} | {"UTC", "GMT"}  # CET is a zone's name too


def _by_reference() -> pl.Expr:
    """The instant, if the wall clock is a zone's offset from the reference. A spreadsheet may have dropped seconds."""
    ahead_s = (_WALL.dt.epoch("ms") - pl.col("reference").dt.epoch("ms")) / 1000
    offset_s = (ahead_s / _QUARTER_S).round() * _QUARTER_S
    fits = (ahead_s - offset_s).abs() <= pl.when(_WALL.dt.second() == 0).then(61).otherwise(3)
    return pl.when(fits & (offset_s.abs() <= _WIDEST_OFFSET_S)).then(
        _WALL.dt.replace_time_zone("UTC") - pl.duration(seconds=offset_s.cast(pl.Int64))
    )


def _offset_s(cells: pl.DataFrame) -> pl.Expr:
    """Parse UTC offsets such as +05:30 or UTC+2, or what a spreadsheet makes of them: 530, -800 or 5.5."""
    if all_null(cells["zone"]) and all_null(cells["offset"]):
        return pl.lit(None, pl.Int64)
    return pl.coalesce(_seconds(cells["zone"], may_be_minutes=False), _seconds(cells["offset"], may_be_minutes=True))


def _seconds(column: pl.Series, *, may_be_minutes: bool) -> pl.Expr:
    text = as_text(column).str.replace(r"^\(?(?:UTC|GMT) ?([-+−][\d:]+).*", "$1")
    text = text.str.replace_many(["−", ","], ["-", "."])
    clock = text.str.extract_groups(r"^([-+]?)(?:(\d\d?):(\d\d)(?::00)?|(0\d)(\d\d))$").struct.unnest()
    hours, minutes = (clock[a].fill_null(clock[b]).cast(pl.Int64, strict=False) for a, b in (("2", "4"), ("3", "5")))
    number = pl.lit(text.cast(pl.Float64, strict=False).abs().fill_nan(None))
    is_hhmm = (number % 100).is_in([0.0, 30.0, 45.0]) & number.is_between(100, 1400)
    is_hhmm &= ~(may_be_minutes & (number % 15 == 0) & (number <= _WIDEST_OFFSET_S // 60))
    seconds = pl.coalesce(
        pl.lit(hours * 3600 + minutes * 60),
        pl.when(number <= 14).then(number * 3600),
        pl.when(is_hhmm).then(number // 100 * 3600 + number % 100 * 60),
        pl.when(number > 1400).then(number),
    )
    is_offset = (seconds % _QUARTER_S == 0) & (seconds <= _WIDEST_OFFSET_S)
    return pl.when(is_offset).then(seconds * (1 - 2 * text.str.starts_with("-").cast(pl.Int64))).cast(pl.Int64)
