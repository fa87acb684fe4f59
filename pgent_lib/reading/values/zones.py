"""The instant that a time on a wall clock means. It is never guessed."""

from functools import cache
from zoneinfo import available_timezones

import polars as pl

from pgent_lib.reading.values.parsed import as_text, is_absent

UTC = pl.Datetime("us", "UTC")
ABBREVIATION = r"^[A-Z]{2,5}$"

_TWITTER_EPOCH_MS, _SNOWFLAKE_BITS = 1_288_834_974_657, 22
_FIRST_SNOWFLAKE = 10**14  # ids before November 2010 were counted, not made from the time
_QUARTER_S, _WIDEST_OFFSET_S = 900, 14 * 3600
_WALL = pl.col("wall")


def settle(written: pl.DataFrame, cells: pl.DataFrame, setting: str | None, city_zone: str | None) -> pl.DataFrame:
    """`time`, null where it cannot be told; `is_zoneless` where it is UTC only for want of any word; the
    `abbreviation` that the row has; and `is_belied` where the setting was obeyed against the row's witness.

    `written` has `wall`, the `label` of a zone that follows it, and a `witness`: the instant by another account.
    """
    listed = as_text(cells["zone"]).fill_null(as_text(cells["offset"]))
    label = written["label"].fill_null(listed.str.extract(f"({ABBREVIATION})")).replace(["UTC", "GMT"], None)
    own = [zone for zone in (setting, city_zone) if zone]
    in_utc = _WALL.dt.replace_time_zone("UTC")
    rows = written.with_columns(
        witnessed=_by_witness(), listed=listed, abbreviation=label.str.extract(f"({ABBREVIATION})")
    )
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
            pl.when(by_column.is_not_null()).then(pl.coalesce("witnessed", by_column)),
        )
    )
    is_open = pl.col("stated").is_null() & pl.col("abbreviation").is_null() & has_no_label & _WALL.is_not_null()
    if not setting:
        is_zoneless = is_open & pl.col("witnessed").is_null()
        time = pl.coalesce("stated", "witnessed", pl.when(is_zoneless).then(in_utc))
        return rows.select("abbreviation", time=time, is_zoneless=is_zoneless, is_belied=pl.lit(False))
    first, second = (_local(setting, which).cast(UTC) for which in ("earliest", "latest"))
    by_setting = pl.when(is_open).then(pl.when(second == pl.col("witnessed")).then(second).otherwise(first))
    time = pl.coalesce("stated", by_setting, "witnessed")
    return rows.select(
        "abbreviation", time=time, is_zoneless=pl.lit(False), is_belied=by_setting != pl.col("witnessed")
    )


def made_at(post_ids: pl.Series) -> pl.Series:
    """The instant inside a tweet's id."""
    number = pl.lit(post_ids.cast(pl.Int64, strict=False))
    milliseconds = pl.when(number >= _FIRST_SNOWFLAKE).then(number // 2**_SNOWFLAKE_BITS + _TWITTER_EPOCH_MS)
    return pl.select((milliseconds * 1000).cast(UTC)).to_series()


def doubt_about(zoneless: pl.Series, city_zone: str | None) -> str | None:
    """Why times that were taken as UTC cannot stand, unless the city's clocks showed the same."""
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
    zones = [] if is_absent(names) else sorted(_zones().intersection(names.unique()))
    named = (pl.when(pl.col(column) == zone).then(_local(zone, "earliest").cast(UTC)) for zone in zones)
    return pl.coalesce(pl.lit(None, UTC), *named)


@cache
def _zones() -> set[str]:
    return {zone for zone in available_timezones() if "/" in zone} | {"UTC", "GMT"}  # CET is a zone's name too


def _by_witness() -> pl.Expr:
    """If the wall clock is a whole zone's offset from the witness. A spreadsheet may have dropped its seconds."""
    ahead_s = (_WALL.dt.epoch("ms") - pl.col("witness").dt.epoch("ms")) / 1000
    offset_s = (ahead_s / _QUARTER_S).round() * _QUARTER_S
    fits = (ahead_s - offset_s).abs() <= pl.when(_WALL.dt.second() == 0).then(61).otherwise(3)
    return pl.when(fits & (offset_s.abs() <= _WIDEST_OFFSET_S)).then(
        _WALL.dt.replace_time_zone("UTC") - pl.duration(seconds=offset_s.cast(pl.Int64))
    )


def _offset_s(cells: pl.DataFrame) -> pl.Expr:
    """From +05:30 or UTC+2, or from what a spreadsheet makes of them: 530, -800 or 5.5."""
    if is_absent(cells["zone"]) and is_absent(cells["offset"]):
        return pl.lit(None, pl.Int64)
    return pl.coalesce(_seconds(cells["zone"], may_be_minutes=False), _seconds(cells["offset"], may_be_minutes=True))


def _seconds(column: pl.Series, *, may_be_minutes: bool) -> pl.Expr:
    text = (
        as_text(column).str.replace(r"^\(?(?:UTC|GMT) ?([-+−][\d:]+).*", "$1").str.replace_many(["−", ","], ["-", "."])
    )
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
