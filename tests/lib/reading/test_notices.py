"""Withdrawals in each platform's words, and posts that were never public."""

import json

import pytest

ISO = "2020-04-13T14:14:01Z"
POSTS = {"101": "1", "102": "1", "103": "2"}
ALL = dict.fromkeys(POSTS, True)  # each post that is left, and whether it has its geotag
NOT_101, NOT_THEIRS = {"102": True, "103": True}, {"103": True}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def v2(event, **fields):
    return {"data": {event: fields | {"event_at": ISO}}}


def batch(name, reason):
    return {"id": name, "action": "delete", "created_at": ISO, "reason": reason}


HARMLESS = [
    *({event: {"id": 1}} for event in ("user_undelete", "user_unprotect", "user_unsuspend")),
    *({event: {"status": {"id": 101}}} for event in ("undrop", "status_withheld")),
    *(v2(event, user={"id": "1"}) for event in ("user_withheld", "user_profile_modification", "user_undelete")),
    v2("withheld", tweet={"id": "101"}),
    {"delete": {"favorite": {"tweet_id": 101, "user_id": 1}}},
]
NOTICES = {
    "harmless": (HARMLESS, ALL),
    "v1.1 drop": ([{"drop": {"status": {"id_str": "101", "user_id": 1}}}], NOT_101),
    "v1.1 edit": ([{"tweet_edit": {"id": "104", "edit_tweet_ids": ["101", "104"]}}], NOT_101),
    "v1.1 users": ([{"user_protect": {"id": 1}}, {"user_delete": {"id": 2}}], {}),
    "v2 posts": ([v2("delete", tweet={"id": "101"}), v2("drop", tweet={"id": "102"}), *HARMLESS], NOT_THEIRS),
    "v2 edit": ([v2("tweet_edit", tweet={"id": "102"}, edit_tweet_ids=["101", "102"])], NOT_101),
    "v2 suspension": ([v2("user_suspend", user={"id": "1"})], NOT_THEIRS),
    "v2 scrub": ([v2("scrub_geo", user={"id": "1"}, up_to_tweet_id="101")], ALL | {"101": False}),
    "batch of posts": (
        [batch("101", "deleted"), batch("102", "scrub_geo"), batch("2", "deleted")],
        NOT_101 | {"102": False},
    ),
    "batch of users": ([batch("1", "protected"), batch("2", "scrub_geo"), batch("103", "deleted")], {"103": False}),
}


@pytest.mark.parametrize("name", NOTICES)
def test_notices_of_x(load, tweet, name):
    notices, left = NOTICES[name]
    loaded = load(lines(*(tweet(id_str=post, user={"id_str": user}) for post, user in POSTS.items())), lines(*notices))
    assert {post: lat is not None for post, lat in loaded.posts.select("post_id", "lat").rows()} == left
    assert loaded.rejected.is_empty()


def test_bluesky_accounts_that_are_gone(load):
    statuses = ["deleted", "takendown", "suspended", "deactivated", "throttled", "desynchronized", "active"]
    commit = {"operation": "create", "collection": "app.bsky.feed.post", "rkey": "k", "record": {"createdAt": ISO}}
    posts = [{"did": status, "time_us": 1, "commit": commit} for status in statuses]
    events = [{"did": s, "time_us": 2, "account": {"active": s == "active", "status": s}} for s in statuses]
    assert sorted(load(lines(*posts, *events)).posts["user_id"]) == ["active", "desynchronized", "throttled"]


def test_posts_that_were_never_public_are_left_out(load, tweet):
    status = {"created_at": ISO, "content": "hi", "account": {"id": "9", "acct": "a"}}
    page = {"data": [{"id": "5", "author_id": "8", "created_at": ISO, "text": "hi"}]}
    loaded = load(
        lines(
            tweet(user={"id_str": "7", "protected": True}),
            tweet(1, user={"id_str": "6", "protected": False}),
            page | {"includes": {"users": [{"id": "8", "protected": True}]}},
            *(status | {"id": seen, "visibility": seen} for seen in ("direct", "private", "unlisted", "public")),
        ),
        f"id,user_id,time,text,author.protected\n1,5,{ISO},hi,True\n",
        lines(tweet()),  # the protected post, as an older export has it
    )
    assert sorted(loaded.posts["post_id"]) == [tweet(1)["id_str"], "public", "unlisted"]
    assert "never public" in loaded.notes[0]
