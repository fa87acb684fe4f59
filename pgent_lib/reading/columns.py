"""The usual column names of tables, as data: ours, then those of tweepy, rtweet, twarc-csv, snscrape and pandas."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

from pgent_lib.catalog import posts as catalog
from pgent_lib.core.errors import PgentError
from pgent_lib.reading.formats import POST_FORMATS, READING_FORMATS, Format
from pgent_lib.reading.settings import ReadingSettings

# Best name first. Case, spaces, punctuation and a unit in brackets do not count.
_TIME = {
    "time": "created_at tweet_created_at created datetime timestamp timestamp_ms posted_at time date",
    "date": "date",
    "offset": "timezone",
}
_PLACE = {
    "lat": "lat latitude geo.lat geo.latitude coordinates.latitude location.lat location.latitude gps_lat",
    "lon": "lon lng longitude long geo.lon geo.lng geo.longitude coordinates.longitude location.lon location.lng "
    "location.longitude gps_lon",
    "lon_lat": "geo.coordinates.coordinates coordinates.coordinates coords_coords coordinates geometry lon_lat",
    "lat_lon": "geo.coordinates geo_coords geo lat_lon lat_lng lat_long",
}
_POST = {
    "post_id": "post_id id_str tweet_id_str status_id tweet_id message_id id",
    "user_id": "user_id_str user.id_str user_id author_id account_id from_user_id user.id",
    "user_name": "screen_name user.screen_name author.username user.username username handle from_user user author",
    "text": "text tweet_text tweet raw_content content message body full_text",
    "full_text": "extended_tweet.full_text note_tweet.text full_text",
    "repost": "is_repost is_retweet referenced_tweets.retweeted.id retweeted_status.id retweeted_status "
    "retweeted_status_id retweeted_tweet retweet",
    "original_text": "retweeted_status.extended_tweet.full_text retweeted_status.full_text retweeted_status.text "
    "retweet_text",
    "profile_location": "user_location author.location from_user_location location",
    "app": "source_label source application.name client",
    "place": "place",
    "tag_kind": "place_type place.place_type geo.place_type",
    "tag_name": "place.full_name geo.full_name place_name venue_name venue",
    "tag_box": "place.bounding_box.coordinates geo.geo.bbox place.bounding_box place_bbox bounding_box bbox",
    "tag_lat": "place_lat place_latitude",
    "tag_lon": "place_lon place_lng place_long place_longitude",
    "venue_lat": "venue_latitude",
    "venue_lon": "venue_lng venue_longitude",
    "error_m": "spatial_error",
    # Columns that only one tool writes, and so reveal its habits.
    "rtweet": "bbox_coords",
    "twarc": "__twarc.version",
    "snscrape": "rendered_content",
}
# Each column of posts is also known by its own name, so a new one needs no line here.
_OWN = [name for name in catalog.READ if name not in ("created_at", "is_repost", "user_name", *_PLACE)]
_POST |= {name: f"{name} {_POST.get(name, '')}" for name in _OWN if name not in ("post_id", "user_id", "text")}
_READING = {
    "contributor": "contributor contributor_id user_id participant participant_id device_id user device",
    "value": "value reading measurement",
}


@dataclass(frozen=True)
class Subject:
    """What a file is read for."""

    noun: str
    names: dict[str, str]
    required: tuple[str, ...]
    formats: tuple[Format, ...]

    def without(self, field: str) -> Self:
        """The same, but the field need not be there."""
        return replace(self, required=tuple(name for name in self.required if name != field))


POSTS = Subject("posts", _POST | _TIME | _PLACE, ("post_id", "user_id", "time", "text"), POST_FORMATS)
READINGS = Subject(
    "readings", _READING | _TIME | _PLACE, ("lat", "lon", "value", "time", "contributor"), READING_FORMATS
)

_STAND_INS = {"user_id": {"user_name"}, "lat": {"lon_lat", "lat_lon"}, "lon": {"lon_lat", "lat_lon"}}


def match_columns(columns: Iterable[str], subject: Subject, settings: ReadingSettings) -> dict[str, str]:
    """The column that holds each field, for the fields that are there."""
    columns = list(columns)
    spellings = {_plain(column): column for column in reversed(columns)}
    found = {}
    for field, names in subject.names.items():
        chosen = settings.column_of(field)
        wanted = [_plain(name) for name in (chosen, *names.split()) if name]
        if chosen in columns:
            found[field] = chosen
        elif matches := [spellings[name] for name in wanted if name in spellings]:
            found[field] = matches[0]
    if "rtweet" in found and "lon_lat" in found and not settings.lat_column:
        # Its lat and lng fall back on the centre of a place's box.
        found = {field: column for field, column in found.items() if field not in ("lat", "lon")}
    return found


def missing_fields(found: Iterable[str], subject: Subject) -> list[str]:
    fields = set(found)
    missing = [field for field in subject.required if fields.isdisjoint({field, *_STAND_INS.get(field, ())})]
    return missing or [field for field, twin in (("lat", "lon"), ("lon", "lat")) if {field, twin} & fields == {twin}]


def require_fields(found: Iterable[str], subject: Subject) -> None:
    if missing := missing_fields(found, subject):
        raise PgentError(f"it has {describe_missing(missing, subject)}.")


def describe_missing(missing: list[str], subject: Subject) -> str:
    """The cause and the remedy."""
    names = ["created_at" if field == "time" and "post_id" in subject.names else field for field in missing]
    remedy = f"Call the column {names[0]}, or give its name with --set reading.{missing[0]}_column=NAME"
    if "contributor" in missing:
        remedy += ". If each row is a different person, say so with --row-is-person"
    return f"no {' or '.join(names)} column, which {subject.noun} need. {remedy}"


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.casefold())
