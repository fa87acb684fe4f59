"""Jetstream, Flickr, Telegram, Reddit and Brandwatch, their marks of privacy, and records under any wrapper."""

import datetime as dt
import json
import random

import pytest

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.sources import MAX_RECORD_BYTES
from pgent_lib.reading.text_files import read_texts
from pgent_lib.settings import ReadingSettings

ISO, EPOCH, TIME = "2020-04-13T14:14:01Z", 1586787241, dt.datetime(2020, 4, 13, 14, 14, 1, tzinfo=dt.UTC)
HIDDEN = [{"val": "!no-unauthenticated"}]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def event(kind, **fields):
    payload = {"$type": f"network.bsky.jetstream.subscribeEvents#{kind}", "seq": 1, "time": ISO}
    return {"$type": "message", "payload": payload | fields}


def commit(did, rkey, operation="create", collection="app.bsky.feed.post", **record):
    record = {"record": {"createdAt": ISO, "text": "hi"} | record} if operation != "delete" else {}
    return event("commit", did=did, rkey=rkey, operation=operation, collection=collection, **record)


def test_jetstreams_second_framing_gives_posts_and_withdraws_those_of_the_first(load):
    first = {"did": "did:a", "time_us": 1, "commit": commit("did:a", "1")["payload"]}
    posts = lines(first, *(commit(f"did:{name}", "2") for name in "abcd"), commit("did:a", "3", collection="a.like"))
    notices = lines(
        commit("did:a", "1", "delete"),
        commit("did:a", "2", "update", text="ho"),
        event("account", did="did:b", account={"active": False, "status": "deleted"}),
        event("account", did="did:c", account={"active": True}),
        event("identity", did="did:c", identity={"handle": "c.example"}),
        commit("did:d", "self", collection="app.bsky.actor.profile", labels={"values": HIDDEN}),
    )
    loaded = load(posts, notices)
    assert loaded.posts.select("post_id", "created_at", "text").rows() == [
        (f"at://did:{name}/app.bsky.feed.post/2", TIME, text) for name, text in (("a", "ho"), ("c", "hi"))
    ]
    assert loaded.rejected.is_empty()


def photo(number, **fields):
    usual = {"owner": "1@N00", "title": "Pier", "ispublic": 1, "isfamily": 0, "datetaken": "2020-04-13 16:14:01"}
    return (
        usual | {"id": str(number), "latitude": 41.38, "longitude": 2.18, "accuracy": 16, "geo_is_public": 1} | fields
    )


PHOTOS = [photo(1), photo(2, ispublic=0), photo(3, geo_is_public=0), *(photo(n, accuracy=n) for n in (6, 11, 13, 14))]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"photos": {"page": 1, "photo": PHOTOS}, "stat": "ok"}, indent=1),
        "\n".join(",".join(map(str, row)) for row in (PHOTOS[0], *map(dict.values, PHOTOS))),
    ],
    ids=["response", "table"],
)
def test_flickrs_private_photos_and_positions_go_and_coarse_ones_are_tags(load, content):
    posts = load(content, timezone="Europe/Madrid").posts
    assert set(posts.select("user_id", "created_at", "text").rows()) == {("1@N00", TIME, "Pier")}
    assert {post_id: rest for post_id, *rest in posts.select("post_id", "lat", "tag_kind", "geo_scrubbed").rows()} == {
        "1": [41.38, None, False],
        "3": [None, None, True],
        "6": [None, "region", False],
        "11": [None, "town", False],
        "13": [None, "district", False],
        "14": [41.38, None, False],
    }


def test_a_photos_description_follows_its_title(read):
    assert read(lines(photo(1, description={"_content": "at <a href='x'>dusk</a>"}))).posts["text"].to_list() == [
        "Pier\nat dusk"
    ]


