"""Describe each JSON format as data. A record has the first format whose signature it matches.

A path is dotted, `[0]` is a list's first item, `[*]` is every item and `..` is any depth. Of several paths, the first
with a value counts.
"""

from dataclasses import dataclass, field

import polars as pl

_V1_TEXT = "extended_tweet.full_text note_tweet.text full_text text"
_V2_USER = {"user_name": "username", "profile_location": "location", "protected": "protected"}
_V2_PLACE = {"tag_kind": "place_type", "tag_name": "full_name", "tag_box": "geo.bbox"}
_V2_TEXT = "note_tweet.text text"
_RETWEETED = {"repost": pl.col("references").str.extract(r'"type":"(retweeted)"')}
_WEB_TEXT = "note_tweet.note_tweet_results.result.text legacy.full_text"
_OF_AN_ACTIVITY = {
    **{name: pl.col(name).str.extract(r"(\d+)$") for name in ("post_id", "user_id")},
    "repost": (pl.col("verb") == "share").cast(pl.String),
}
_HIDING_LABEL = '"!(no-unauthenticated|hide|takedown|suspend)"'  # Bluesky shows such posts to no visitor
_OF_A_COMMIT = {
    "post_id": pl.format("at://{}/{}/{}", "user_id", "collection", "record_key"),
    "kind": pl.when(pl.col("labels").str.contains(_HIDING_LABEL), collection="app.bsky.actor.profile")
    .then(pl.lit("forget"))
    .when(~pl.col("collection").is_in(["app.bsky.feed.post", "app.bsky.feed.repost"]))
    .then(pl.lit("skip"))
    .otherwise(pl.col("operation").replace_strict({"delete": "delete"}, default="post")),
    "audience": pl.col("labels").str.extract(_HIDING_LABEL),
    "edited_at": pl.when(operation="update").then("received"),
    "app": pl.when(pl.col("repost").is_null()).then("app"),
}
_OF_A_VIEW = {
    "user_id": pl.col("post_id").str.extract("^at://([^/]+)"),
    "audience": pl.concat_str("labels", "author_labels", ignore_nulls=True).str.extract(_HIDING_LABEL),
}
# These two say that a server has fallen behind, not that the account is gone.
_IS_GONE = (pl.col("active") == "false") & ~pl.col("status").fill_null("").is_in(["desynchronized", "throttled"])
_OF_AN_ACCOUNT = {"kind": pl.when(_IS_GONE).then(pl.lit("forget")).otherwise(pl.lit("nothing"))}

# Telegram writes a text with links or styles as a list of strings and of objects that have a `text`.
_STRING = r'"(?:[^"\\]|\\.)*"'
_PIECE = rf'\{{(?:[^"}}]|{_STRING})*?"text":({_STRING})(?:[^"}}]|{_STRING})*\}}|({_STRING})'
_PIECES = pl.when(pl.col("first_piece").is_not_null()).then("text").str.replace_all(_PIECE, "$1$2")
_JOINED = _PIECES.str.extract_all(_STRING).list.eval(pl.element().str.slice(1).str.head(-1)).list.join("")
_OF_A_MESSAGE = {
    "post_id": pl.format("tg://chat/{}/{}", "chat", "post_id"),
    "text": pl.format('["{}"]', _JOINED).str.json_path_match("$[0]").fill_null(pl.col("text").replace("[]", "")),
    "public": pl.col("chat_type").str.starts_with("public_").fill_null(False).cast(pl.String),
    "deleted": pl.col("name").is_null().cast(pl.String),  # a deleted account has none
    **{axis: pl.when(pl.col("tag_name").is_null()).then(axis) for axis in ("lat", "lon")},
    **{f"venue_{axis}": pl.when(pl.col("tag_name").is_not_null()).then(axis) for axis in ("lat", "lon")},
    "kind": pl.when(pl.col("type").is_in(["service", "unsupported"])).then(pl.lit("skip")).otherwise("kind"),
}

