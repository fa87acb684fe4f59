"""The JSON formats, as data. The first whose marks a record has is that record's format.

A path is dotted, `[0]` is a list's first item and `[*]` is every item. Of several paths, the first with a value counts.
"""

from dataclasses import dataclass, field

import polars as pl


@dataclass(frozen=True, eq=False)
class Format:
    marks: str  # paths that all have a value
    fields: dict[str, str] = field(default_factory=dict)  # where each field lives
    derived: dict[str, pl.Expr] = field(default_factory=dict)  # fields that are made from others
    kind: str = "post"  # or "delete", "scrub_geo", "skip"
    markup: str = "entities"  # of the text: or "html", "plain"
    holds: str = ""  # a wrapper: where the records inside it are
    authors: str = ""  # a wrapper: where it lists its records' authors, each with an id and a username
    columns_at: str | None = None  # an object whose keys are matched like a table's column names


_TWEET_V1 = {
    "post_id": "id_str id",
    "user_id": "user.id_str user.id",
    "user_name": "user.screen_name",
    "time": "created_at timestamp_ms",
    "text": "extended_tweet.full_text note_tweet.text full_text text",
    "lon_lat": "coordinates.coordinates coordinates",
    "lat_lon": "geo.coordinates",
    "repost": "retweeted_status.id retweeted_status.id_str",
}
_TWEET_V2 = {
    "post_id": "id",
    "user_id": "author_id author.id",
    "user_name": "author.username",
    "time": "created_at",
    "text": "note_tweet.text text",
    "lon_lat": "geo.coordinates.coordinates",
    "references": "referenced_tweets",
}
_RETWEETED = {"repost": pl.col("references").str.extract(r'"type":"(retweeted)"')}
_SNSCRAPE = {
    "post_id": "id",
    "user_id": "user.id",
    "user_name": "user.username",
    "time": "date",
    "text": "rawContent content",
    "lat": "coordinates.latitude",
    "lon": "coordinates.longitude",
    "place": "place",
    "snscrape": "date",
    "repost": "retweetedTweet.id",
}
_MASTODON = {
    "post_id": "id",
    "user_id": "account.id",
    "user_name": "account.acct",
    "time": "created_at",
    "text": "reblog.content content",
    "repost": "reblog.id",
}
_BLUESKY = {
    "user_id": "did",
    "collection": "commit.collection",
    "record_key": "commit.rkey",
    "operation": "commit.operation",
    "time": "commit.record.createdAt time_us",
    "text": "commit.record.text",
    "repost": "commit.record.subject.uri",
}
_BLUESKY_COMMIT = {
    "post_id": pl.format("at://{}/{}/{}", "user_id", "collection", "record_key"),
    "kind": pl.when(~pl.col("collection").is_in(["app.bsky.feed.post", "app.bsky.feed.repost"]))
    .then(pl.lit("skip"))
    .otherwise(pl.col("operation").replace_strict({"delete": "delete"}, default="post")),
}

_BATCH_COMPLIANCE = {"kind": pl.col("action").replace_strict({"delete": "delete"}, default="skip")}

_ROW = Format("", columns_at="")  # any other object is a row of a table
_FEATURES = (
    Format("[0]", holds="[*]"),
    Format("features[0].type", holds="features[*]"),
    Format("type properties", {"lon_lat": "geometry.coordinates", "post_id": "id"}, columns_at="properties"),
)

READING_FORMATS = (*_FEATURES, _ROW)
POST_FORMATS = (
    Format("user.id user.username date", _SNSCRAPE),
    Format("user.id_str", _TWEET_V1),
    Format("user.id user.screen_name", _TWEET_V1),
    Format("id author_id created_at text", _TWEET_V2, _RETWEETED, columns_at=""),
    Format("account.acct", _MASTODON, markup="html"),
    Format("did commit.rkey", _BLUESKY, _BLUESKY_COMMIT, markup="plain"),
    # Notices of the v1.1 stream, the v2 compliance stream and v2 batch compliance
    Format(
        "delete.status",
        {
            "post_id": "delete.status.id_str delete.status.id",
            "user_id": "delete.status.user_id_str delete.status.user_id",
        },
        kind="delete",
    ),
    Format("delete.tweet", {"post_id": "delete.tweet.id", "user_id": "delete.tweet.author_id"}, kind="delete"),
    Format(
        "scrub_geo",
        {
            "post_id": "scrub_geo.up_to_status_id_str scrub_geo.up_to_status_id scrub_geo.up_to_tweet_id",
            "user_id": "scrub_geo.user_id_str scrub_geo.user_id scrub_geo.user.id",
        },
        kind="scrub_geo",
    ),
    Format("id action text", columns_at=""),  # a post, although it looks like the next
    Format("id action reason", {"post_id": "id", "action": "action"}, _BATCH_COMPLIANCE),
    # Wrappers
    Format("data[0].id", holds="data[*]", authors="includes.users[*]"),  # v2 page
    Format("data.id", holds="data", authors="includes.users[*]"),  # v2 stream
    Format("data.delete", holds="data"),
    Format("data.scrub_geo", holds="data"),
    Format("statuses[0].id", holds="statuses[*]"),  # v1.1 search
    Format("results[0].id_str", holds="results[*]"),  # v1.1 premium search
    Format("tweet.id_str", holds="tweet"),  # personal archive
    Format("rows[0].id", holds="rows[*]"),  # CouchDB view
    Format("doc._id", holds="doc"),  # its rows
    Format("value.id_str", holds="value"),
    Format("json.id", holds="json"),  # Couchbase
    *_FEATURES,
    # Messages that are not posts
    *(
        Format(marks, kind="skip")
        for marks in (
            "limit.track",
            "disconnect.code",
            "warning.code",
            "status_withheld",
            "user_withheld",
            "delete.favorite",
            "errors[0]",
            "meta.result_count",
            "search_metadata",
            "did time_us",
            "_id views",
        )
    ),
    _ROW,
)