@pytest.mark.parametrize(
    ("column", "cell", "lat", "kind"),
    [
        ("accuracy", "10", 41.38, None),
        ("accuracy (m)", "2000", None, "district"),
        ("geo_precision", "city", None, "town"),
    ],
)
def test_a_coarse_point_of_any_table_is_a_tag(load, column, cell, lat, kind):
    posts = load(f"user,time,text,lat,lon,{column}\na,{ISO},x,41.38,2.18,{cell}\n").posts
    assert posts.select("lat", "tag_kind").rows() == [(lat, kind)]


def message(number, **fields):
    usual = {"type": "message", "date": "2020-04-13T16:14:01", "date_unixtime": str(EPOCH), "from": "Ann"}
    return {"id": number} | usual | {"from_id": "user7", "text": "hi"} | fields


def chat(number, kind, *messages):
    return {"name": "Chat", "type": kind, "id": number, "messages": list(messages)}


def test_telegram_gives_the_messages_of_public_chats_alone(load):
    public = chat(
        1,
        "public_supergroup",
        {"id": 9, "type": "unsupported"},
        message(1, location_information={"latitude": 41.38, "longitude": 2.18}),
        message(2, type="service", action="pin_message"),
        message(3, forwarded_from=None, forwarded_from_id="channel9"),
        message(4, **{"from": None}),
    )
    private = [chat(2, kind, message(1)) for kind in ("personal_chat", "private_supergroup", "saved_messages", None)]
    account = {
        "personal_information": {"user_id": 7},
        "chats": {"about": "", "list": [*private, public, chat(4, "public_channel")]},
        "left_chats": {"about": "", "list": [chat(3, "public_channel", message(1))]},
    }
    loaded = load(json.dumps(account, indent=1), json.dumps(public, indent=1), json.dumps(private[0], indent=1))
    assert loaded.posts.select("post_id", "user_id", "created_at", "lat", "is_repost").rows() == [
        ("tg://chat/1/1", "user7", TIME, 41.38, False),
        ("tg://chat/1/3", "user7", TIME, None, True),
        ("tg://chat/3/1", "user7", TIME, None, False),
    ]
    assert loaded.rejected.is_empty()


def test_the_pieces_of_a_telegram_text_are_joined(read):
    draw = random.Random(3)
    words = ["a", " ", '"', "\\", "}", "{", "]", ",", "\n", "é😀", '"text":"b"']
    texts = [
        ["".join(draw.choices(words, k=draw.randrange(5))) for _ in range(draw.randrange(1, 4))] for _ in range(99)
    ]
    styled = [[draw.choice([it, {"type": "text_link", "text": it, "href": "}"}]) for it in text] for text in texts]
    messages = [message(n, text=text) for n, text in enumerate([*styled, '["a"]'])]
    posts = read(json.dumps(chat(1, "public_channel", *messages))).posts
    assert posts["text"].to_list() == [*map("".join, texts), '["a"]']