# A batch's result does not say whether its ids are of posts or of accounts.
_BATCH = {"post_id": "id", "action": "action", "reason": "reason"}
_OF_A_BATCH = {
    "kind": pl.when(pl.col("action") != "delete")
    .then(pl.lit("nothing"))
    .otherwise(pl.col("reason").replace_strict({"scrub_geo": "batch_scrub_geo"}, default="batch_delete"))
}
_OF_A_POST = {"post_id": "status.id_str status.id tweet.id"}
_OF_AN_AUTHOR = {"user_id": "user.id_str user.id id_str id"}
_SCRUB_GEO = {"post_id": "up_to_status_id_str up_to_status_id up_to_tweet_id", "user_id": "user_id_str user_id user.id"}
_EVENTS = {  # of X's compliance streams, v1.1 and v2: what each asks for
    "delete": ("delete", _OF_A_POST),
    "drop": ("delete", _OF_A_POST),
    "tweet_edit": ("edit", {"post_id": "tweet.id id", "versions": "edit_tweet_ids"}),
    "scrub_geo": ("scrub_geo", _SCRUB_GEO),
    **dict.fromkeys(("user_delete", "user_protect", "user_suspend"), ("forget", _OF_AN_AUTHOR)),
    **dict.fromkeys(("undrop", "user_undelete", "user_unprotect", "user_unsuspend"), ("nothing", {})),
    **dict.fromkeys(("withheld", "status_withheld", "user_withheld", "user_profile_modification"), ("nothing", {})),
}
NOTICE_KEYS = {"rkey", *(event for event, (kind, _) in _EVENTS.items() if kind != "nothing")}
_FEATURE = {"lon_lat": "geometry.coordinates", "tag_box": "geometry.coordinates", "post_id": "id"}


@dataclass(frozen=True)
class Lookup:
    """A list beside a wrapper's records with details of what they refer to by id, such as their authors."""

    at: str
    by: str  # the records' field that holds an item's `id`
    fields: dict[str, str]


@dataclass(frozen=True, eq=False)
class JsonFormat:
    signature: str  # paths that all have a value in a record of this format
    fields: dict[str, str] = field(default_factory=dict)  # where each field lives
    derived: dict[str, pl.Expr] = field(default_factory=dict)  # fields that are made from others
    kind: str = "post"  # or a kind of notice, or "skip"
    markup: str | None = "entities"  # of the text: or "html", "plain", or None for a table's
    records_at: str = ""  # a wrapper: where the records inside it are
    keeps: str = ""  # a wrapper's own paths. Each record then becomes {"outer": their values, "inner": itself}
    lookups: tuple[Lookup, ...] = ()
    columns_at: str | None = None  # an object whose keys are matched like a table's column names

    @property
    def is_row(self) -> bool:
        return self.columns_at == "" and not self.fields


def _under(prefixes: str, **fields: str) -> dict[str, str]:
    """Put each field's paths below each of the prefixes."""
    return {
        name: " ".join(f"{prefix}.{path}" for path in paths.split() for prefix in prefixes.split())
        for name, paths in fields.items()
    }


