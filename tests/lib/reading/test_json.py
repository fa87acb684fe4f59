import datetime as dt
import json
import random

import polars as pl
import pytest

from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import SCHEMA
from pgent_lib.reading import json_cells, post_reader
from pgent_lib.settings import ReadingSettings

ID, ISO = "1249702384659554301", "2020-04-13T14:14:01.000Z"
TIME = dt.datetime(2020, 4, 13, 14, 14, 1, tzinfo=dt.UTC)
POST = (ID, "7", "author7", TIME, "fish & chips", -37.81, 144.96, False)
POINT = {"type": "Point", "coordinates": [144.96, -37.81]}
V2 = {"id": ID, "author_id": "7", "created_at": ISO, "text": "fish &amp; chips", "geo": {"coordinates": POINT}}
USERS = {"users": [{"id": "8", "username": "author8"}, {"id": "7", "username": "author7"}]}
ROW = {"Tweet ID": int(ID), "user_id": 7, "screen_name": "author7", "created_at": 1586787241000, "text": "fish & chips"}
SNSCRAPE = {
    "id": int(ID),
    "date": "2020-04-13T14:14:01+00:00",
    "content": "fish &amp; chips",
    "user": {"id": 7, "username": "author7"},
    "coordinates": {"longitude": 144.96, "latitude": -37.81},
}


def lines(*records):
    return "".join((record if isinstance(record, str) else json.dumps(record)) + "\n" for record in records)


def listed(opening, record, closing):
    return opening + ",\n".join([json.dumps(record)] * 3) + closing


def feature(geometry):
    return {"type": "Feature", "id": "0", "geometry": geometry, "properties": ROW}