@pytest.mark.parametrize(("kind", "count", "indent"), [("public_channel", 1_200, 1), ("private_group", 0, None)])
def test_a_list_too_long_for_one_record_keeps_what_its_wrapper_says(read, kind, count, indent):
    messages = [message(number, text="x" * (MAX_RECORD_BYTES // 1_100)) for number in range(1_200)]
    batch = read(json.dumps(chat(1, kind, *messages), indent=indent))
    assert (len(batch.posts), len(batch.notices)) == (count, 1_200 - count)


def comment(name, **fields):
    return {"id": name, "author": "ann", "created_utc": EPOCH, "subreddit": "rain", "body": "hi"} | fields


@pytest.mark.parametrize(
    "mark",
    [
        {"author": "[deleted]"},
        {"body": "[deleted]"},
        {"body": "[removed]"},
        {"_meta": {"was_deleted_later": True}},
        {"removed_by_category": "moderator"},
        {"subreddit_type": "private"},
    ],
)
def test_a_reddit_post_that_is_gone_takes_its_earlier_copy_along(load, mark):
    posts = load(lines(comment("fab01"), comment("fab02")), lines(comment("fab01", **mark))).posts
    assert posts.select("post_id", "user_id", "created_at").rows() == [("fab02", "ann", TIME)]


def test_a_placeholder_in_another_table_withdraws_no_other_post(load):
    posts = load(f"id,user,time,text\n1,ann,{ISO},hi\n", f"id,user,time,text\n1,[deleted],{ISO},ho\n").posts
    assert posts["text"].to_list() == ["hi"]


def test_a_reddit_listing_gives_titles_with_their_texts(read, save):
    posts = [
        {"id": "fab01", "author": "ann", "created_utc": EPOCH, "title": "Flood", "selftext": it} for it in ("Deep", "")
    ]
    file = save(json.dumps({"kind": "Listing", "data": {"children": [{"kind": "t3", "data": it} for it in posts]}}))
    assert read(file).posts["text"].to_list() == ["Flood\nDeep", "Flood"]
    assert next(read_texts([file], ReadingSettings()))["text"].to_list() == ["Flood\nDeep", "Flood"]


def test_reddits_comments_and_submissions_may_share_a_file(load):
    def submission(name, **fields):
        return comment(name, body=None, title="Flood", selftext="Deep") | fields

    gone = submission("fab04", selftext="[removed]"), submission("fab05", title="[deleted by user]")
    content = lines(comment("fab01"), submission("fab02"), submission("fab03", crosspost_parent="t3_fab02"), *gone)
    assert load(content).posts["text", "is_repost"].rows() == [
        ("hi", False),
        ("Flood\nDeep", False),
        ("Flood\nDeep", True),
    ]
    assert load(content, text_column="title").posts["text"].to_list() == ["", "Flood", "Flood"]


def test_a_photo_of_some_time_in_a_year_is_rejected(read):
    batch = read(lines(photo(1, datetakengranularity=0), photo(2, datetakengranularity=6)))
    assert (batch.posts["post_id"].to_list(), batch.rejected["line"].to_list()) == (["1"], [2])


def test_brandwatch_gives_author_ids_and_reposts(read):
    header = (
        '"Report:","Mentions"\n\n"Date","Title","Url","Author","Full Text","Twitter Author ID","Twitter Retweet of"\n'
    )
    row = '"2020-04-13 14:14:01.0","h","http://twitter.com/a/statuses/124970238465955430{}","a","hi","7","{}"\n'
    posts = read(header + row.format(1, "") + row.format(2, "http://twitter.com/b/statuses/5")).posts
    assert posts.select("post_id", "user_id", "text", "is_repost").rows() == [
        ("1249702384659554301", "7", "hi", False),
        ("1249702384659554302", "7", "hi", True),
    ]


def test_a_content_warning_is_part_of_the_text(read):
    status = {"id": "1", "created_at": ISO, "account": {"id": "7", "acct": "a"}, "content": "<p>stay in</p>"}
    posts = read(lines(status | {"spoiler_text": "water <1 m>"}, status | {"spoiler_text": ""})).posts
    assert posts["text"].to_list() == ["water <1 m>\nstay in", "stay in"]
    table = f"id,created_at,account.acct,spoiler_text,content\n1,{ISO},a,water,<p>stay in</p>\n"
    assert read(table).posts["text"].to_list() == ["water\nstay in"]


VIEW = {"uri": "at://did:a/app.bsky.feed.post/1", "record": {"text": "hi", "createdAt": ISO}}
ROW = {"id": "1249702384659554301", "created_at": ISO, "text": "hi"}


@pytest.mark.parametrize(
    "record",
    [
        VIEW | {"author": {"did": "did:a", "labels": HIDDEN}},
        VIEW | {"author": {"did": "did:a", "labels": []}, "labels": [{"val": "!takedown"}]},
        {"legacy": ROW | {"user_id_str": "7", "id_str": "1"}, "trusted_friends_info_result": {"owner_results": {}}},
        {"direct_message": ROW | {"sender_id": 7, "recipient_screen_name": "bo"}},
        {"dmConversation": {"messages": [{"messageCreate": ROW}]}},
        ROW | {"dm_conversation_id": "7-8"},
        {"data": [ROW | {"event_type": "MessageCreate", "sender_id": "7"}], "meta": {"result_count": 1}},
        ROW | {"idstr": "1", "user": {"id": 7, "screen_name": "a"}, "visible": {"type": 1, "list_id": 0}},
        ROW | {"idstr": "1", "user": {"id": 7, "screen_name": "a"}, "deleted": "1"},
        ROW | {"idstr": "1", "deleted": "1"},
        ROW | {"mblogid": "Ab", "user": {"_id": "7"}, "visible": {"type": 4}},
        ROW | {"account": {"id": "7", "acct": "a"}, "visibility": "public", "local_only": True},
        ROW | {"account": {"id": "7", "acct": "a", "suspended": True}},
        ROW | {"is_private": "WAHR"},
        ROW | {"is_private": True},
        ROW | {"deleted_at": ISO},
        ROW | {"deleted": EPOCH},
    ],
)
def test_other_posts_that_the_public_cannot_see_are_not_stored(read, record):
    batch = read(lines(record))
    assert (len(batch.posts), batch.notices["kind"].to_list()) == (0, ["private"])


@pytest.mark.parametrize(
    "wrap",
    [
        lambda posts: [{"meta": {"page": 1}, "items": posts}, {"meta": {"page": 2}, "items": posts}],
        lambda posts: [{"code": 200, "message": "ok", "result": {"list": posts}}],
        lambda posts: [{"hits": {"total": 2, "hits": [{"_index": "x", "_source": post} for post in posts]}}],
        lambda posts: [{"timestamp": EPOCH, "body": post} for post in posts],
        lambda posts: [{post["id_str"]: post for post in posts}],
        lambda posts: [{"monday": posts[:1], "tuesday": posts[1:], "query": {"words": "rain"}}],
    ],
)
def test_records_are_found_under_any_wrapper(load, tweet, wrap):
    posts, deletion = [tweet(n) for n in range(3)], {"delete": {"status": {"id_str": tweet(2)["id_str"]}}}
    loaded = load(lines(*wrap(posts)), lines({"event": deletion}))
    assert loaded.posts.equals(load(lines(*posts[:2])).posts)
    assert loaded.rejected.is_empty()


def test_an_accounts_latest_status_is_no_post(read):
    with pytest.raises(PgentError, match="holds no posts"):
        read(lines({"id": 7, "screen_name": "a", "protected": True, "created_at": ISO, "status": ROW}))


def test_no_note_suggests_a_setting_that_was_given(load):
    content = f"user,time,text,y,x,home_lat,home_lon\na,{ISO},hi,41.381,2.181,41.391,2.191\n"
    [note] = load(content, lat_column="y", lon_column="x", post_id_column="key").notes
    assert "no column `key`" in note
    assert "--set" not in note


def test_features_without_times_hold_no_posts(read):
    with pytest.raises(PgentError, match="holds no posts"):
        read(lines({"type": "Feature", "id": 1, "properties": {"text": "a park"}, "geometry": None}))


@pytest.mark.parametrize("content", ["user,time,Inhalt\na,1,x\n", lines({"user": "a", "time": 1, "Inhalt": "x"})])
def test_a_refusal_does_not_suggest_the_setting_that_was_given(read, content):
    with pytest.raises(PgentError, match=r"no column `Beitrag`, which reading\.text_column names\. Check its spelling"):
        read(content, text_column="Beitrag")


def test_a_venue_that_is_shared_on_telegram_is_a_tag(load):
    venue = message(1, place_name="Zoo", location_information={"latitude": 41.38, "longitude": 2.18})
    posts = load(json.dumps(chat(1, "public_channel", venue))).posts
    assert posts.select("lat", "tag_kind", "tag_name", "venue_lat").rows() == [(None, "venue", "Zoo", 41.38)]


def research_table(columns, cells):
    return f"id,user,time,text,lat,lon,{columns}\n1,a,{ISO},hi,41.38,2.18,{cells}\n"


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("accuracy,date_taken", "0.93,2020-04-13"),
        ("accuracy,date_taken", "87.5,2020-04-13"),
        ("accuracy,title,description,owner", "1,[deleted],A study,Bo"),
        ("deleted,is_deleted,is_private", "unknown,3,maybe"),
        ("deleted,deleted_at,is_retweet,is_public", "FALSCH,0,FALSCH,WAHR"),
        ("visibility,is_public,event_type,visible.type", "0.4,unsure,flood,0"),
    ],
)
def test_a_research_tables_own_columns_change_nothing(load, columns, cells):
    loaded = load(research_table(columns, cells))
    assert loaded.posts.equals(load(research_table("label", "x")).posts)
    assert not loaded.notes


def test_a_score_does_not_make_a_towns_centre_a_position(load):
    posts = load(research_table("gps,accuracy", "false,0.93")).posts
    assert posts.select("lat", "venue_lat").rows() == [(None, None)]


@pytest.mark.parametrize(
    ("column", "cell"), [("Deleted", "1"), ("is_public", "no"), ("visibility", "limited"), ("accuracy", "900")]
)
def test_a_column_that_costs_posts_or_geotags_is_named(load, save, column, cell):
    content, told = research_table(column, cell), []
    assert any(f"`{column}`" in note and "rename" in note for note in load(content).notes)
    if not sum(map(len, read_texts([save(content)], ReadingSettings(), told.append))):
        assert any(f"`{column}`" in note for note in told)


ID = ROW["id"]
TWINT = f"id,created_at,date,time,timezone,user_id,username,place,tweet,near,geo\n{ID},2020-04-13 "
POINT = {"type": "Point", "coordinates": [2.18, 41.38]}
LAT_FIRST = {"type": "Point", "coordinates": [41.38, 2.18]}
OF_A_FEATURE = {"created_at": "2020-04-13T14:14:01+00:00Z", "text": "hi", "url": f"http://twitter.com/7/status/{ID}"}
COLLECTORS = {
    "twint": f'{TWINT}16:14:01 CEST,2020-04-13,16:14:01,+0200,7,a,"{LAT_FIRST}",hi,Madrid,"40.4,-3.7,900km"\n',
    "twarc's GeoJSON": lines({"type": "Feature", "geometry": POINT, "properties": OF_A_FEATURE | {"screen_name": "7"}}),
    "NodeXL": "ID,Vertex 1,Vertex 2,Tweet,Tweet Date (UTC),Latitude,Longitude,Imported ID\n"
    + "".join(f"{edge},7,{to},hi,2020-04-13 14:14:01,41.38,2.18,{ID}\n" for edge, to in enumerate("bc", 3)),
    "WeiboSpider": lines(
        {"_id": ID, "mblogid": "Ab", "created_at": ISO, "geo": LAT_FIRST, "content": "hi", "user": {"_id": "7"}}
    ),
}


@pytest.mark.parametrize("name", COLLECTORS)
def test_a_collectors_whole_record_gives_one_post(load, name):
    posts = load(COLLECTORS[name]).posts.select("post_id", "user_id", "created_at", "text", "lat", "lon")
    assert posts.rows() == [(ID, "7", TIME, "hi", 41.38, 2.18)]


def test_a_file_may_withdraw_all_its_own_posts(load):
    gone = event("account", did="did:a", account={"active": False, "status": "deleted"})
    loaded = load(lines(commit("did:a", "1"), gone))
    assert loaded.posts.is_empty() and loaded.rejected.is_empty()
