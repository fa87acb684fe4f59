"""Match a table's columns to the fields that we read, and find its header row.

The usual column names are data: ours first, then those of the tools that collect posts and readings.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import Self

from pgent_lib.catalog import posts as catalog
from pgent_lib.core.errors import PgentError
from pgent_lib.reading.json_formats import POST_FORMATS, READING_FORMATS, JsonFormat
from pgent_lib.reading.sources import NothingToRead
from pgent_lib.settings import ReadingSettings

# Best name first. Case, spaces, punctuation, a unit in brackets and the word UTC do not count.
_TIME = {
    "time": "created_at tweet_created_at created datetime timestamp timestamp_ms posted_at tweet_created tweet_date "
    "published_at create_time tweet_time unix_timestamp time acq_time date acq_date date_taken date_upload",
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
    "gps_lat gps_latitude tweet_lat",
    "lon": "lon lng longitude long geo.lon geo.lng geo.longitude coordinates.lon coordinates.lng coordinates.longitude "
    "location.lon location.lng location.longitude gps_lon gps_lng gps_longitude tweet_lon",
    "lon_lat": "geo.coordinates.coordinates coordinates.coordinates coords_coords geometry geometry.coordinates "
    "location.coordinates geom the_geom wkt wkb_geometry lon_lat lng_lat",
    "lat_lon": "geo.coordinates geo_coords tweet_coord geo lat_lon lat_lng lat_long",
    "point": "coordinates",  # in either order
}
_POST = {
    "post_id": "post_id id_str tweet_id_str status_id tweet_id message_id id",
    "imported_id": "imported_id",  # NodeXL's `id` is the number of an edge
    "uri": "uri permalink status_url tweet_url post_url url link",
    "link": "url link",  # these may also hold what a post links to
    "user_id": "user_id_str user.id_str user_id author_id account_id from_user_id_str from_user_id user.id user._id "
    "author.id author.did account.id tweet_author_id twitter_author_id x_author_id",
    "user_name": "user_name screen_name user.screen_name author.username user.username handle from_user author.handle "
    "from_user_name account.acct user.nick_name user author tweet_author vertex_1",
    "account": "account.acct",
    "text": "text tweet_text tweet raw_content content message body full_text snippet",
    "warning": "spoiler_text",
    "title": "title",
    "body": "selftext description._content description",
    "owner": "owner",
    "vague_time": "date_taken_granularity",  # Flickr's, which is 0 for a time of day
    "full_text": "extended_tweet.full_text note_tweet.text full_text",
    "repost": "is_repost is_retweet referenced_tweets.retweeted.id retweeted_status.id retweeted_status "
    "retweeted_status_id retweeted_tweet retweet twitter_retweet_of x_repost_of crosspost_parent",
    "original_text": "retweeted_status.extended_tweet.full_text retweeted_status.full_text retweeted_status.text "
    "retweet_text",
    "versions": "edit_history_tweet_ids",
    "protected": "user.protected author.protected protected is_private",
    "public": "is_public",
    "visibility": "visibility subreddit_type",
    "audience": "dm_conversation_id recipient_screen_name visible.type local_only",
    "event": "event_type",
    "deleted": "is_deleted deleted _meta.was_deleted_later account.suspended",
    "removed": "removed_by_category deleted_at",
    "geo_public": "geo_is_public",
    "scrubbed": "geo_scrubbed",
    "profile_location": "user.location author.location from_user_location location",
    "app": "source_label source application.name client",
    "precision": "gps is_gps is_exact geo_source geo_type location_source coordinates_source geo_precision "
    "location_precision",
    "error_m": "spatial_error accuracy_m gps_accuracy location_accuracy horizontal_accuracy",
    "accuracy": "accuracy",  # Flickr's zoom level, metres, or a classifier's score
    "place": "place",
    "place_id": "place.id",
    "tag_kind": "place.place_type place_type geo.place_type",
    "tag_name": "place.full_name geo.full_name place_name venue_name venue",
    "tag_box": "place.bounding_box.coordinates geo.geo.bbox place.bounding_box place_bbox bounding_box bbox",
    "tag_lat": "place_lat place_latitude",
    "tag_lon": "place_lon place_lng place_long place_longitude",
    "venue_lat": "venue_latitude",
    "venue_lon": "venue_lng venue_longitude",
    # Columns that only one tool writes, and so tell which tool's conventions apply.
    "rtweet": "bbox_coords",
    "twarc": "__twarc.version",
    "snscrape": "rendered_content",
    "twint": "near",
    "flickr": "is_family date_taken date_upload geo_is_public",
    "reddit": "subreddit subreddit_id selftext",
    "weibo": "mblogid attitudes_count",
}
# Each column of posts is also known by its own name, so a new one needs no line here.
_OWN = [name for name in catalog.READ if name not in ("created_at", "is_repost", "user_id", *POSITION)]
_POST |= {name: f"{name} {_POST.get(name, '')}" for name in _OWN}
_READING = {
    "contributor": "contributor contributor_id user_id participant participant_id device_id user device",
    "value": "value reading measurement",
    "unit": "unit units",
}
# Facts that a header tells about all rows. Each is mapped to the column that gives the time, so it is not null where
# it holds.
HEADER_FLAGS = ("in_utc", "has_no_id", "has_no_time", "has_no_author")
_GIVE_TIMES = ("time", "imported_id", "post_id", "uri")

_UTC = re.compile(r"(?i)(?<![a-z])(utc|gmt)(?![a-z]|\s*[-+]\d)|(?-i:(?<=[a-z])(Utc|UTC))")
_POINT_FIELDS = ("lon_lat", "lat_lon", "point")
_SUBSTITUTES = {"time": _GIVE_TIMES, "lat": _POINT_FIELDS, "lon": _POINT_FIELDS}

TITLE_ROWS = 50  # how far down the header may be
SAMPLE_ROWS = 200

MAX_COLUMNS = 5_000


@dataclass(frozen=True)
class TableSpec:
    """The fields to look for in a file: those of posts, sensor readings, labels or places."""

    noun: str
    names: dict[str, str]
    required: tuple[str, ...]
    formats: tuple[JsonFormat, ...]
    text_field: str  # the free text, which shows a wrong encoding
    leftover: str | None = None  # the field that the only column without a known name holds
    is_verbatim: bool = False  # a table's texts are not trimmed, and its rows without values are kept
    encoding_option: str = "--set reading.encoding=NAME"

    def without(self, field: str) -> Self:
        """A copy in which this field is optional."""
        return replace(self, required=tuple(name for name in self.required if name != field))

    @cached_property
    def meanings(self) -> dict[str, list[tuple[str, int, str]]]:
        """For each column key, the fields that it can hold, with its rank among their names and its spelling."""
        meanings: dict[str, list[tuple[str, int, str]]] = {}
        for field, names in self.names.items():
            for rank, name in enumerate(names.split()):
                meanings.setdefault(column_key(name), []).append((field, rank, name))
        return meanings

    @property
    def key_fields(self) -> set[str]:
        return {*self.required, *POSITION, "post_id", "user_id", "user_name"}


POSTS = TableSpec("posts", _POST | _TIME | POSITION, ("time", "text"), POST_FORMATS, "text")
TEXTS = TableSpec("posts", _POST | _TIME, ("text",), POST_FORMATS, "text", is_verbatim=True)
READINGS = TableSpec(
    "readings",
    _READING | _TIME | POSITION,
    ("lat", "lon", "value", "time", "contributor"),
    READING_FORMATS,
    "contributor",
)


def labels_spec(column: str | None) -> TableSpec:
    """The fields of a labels file. Without a name, the labels' column has a usual one or is the only unknown one."""
    names = "_".join(column.split()) if column else "label labels class category prediction predicted_label"
    ids = {
        field: _POST[field] for field in ("post_id", "imported_id", "uri", "link", "user_id", "user_name", "account")
    }
    return TableSpec(
        "labels", ids | {"label": names}, ("label",), READING_FORMATS, "label", None if column else "label"
    )


