"""The usual column names of tables, as data: ours first, then those of the tools that collect posts and readings."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

from pgent_lib.catalog import posts as catalog
from pgent_lib.core.errors import PgentError
from pgent_lib.reading.formats import POST_FORMATS, READING_FORMATS, Format
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.sources import NothingToRead

# Best name first. Case, spaces, punctuation, a unit in brackets and the word UTC do not count.
_TIME = {
    "time": "created_at tweet_created_at created datetime timestamp timestamp_ms posted_at tweet_created tweet_date "
    "published_at create_time unix_timestamp time acq_time date acq_date",
    "date": "date acq_date",
    "clock": "time acq_time hhmm time_of_day",
    "hour": "hour",
    "zone": "timezone tz tz_name timezone_name",
    "offset": "offset tz_offset timezone_offset",
    "epoch": "unix_timestamp unix_time epoch timestamp_ms",
    "hhmm": "acq_time hhmm",
}
POSITION = {
    "lat": "lat latitude geo.lat geo.latitude coordinates.lat coordinates.latitude location.lat location.latitude "
    "gps_lat gps_latitude",
    "lon": "lon lng longitude long geo.lon geo.lng geo.longitude coordinates.lon coordinates.lng coordinates.longitude "
    "location.lon location.lng location.longitude gps_lon gps_lng gps_longitude",
    "lon_lat": "geo.coordinates.coordinates coordinates.coordinates coords_coords geometry geometry.coordinates "
    "location.coordinates geom the_geom wkt wkb_geometry lon_lat lng_lat",
    "lat_lon": "geo.coordinates geo_coords tweet_coord geo lat_lon lat_lng lat_long",
    "point": "coordinates",  # in either order
}
_POST = {
    "post_id": "post_id id_str tweet_id_str status_id tweet_id message_id id",
    "imported_id": "imported_id",  # NodeXL's `id` is the number of an edge
    "uri": "uri permalink status_url tweet_url post_url url link",
    "user_id": "user_id_str user.id_str user_id author_id account_id from_user_id_str from_user_id user.id user._id "
    "author.id author.did account.id",
    "user_name": "user_name screen_name user.screen_name author.username user.username handle from_user author.handle "
    "from_user_name account.acct user.nick_name user author vertex_1",
    "account": "account.acct",
    "text": "text tweet_text tweet raw_content content message body full_text",
    "full_text": "extended_tweet.full_text note_tweet.text full_text",
    "repost": "is_repost is_retweet referenced_tweets.retweeted.id retweeted_status.id retweeted_status "
    "retweeted_status_id retweeted_tweet retweet",
    "original_text": "retweeted_status.extended_tweet.full_text retweeted_status.full_text retweeted_status.text "
    "retweet_text",
    "versions": "edit_history_tweet_ids",
    "protected": "user.protected author.protected protected",
    "visibility": "visibility",
    "scrubbed": "geo_scrubbed",
    "profile_location": "user.location author.location from_user_location location",
    "app": "source_label source application.name client",
    "precision": "gps is_gps is_exact geo_source geo_type location_source coordinates_source",
    "error_m": "spatial_error",
    "place": "place",
    "place_id": "place.id",
    "tag_kind": "place.place_type place_type geo.place_type",
    "tag_name": "place.full_name geo.full_name place_name venue_name venue",
    "tag_box": "place.bounding_box.coordinates geo.geo.bbox place.bounding_box place_bbox bounding_box bbox",
    "tag_lat": "place_lat place_latitude",
    "tag_lon": "place_lon place_lng place_long place_longitude",
    "venue_lat": "venue_latitude",
    "venue_lon": "venue_lng venue_longitude",
    # Columns that only one tool writes, and so reveal its habits.
    "rtweet": "bbox_coords",
    "twarc": "__twarc.version",
    "snscrape": "rendered_content",
    "twint": "near",
}
# Each column of posts is also known by its own name, so a new one needs no line here.
_OWN = [name for name in catalog.READ if name not in ("created_at", "is_repost", "user_id", *POSITION)]
_POST |= {name: f"{name} {_POST.get(name, '')}" for name in _OWN}
_READING = {
    "contributor": "contributor contributor_id user_id participant participant_id device_id user device",
    "value": "value reading measurement",
    "unit": "unit units",
}
# What a table's header says of all its rows. Each is given the time's column, so it has a value wherever that does.
MARKS = ("in_utc", "has_no_id")

_UTC = re.compile(r"(?i)(?<![a-z])(utc|gmt)(?![a-z]|\s*[-+]\d)|(?-i:(?<=[a-z])(Utc|UTC))")
_POINTS = ("lon_lat", "lat_lon", "point")
_STAND_INS = {"user_id": ("user_name",), "lat": _POINTS, "lon": _POINTS}


@dataclass(frozen=True)
class Subject:
    """What a file is read for."""

    noun: str
    names: dict[str, str]
    required: tuple[str, ...]
    formats: tuple[Format, ...]
    prose: str  # the field by which a wrong encoding shows
    leftover: str | None = None  # the field that the only column without a known name holds

    def without(self, field: str) -> Self:
        """The same, but the field need not be there."""
        return replace(self, required=tuple(name for name in self.required if name != field))

    @cached_property
    def meanings(self) -> dict[str, list[tuple[str, int, str]]]:
        """For each plain name, the fields that it can mean, with its rank among their names and its spelling."""
        meanings: dict[str, list[tuple[str, int, str]]] = {}
        for field, names in self.names.items():
            for rank, name in enumerate(names.split()):
                meanings.setdefault(_plain(name), []).append((field, rank, name))
        return meanings

    @property
    def vital(self) -> set[str]:
        return {*self.required, *POSITION, "post_id", "user_name"}


POSTS = Subject("posts", _POST | _TIME | POSITION, ("user_id", "time", "text"), POST_FORMATS, "text")
READINGS = Subject(
    "readings",
    _READING | _TIME | POSITION,
    ("lat", "lon", "value", "time", "contributor"),
    READING_FORMATS,
    "contributor",
)


def labels_subject(column: str | None) -> Subject:
    """A table of labels, in the named column. Without a name: in one that is called so, or else in the only other."""
    names = "_".join(column.split()) if column else "label labels class category prediction predicted_label"
    ids = {field: _POST[field] for field in ("post_id", "imported_id", "uri", "user_id", "user_name", "account")}
    return Subject("labels", ids | {"label": names}, ("label",), READING_FORMATS, "label", None if column else "label")


def match_columns(columns: Iterable[str], subject: Subject, settings: ReadingSettings) -> dict[str, str]:
    """The column that holds each field, for the fields that are there."""
    stated = {field: name for field in subject.names if (name := settings.column_of(field))}
    ranked: dict[str, list[tuple]] = {}
    columns = list(columns)
    for number, column in enumerate(columns):
        meanings = [(field, -1, name) for field, name in stated.items() if _plain(name) == _plain(column)]
        for field, rank, name in (*meanings, *subject.meanings.get(_plain(column), ())):
            merit = rank, column != stated.get(field), not _UTC.search(column), column != name, number
            ranked.setdefault(field, []).append((*merit, column))
    found = {field: min(ranked[field])[-1] for field in subject.names if field in ranked}
    others = {name for name in columns if name.strip() and _plain(name) not in subject.meanings} - {*found.values()}
    if subject.leftover and found and len(others) == 1:
        found.setdefault(subject.leftover, others.pop())
    chosen = {field for field in found if field in ranked and min(ranked[field])[0] < 0}
    unwanted: set[str] = set()
    if "point" in chosen:
        unwanted = {"lat", "lon", "lon_lat", "lat_lon"} - chosen
    elif "rtweet" in found and "lon_lat" in found:
        unwanted = {"lat", "lon"} - chosen  # they fall back on the centre of a place's box
    elif "twint" in found:
        unwanted = {"lat_lon"}  # its `geo` is the circle that was searched
    if len({found.get(field, found.get("time")) for field in ("time", "date", "clock", "hour")}) == 1:
        unwanted |= {"date", "clock"}  # there is nothing to join
    found = {field: column for field, column in found.items() if field not in unwanted}
    return found | dict.fromkeys(_marks(found), found["time"]) if "time" in found else found


def _marks(found: dict[str, str]) -> list[str]:
    time, date = found["time"], found.get("date", "")
    # rtweet and NASA's FIRMS document their times as UTC.
    in_utc = "rtweet" in found or "acqdate" in (_plain(date), _plain(time)) or bool(_UTC.search(time))
    in_utc |= time == found.get("clock") and bool(_UTC.search(date))
    has_no_id = "text" in found and found.keys().isdisjoint({"post_id", "imported_id"})
    return [mark for mark, holds in zip(MARKS, (in_utc, has_no_id), strict=True) if holds]


def is_position_name(column: str) -> bool:
    return any(field in POSITION for field, _, _ in READINGS.meanings.get(_plain(column), ()))


def missing_fields(found: Iterable[str], subject: Subject) -> list[str]:
    fields = set(found)
    missing = [field for field in subject.required if fields.isdisjoint({field, *_STAND_INS.get(field, ())})]
    return missing or [field for field, twin in (("lat", "lon"), ("lon", "lat")) if {field, twin} & fields == {twin}]


def require_fields(found: Iterable[str], subject: Subject) -> None:
    if missing := missing_fields(found, subject):
        if is_something_else(missing):
            raise NothingToRead(f"it holds no {subject.noun}: it has {describe_missing(missing, subject)}.")
        raise PgentError(f"it has {describe_missing(missing, subject)}.")


def is_something_else(missing: list[str]) -> bool:
    """Than posts: a list of accounts has no text, and notes have neither an author nor a time."""
    return "text" in missing or {"user_id", "time"} <= set(missing)


def describe_missing(missing: list[str], subject: Subject) -> str:
    """The cause and the remedy."""
    names = ["created_at" if field == "time" and "post_id" in subject.names else field for field in missing]
    remedy = f"Call the column {names[0]}, or give its name with --set reading.{missing[0]}_column=NAME"
    if "label" in missing:
        return f"no column {subject.names['label'].split()[0]}. Name the one that holds the labels with --label-column"
    if "contributor" in missing:
        remedy += ". If each row is a different person, say so with --row-is-person"
    return f"no {' or '.join(names)} column, which {subject.noun} need. {remedy}"


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]", "", _UTC.sub("", name[:200]).casefold()) or name