FORMATS = {
    "lines": lambda t: lines(t, t),
    "only geo": lambda t: lines(t | {"coordinates": None}),
    "bom and crlf": lambda t: "\ufeff" + lines(t, "", t).replace("\n", "\r\n"),
    "old mac line ends": lambda t: lines(t, t).replace("\n", "\r"),
    "array": lambda t: json.dumps([t, t]),
    "indented array": lambda t: json.dumps([t, t], indent=1),
    "array with a record a line": lambda t: listed("[", t, "]\n"),
    "an array a line": lambda t: lines([t, t], [t]),
    "indented objects": lambda t: json.dumps(t, indent=1) * 2,
    "search": lambda t: json.dumps({"statuses": [t], "search_metadata": {}}),
    "couchdb": lambda t: listed('{"total_rows":9,"rows":[\n', {"id": ID, "doc": t | {"_id": ID}}, "]}\n"),
    "unfinished couchdb": lambda t: listed('{"total_rows":9,"rows":[\n', {"doc": t | {"_id": ID}}, ",\n"),
    "couchbase": lambda t: listed("[\n", {"meta": {"id": ID}, "json": t}, "\n]"),
    "mongo": lambda t: lines(
        {k: v for k, v in t.items() if k != "id_str"}
        | {"id": {"$numberLong": ID}, "created_at": {"$date": {"$numberLong": "1586787241000"}}}
        | {"coordinates": {"coordinates": [{"$numberDouble": "144.96"}, {"$numberDouble": "-37.81"}]}, "geo": None}
    ),
    "v2 page": lambda _: lines(
        {"data": [V2], "includes": USERS | {"tweets": [V2 | {"id": "1"}]}}, {"meta": {"result_count": 0}}
    ),
    "v2 stream": lambda _: lines({"data": V2, "includes": USERS}),
    "v2 flattened": lambda _: lines(V2 | {"author": USERS["users"][1]}),
    "gnip": lambda t: lines(
        {
            "id": f"tag:search.twitter.com,2005:{ID}",
            "postedTime": ISO,
            "verb": "post",
            "body": t["text"],
            "geo": t["geo"],
        }
        | {"actor": {"id": "id:twitter.com:7", "preferredUsername": "author7"}}
    ),
    "snscrape": lambda _: lines(SNSCRAPE | {"place": None}),
    "pandas": lambda _: json.dumps([ROW | {"Latitude": -37.81, "Longitude": "144.96"}]),
    "nested rows": lambda _: lines(ROW | {"location": {"lat": -37.81, "lon": 144.96}}),
    "geojson": lambda _: json.dumps(
        {"crs": {"properties": {}}, "features": [feature(POINT)], "type": "FeatureCollection", "bbox": [1, 2, 3, 4]}
    ),
    "geojson by gdal": lambda _: listed('{\n"type": "FeatureCollection",\n"features": [\n', feature(POINT), "\n]\n}\n"),
    "mixed": lambda t: lines(t, {"data": V2, "includes": USERS}, SNSCRAPE),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_post(read, tweet, name, monkeypatch):
    monkeypatch.setattr(post_reader, "_SMALL_BYTES", 0)
    posts, rejected, notices = read(FORMATS[name](tweet()))
    assert set(posts.rows()) == {POST}
    assert dict(posts.schema) == {name: SCHEMA[name] for name in posts.columns}
    assert rejected.is_empty()
    assert notices.is_empty()


def test_every_format_gives_the_same_post_in_a_bundle(save, tweet):
    reader = post_reader.PostReader(ReadingSettings())
    batches = reader.read([save(write(tweet()), name) for name, write in FORMATS.items()])
    posts, rejected, notices = map(pl.concat, zip(*batches, strict=True))
    assert set(
        posts.select("post_id", "user_id", "user_name", "created_at", "text", "lat", "lon", "is_repost").rows()
    ) == {POST}
    assert (posts["part"].n_unique(), len(rejected), len(notices)) == (len(FORMATS), 0, 0)
    assert not reader.refusals(optional=set())


def test_a_personal_archive_takes_its_author_from_account_js(read, tweet, tmp_path):
    own = {key: value for key, value in tweet().items() if key != "user"}
    own["coordinates"] = {"coordinates": ["144.96", "-37.81"]}
    archive = "window.YTD.tweets.part0 = " + json.dumps([{"tweet": own}], indent=2)
    assert read(archive).posts["user_id"].to_list() == ["archive-owner"]
    (tmp_path / "account.js").write_text('window.YTD.account.part0 = [{"username" : "author7", "accountId" : "7"}]')
    assert read(archive).posts.rows() == [POST]


def test_mastodon_html_is_decoded(read):
    content = '<p><a href="x">@<span>b</span></a> it&#39;s 1 &lt; 2<br />&amp;lt;</p><p>end</p>'
    status = {"id": "1", "created_at": ISO, "content": content, "account": {"id": "7", "acct": "a"}, "reblog": None}
    posts = read(json.dumps([status, status | {"id": "2", "content": "", "reblog": status}])).posts
    assert posts.select("text", "is_repost").rows() == [
        ("@b it's 1 < 2\n&lt;\nend", repost) for repost in (False, True)
    ]


def test_bluesky_posts_reposts_and_deletions(read):
    def event(collection, operation, **record):
        commit = {"operation": operation, "collection": f"app.bsky.feed.{collection}", "rkey": "k", "record": record}
        return {"did": "did:plc:a", "time_us": 1586787241000000, "commit": commit}

    posts, rejected, notices = read(
        lines(
            event("post", "create", text="&amp;", createdAt=ISO, facets=[{"features": [{}]}]),
            event("repost", "create", subject={"uri": "at://b"}),
            event("like", "create", subject={"uri": "at://b"}),
            event("like", "delete"),
            event("post", "delete"),
            {"did": "did:plc:a", "time_us": 1, "kind": "identity"},
        )
    )
    assert posts.select("created_at", "text", "is_repost").rows() == [(TIME, "&amp;", False), (TIME, "", True)]
    assert notices.rows() == [("delete", "did:plc:a", "at://did:plc:a/app.bsky.feed.post/k")]
    assert posts["post_id"][0] == notices["post_id"][0]
    assert rejected.is_empty()


def test_notices(read):
    posts, rejected, notices = read(
        lines(
            {"delete": {"status": {"id": int(ID), "user_id": 7}}},
            {"scrub_geo": {"user_id_str": "7", "up_to_status_id_str": "2"}},
            {"limit": {"track": 5}},
            {"data": {"delete": {"tweet": {"id": "3", "author_id": "7"}}}},
            {"data": {"scrub_geo": {"user": {"id": "7"}, "up_to_tweet_id": "4"}}},
            {"id": "5", "action": "delete", "created_at": ISO, "reason": "deleted"},
        )
    )
    assert notices.rows() == [
        ("delete", None, ID),
        ("scrub_geo", "7", "2"),
        ("delete", None, "3"),
        ("scrub_geo", "7", "4"),
        ("batch_delete", None, "5"),
    ]
    assert posts.is_empty()
    assert rejected.is_empty()


def test_boxes_and_null_island_are_not_geotags(read, tweet):
    ring = [[[144, -38], [145, -38], [145, -37], [144, -38]]]
    posts = read(
        lines(
            tweet(coordinates=None, geo=None, place={"bounding_box": {"coordinates": ring}}),
            tweet(coordinates={"coordinates": [0, 0]}, geo=None),
            V2 | {"geo": {"place_id": "12e4f56", "geo": {"bbox": [144, -38, 145, -37]}}},
            feature({"type": "Polygon", "coordinates": ring}),
            feature(None),
        )
    ).posts
    assert posts.select("lat", "lon").rows() == [(None, None)] * 5


def test_half_a_point_is_rejected_not_taken_for_no_geotag(read, tweet):
    half = {"coordinates": [None, -37.81]}
    posts, rejected, _ = read(lines(tweet(coordinates=half), tweet(coordinates=half, geo=None)))
    assert posts.rows() == [POST]
    assert rejected.select("line", "reason").rows() == [(2, "the point is not a pair of numbers")]


def test_the_fullest_text_wins_and_reposts_are_marked(read, tweet):
    posts = read(
        lines(
            tweet(extended_tweet={"full_text": "extended"}),
            tweet(full_text="RT @a: fu…", retweeted_status=tweet(1, extended_tweet={"full_text": "full"})),
            V2 | {"note_tweet": {"text": "a note that goes on and on"}, "referenced_tweets": [{"type": "quoted"}]},
            V2 | {"text": "b", "referenced_tweets": [{"type": "quoted"}, {"type": "retweeted"}]},
        )
    ).posts
    assert posts["text"].to_list() == ["extended", "RT @a: full", "a note that goes on and on", "b"]
    assert posts["is_repost"].to_list() == [False, True, False, True]


@pytest.mark.parametrize("write", [lambda records: lines(*records), json.dumps])
def test_no_text_costs_its_row(read, tweet, write):
    texts = [None, "x" * 100_000, "half \ud83d", "\ude42 🙂", "nul \0", "cafe\u0301"]
    posts = read(write([tweet(text=text) for text in texts])).posts
    assert posts["text"].to_list() == ["", "x" * 32_768, "half �", "� 🙂", "nul \0", "café"]


def test_a_broken_record_costs_only_itself(read, tweet):
    good = lines(tweet()).encode()
    broken = [
        good[40:],
        b'{"text": "a" "b"}\n',
        b'{"unknown": 1}\n',
        b"\n",
        lines(tweet(id_str=None, id=1.2e18)).encode(),
    ]
    posts, rejected, _ = read(b"".join(line + good * 2 for line in broken) + good[:-9])
    assert len(posts) == 10
    assert rejected["line"].to_list() == [1, 4, 7, 13, 16]
    for reason, cause in zip(rejected["reason"], ["broken", "broken", "no post", "rounded", "cut off"], strict=True):
        assert cause in reason


def test_a_long_run_of_spaces_is_no_trap(read, tweet):
    spaces = " " * 50_000
    posts, rejected, _ = read(lines(*[tweet()] * 3, spaces + "x", "{}" + spaces + "x"))
    assert (len(posts), len(rejected)) == (3, 2)


def test_a_broken_array_is_refused_without_quoting_it(read, tweet):
    with pytest.raises(PgentError, match="broken or cut off") as refusal:
        read(json.dumps([tweet(), tweet()], indent=1)[:-200])
    assert "chips" not in str(refusal.value)


def test_limits_on_size_and_nesting(read, tweet, monkeypatch):
    monkeypatch.setattr(post_reader, "_SMALL_BYTES", 0)
    monkeypatch.setattr(json_cells, "BLOCK_BYTES", 4096)
    monkeypatch.setattr(json_cells, "MAX_RECORD_BYTES", 30_000)
    deep_field = json.dumps(tweet())[:-1] + ', "unknown": ' + "[" * 10_000 + "]" * 10_000 + "}"
    posts, rejected, _ = read(lines(tweet(), tweet(), tweet(text="x" * 40_000), deep_field, "[" * 99 + "1" + "]" * 99))
    assert len(posts) == 3
    assert rejected["line"].to_list() == [3, 5]
    assert "wrapped" in rejected["reason"][1]


@pytest.mark.parametrize("as_array", [False, True])
def test_random_tweets_across_blocks_equal_a_plain_loop(read, tweet, monkeypatch, as_array):
    monkeypatch.setattr(post_reader, "_SMALL_BYTES", 0)
    monkeypatch.setattr(json_cells, "BLOCK_BYTES", 5000)
    rng = random.Random(0)
    tweets = [
        tweet(
            n,
            text="".join(rng.choices('ab ,"\\\n]}é🙂', k=rng.randrange(200))),
            coordinates={"coordinates": [n / 7, 1]},
        )
        for n in range(150)
    ]
    posts = read(json.dumps(tweets) if as_array else lines(*tweets)).posts
    expected = [(t["id_str"], t["text"], t["coordinates"]["coordinates"][0]) for t in tweets]
    assert posts.select("post_id", "text", "lon").rows() == expected


def test_a_row_is_no_notice_or_response_whatever_its_other_columns(read):
    row = {"id": 1, "user_id": 2, "created_at": ISO}
    others = [{"action": "post", "reason": "x"}, {"withheld": False}, {"feed": "home"}, {"data": [1]}]
    batch = read(lines(*(row | other | {"content": "hi"} for other in others), row))
    assert (batch.posts["text"].to_list(), len(batch.notices)) == (["hi"] * 4 + [""], 0)


def test_bluesky_search_feed_and_thread_responses(read):
    uri = "at://did:plc:a/app.bsky.feed.post/k"
    view = {
        "uri": uri,
        "author": {"did": "did:plc:a", "handle": "a.example"},
        "record": {"createdAt": ISO, "text": "hi"},
    }
    thread = {"thread": {"post": view, "replies": [{"post": view}]}}
    posts, rejected, _ = read(lines(view, {"posts": [view]}, {"feed": [{"post": view}]}, thread, {"posts": []}))
    assert posts.select("post_id", "user_id", "user_name", "text").rows() == [(uri, "did:plc:a", "a.example", "hi")] * 5
    assert rejected.is_empty()