def match_columns(columns: Iterable[str], spec: TableSpec, settings: ReadingSettings) -> dict[str, str]:
    """Map each field that the table has to the column that holds it."""
    stated = {field: name for field in spec.names if (name := settings.column_of(field))}
    ranked: dict[str, list[tuple]] = {}
    columns = list(columns)
    for number, column in enumerate(columns):
        meanings = [(field, -1, name) for field, name in stated.items() if column_key(name) == column_key(column)]
        for field, rank, name in (*meanings, *spec.meanings.get(column_key(column), ())):
            merit = rank, column != stated.get(field), not _UTC.search(column), column != name, number
            ranked.setdefault(field, []).append((*merit, column))
    found = {field: min(ranked[field])[-1] for field in spec.names if field in ranked}
    others = {name for name in columns if name.strip() and column_key(name) not in spec.meanings} - {*found.values()}
    if spec.leftover and found and len(others) == 1:
        found.setdefault(spec.leftover, others.pop())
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
    if "text" in chosen:
        unwanted |= {"title", *["full_text"] * spec.is_verbatim}
    if found.keys().isdisjoint({"flickr", "reddit"}):
        unwanted |= {"title", "body"}
    elif "title" in found:
        found.setdefault("text", found["title"])
    if "flickr" in found and "owner" in found:
        found.setdefault("user_id", found["owner"])
    unwanted.add("owner")
    found = {field: column for field, column in found.items() if field not in unwanted}
    time = next((found[field] for field in _GIVE_TIMES if field in found and "time" in spec.names), None)
    return found | dict.fromkeys(_header_flags(found), time) if time else found