_V1_PLACE = {
    "lon_lat": "coordinates.coordinates coordinates",
    "lat_lon": "geo.coordinates",
    **_under("place", tag_kind="place_type", tag_name="full_name", tag_box="bounding_box.coordinates"),
}
_TWEET_V1 = {
    "post_id": "id_str id",
    **_under("user", user_id="id_str id", user_name="screen_name", profile_location="location", protected="protected"),
    "time": "created_at timestamp_ms",
    "text": _V1_TEXT,
    **_V1_PLACE,
    "app": "source",
    "weibo": "idstr",  # whose API copies Twitter's
    "audience": "visible.type",  # Weibo's, which is 0 if anyone may see the post
    "deleted": "deleted",
    **_under("retweeted_status", repost="id id_str", original_text="extended_tweet.full_text full_text text"),
    "versions": "edit_history.edit_tweet_ids edit_info.edit.editControlInitial.editTweetIds",
}
_TWEET_V2 = {
    "post_id": "id",
    "user_id": "author_id author.id",
    **_under("author", **_V2_USER),
    "time": "created_at",
    "text": _V2_TEXT,
    "lon_lat": "geo.coordinates.coordinates",
    "place_id": "geo.place_id",
    **_under("geo", **_V2_PLACE),
    "app": "source",
    **_under("referenced_tweets[0]", reference="id", original_text=_V2_TEXT),
    "references": "referenced_tweets",
    "versions": "edit_history_tweet_ids",
}
_V2_INCLUDES = (
    Lookup("includes.users[*]", "user_id", _V2_USER),
    Lookup("includes.places[*]", "place_id", _V2_PLACE),
    Lookup("includes.tweets[*]", "reference", {"original_text": _V2_TEXT}),
)
_TWEET_WEB = {  # as X's own site loads them, and Zeeschuimer saves them
    **_under("legacy", post_id="id_str", user_id="user_id_str", time="created_at", **_V1_PLACE),
    **_under(
        "core.user_results.result.legacy core.user_results.result.core core.user_results.result.location "
        "core.user_results.result.privacy user",
        user_name="screen_name",
        profile_location="location",
        protected="protected",
    ),
    "text": _WEB_TEXT,
    "audience": "trusted_friends_info_result exclusive_tweet_info",  # a Circle, or subscribers
    "app": "source legacy.source",
    **_under(
        "legacy.retweeted_status_result.result legacy.retweeted_status_result.result.tweet",
        repost="legacy.id_str",
        original_text=_WEB_TEXT,
    ),
    "versions": "edit_control.edit_control_initial.edit_tweet_ids edit_control.edit_tweet_ids",
}
_GNIP = {  # Activity Streams, whose ids are written like tag:search.twitter.com,2005:123
    "post_id": "id",
    **_under("actor", user_id="id", user_name="preferredUsername", profile_location="location.displayName"),
    "time": "postedTime",
    "text": "long_object.body body",
    "lat_lon": "geo.coordinates",
    **_under("location", tag_kind="twitter_place_type", tag_name="displayName", tag_box="geo.coordinates"),
    "app": "generator.displayName",
    "verb": "verb",
    **_under("object", original_text="long_object.body body"),
}
_SNSCRAPE = {
    "post_id": "id",
    **_under("user", user_id="id", user_name="username", profile_location="location", protected="protected"),
    "time": "date",
    "text": "rawContent content",
    **_under("coordinates", lat="latitude", lon="longitude"),
    **_under("place", place_id="id", tag_kind="type", tag_name="fullName"),
    "app": "sourceLabel source",
    "snscrape": "date",
    **_under("retweetedTweet", repost="id", original_text="rawContent content"),
}
_MASTODON = {
    "post_id": "id",
    "uri": "uri url",
    **_under("account", user_id="id", user_name="acct", account="acct"),
    "time": "created_at",
    "edited_at": "edited_at",
    "text": "reblog.content content",
    "warning": "reblog.spoiler_text spoiler_text",
    "visibility": "visibility",
    "audience": "local_only",
    "deleted": "account.suspended",
    "app": "application.name",
    "repost": "reblog.id",
}
_BLUESKY_COMMIT = {  # Jetstream's first framing nests it in `commit`
    "user_id": "did",
    "collection": "commit.collection collection",
    "record_key": "commit.rkey rkey",
    "operation": "commit.operation operation",
    "time": "commit.record.createdAt record.createdAt time_us time",
    "received": "time_us time",
    **_under("commit.record record", text="text", repost="subject.uri", app="via", labels="labels"),
}
_BLUESKY_VIEW = {
    "post_id": "uri",
    "user_name": "author.handle",
    "labels": "labels value.labels",
    "author_labels": "author.labels",
    **_under("record value", time="createdAt created_at", text="text", app="via"),
}
_BLUESKY_ACCOUNT = {"user_id": "did", **_under("account", active="active", status="status")}
_TELEGRAM = {
    "chat": "outer[0]",
    "chat_type": "outer[1]",
    **_under("inner", post_id="id", type="type", user_id="from_id", name="from", time="date_unixtime date"),
    **_under("inner", text="text", first_piece="text[0]", edited_at="edited_unixtime"),
    **_under("inner", repost="forwarded_from_id forwarded_from", tag_name="place_name"),
    **_under("inner.location_information", lat="latitude", lon="longitude"),
}

_ROW = JsonFormat("", markup=None, columns_at="")  # any other object is a row of a table
_FEATURES = (
    JsonFormat("[0]", records_at="[*]"),
    JsonFormat("features[0].type", records_at="features[*]"),
    JsonFormat("type properties", _FEATURE, columns_at="properties"),
)