def _header_flags(found: dict[str, str]) -> list[str]:
    time, date = found.get("time", ""), found.get("date", "")
    # rtweet and NASA's FIRMS document their times as UTC.
    in_utc = "rtweet" in found or "acqdate" in (column_key(date), column_key(time)) or bool(_UTC.search(time))
    in_utc |= time == found.get("clock") and bool(_UTC.search(date))
    sources = ("post_id", "imported_id"), ("time",), ("user_id", "user_name")
    lacks = ("text" in found and found.keys().isdisjoint(fields) for fields in sources)
    return [mark for mark, holds in zip(HEADER_FLAGS, (in_utc, *lacks), strict=True) if holds]


def missing_fields(found: Iterable[str], spec: TableSpec) -> list[str]:
    fields = set(found)
    missing = [field for field in spec.required if fields.isdisjoint({field, *_SUBSTITUTES.get(field, ())})]
    return missing or [field for field, twin in (("lat", "lon"), ("lon", "lat")) if {field, twin} & fields == {twin}]


def require_fields(found: Collection[str], spec: TableSpec, settings: ReadingSettings) -> None:
    if missing := missing_fields(found, spec):
        if is_not_posts(missing, found):
            raise NothingToRead(f"it holds no {spec.noun}: it has {describe_missing(missing, spec, settings)}.")
        raise PgentError(f"it has {describe_missing(missing, spec, settings)}.")


def is_not_posts(missing: list[str], found: Collection[str]) -> bool:
    """Whether the missing fields show another kind of table, such as a list of accounts, which has no text."""
    return "text" in missing or ("time" in missing and "text" in found and {"user_id", "user_name"}.isdisjoint(found))


def describe_missing(missing: list[str], spec: TableSpec, settings: ReadingSettings) -> str:
    """Say which columns are missing, and how to name them."""
    if stated := next(filter(settings.column_of, missing), None):
        return f"no column `{settings.column_of(stated)}`, which reading.{stated}_column names. Check its spelling"
    missing = sorted(missing, key=lambda field: field != "text")
    names = ["created_at" if field == "time" and "post_id" in spec.names else field for field in missing]
    remedy = f"Call the column {names[0]}, or give its name with --set reading.{missing[0]}_column=NAME"
    if "label" in missing:
        return f"no column {spec.names['label'].split()[0]}. Name the one that holds the labels with --label-column"
    if missing == ["time"] and "post_id" in spec.names:
        remedy += ". Without times, `pgent mentions FILE --out FILE` finds the places that the texts name"
    if "contributor" in missing:
        remedy += ". If each row is a different person, say so with --row-is-person"
    return f"no {' or '.join(names)} column, which {spec.noun} need. {remedy}"


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """The name without what does not count in matching it."""
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]", "", _UTC.sub("", name[:200]).casefold()) or name


@dataclass(frozen=True)
class Header:
    row: int  # from 0
    cells: list[str]
    columns: dict[str, str]  # the column that holds each field
    is_verbatim: bool = False  # as in its TableSpec

    @property
    def positions(self) -> dict[str, int]:
        return {field: self.cells.index(column) for field, column in self.columns.items()}

    def check(self, spec: TableSpec, settings: ReadingSettings) -> None:
        if not (self.columns or spec.is_verbatim):
            raise NothingToRead(
                f"it is not a file of {spec.noun}: it is not JSON, and no row names columns such as "
                f"{', '.join(spec.required)}. Add a header row, or name the columns under [reading] in pgent.toml."
            )
        require_fields(self.columns, spec, settings)
        if len(self.cells) > MAX_COLUMNS:
            raise PgentError(f"it has over {MAX_COLUMNS:,} columns. Remove those that are not needed.")
        names = Counter(self.cells)
        if twice := [field for field, column in self.columns.items() if names[column] > 1 and field in spec.key_fields]:
            raise PgentError(f"two columns have the same name and could hold {twice[0]}. Rename or remove one.")


def find_header(rows: Iterable[list[str]], spec: TableSpec, settings: ReadingSettings) -> Header:
    """Find the first of the top rows that names all the needed fields, or else the one that names the most."""
    best = Header(0, [], {})
    for number, cells in enumerate(islice(rows, TITLE_ROWS)):
        found = match_columns(cells, spec, settings)
        if not missing_fields(found, spec):
            return Header(number, cells, found, spec.is_verbatim)
        if len(found) > len(best.columns):
            best = Header(number, cells, found)
    return best