READING_FORMATS = (*_FEATURES, _ROW)
POST_FORMATS = (
    JsonFormat("legacy.user_id_str", _TWEET_WEB),
    JsonFormat("user.id user.username date", _SNSCRAPE),
    JsonFormat("user.id_str", _TWEET_V1),
    JsonFormat("user.id user.screen_name", _TWEET_V1),
    JsonFormat("id author_id created_at text", _TWEET_V2, _RETWEETED, columns_at=""),
    JsonFormat("actor.id postedTime", _GNIP, _OF_AN_ACTIVITY),
    JsonFormat("account.acct", _MASTODON, markup="html"),
    JsonFormat("did commit.rkey", _BLUESKY_COMMIT, _OF_A_COMMIT, markup="plain"),
    JsonFormat("did rkey operation", _BLUESKY_COMMIT, _OF_A_COMMIT, markup="plain"),
    JsonFormat("uri author.did record", _BLUESKY_VIEW, _OF_A_VIEW, markup="plain"),
    JsonFormat("uri cid value.text", _BLUESKY_VIEW, _OF_A_VIEW, markup="plain"),
    JsonFormat("outer inner.type", _TELEGRAM, _OF_A_MESSAGE, markup="plain"),
    # A row of a table, whichever of the words below are among its columns
    *(JsonFormat(text, markup=None, columns_at="") for text in ("text", "full_text", "tweet_text", "content", "body")),
    # Notices
    JsonFormat("did account.active", _BLUESKY_ACCOUNT, _OF_AN_ACCOUNT),
    JsonFormat("dmConversation", kind="private"),  # in a personal archive
    JsonFormat("delete.favorite", kind="nothing"),
    *(JsonFormat(event, _under(event, **fields), kind=kind) for event, (kind, fields) in _EVENTS.items()),
    JsonFormat("id action reason", _BATCH, _OF_A_BATCH),
    # Wrappers
    JsonFormat("data[0]", records_at="data[*]", lookups=_V2_INCLUDES),  # v2 page
    JsonFormat("data.id", records_at="data", lookups=_V2_INCLUDES),  # v2 stream, Zeeschuimer
    *(JsonFormat(f"data.{event}", records_at="data") for event in ("rest_id", *_EVENTS)),
    JsonFormat("data.search_by_raw_query", records_at="data..tweet_results.result"),  # X's site
    JsonFormat("data.user.result", records_at="data..tweet_results.result"),
    JsonFormat("tweet.id_str", records_at="tweet"),  # personal archive
    JsonFormat("tweet.rest_id", records_at="tweet"),
    JsonFormat("users[0].id", kind="skip"),  # the accounts and quoted posts that academictwitteR keeps beside its posts
    *(
        JsonFormat(f"{name}[0]", records_at=f"{name}[*]")
        for name in ("statuses", "results", "tweets", "posts", "records")
    ),
    *(  # Telegram, where a chat may lack its type and a message its date
        JsonFormat(f"{more} messages[0].type", records_at="messages[*]", keeps="id type")
        for more in ("type", "messages[0].date")
    ),
    JsonFormat("payload.did", records_at="payload"),  # Jetstream's second framing
    JsonFormat("feed[0].post", records_at="feed[*]"),  # Bluesky
    JsonFormat("post.uri", records_at="post"),
    JsonFormat("thread.post", records_at="thread..post"),
    JsonFormat("rows[0].id", records_at="rows[*]"),  # CouchDB view
    JsonFormat("doc._id", records_at="doc"),  # its rows
    JsonFormat("value.id_str", records_at="value"),
    JsonFormat("json.id", records_at="json"),  # Couchbase
    *_FEATURES,
    # Messages that are not posts, and responses that found none
    *(
        JsonFormat(signature, kind="skip")
        for signature in (
            *("limit.track", "disconnect.code", "warning.code", "errors[0]", "did time_us", "did seq", "_id views"),
            *("meta.result_count", "search_metadata", "statuses", "posts", "feed", "id type messages"),
        )
    ),
    _ROW,
)
