"""Each post stands once, under the id that every export gives it."""

import json

import pytest

from pgent_lib.core.errors import PgentError

ID, ISO = "1249702384659554301", "2020-04-13T14:14:01Z"
LINK = f"https://twitter.com/ada/status/{ID}?s=20"


def status(number, account, acct, **fields):
    account = {"id": account, "acct": acct}
    uri = "https://one.example/users/ada/statuses/5"
    return json.dumps({"id": number, "uri": uri, "created_at": ISO, "content": "hi", "account": account} | fields)


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("id_str,from_user,from_user_id_str", f"{ID},ada,7"),
        ("ID,Imported ID,Vertex 1,User ID", f"3,{ID},ada,7"),
        ("url,screen_name,user_id", f"{LINK},ada,7"),
        ("id,permalink,user_id", f"3,{LINK},7"),
        ("id,link,user_id", f"1.2497E+18,{LINK},7"),
        ("id,user_id", f"{LINK},7"),
        ("_id,id,user_id", f"5e94,{ID},7"),
    ],
)
def test_the_posts_id_and_the_authors_win(read, columns, cells):
    assert read(f"{columns},time,text\n{cells},{ISO},a").posts.select("post_id", "user_id").rows() == [(ID, "7")]


def test_a_link_to_anothers_post_is_not_its_id(read):
    assert read(f"id,url,handle,time,text\n3,{LINK},bo,{ISO},a").posts["post_id"].to_list() == ["3"]


def test_made_ids_follow_from_author_time_and_rank_alone(load):
    def ids(rows, **settings):
        return dict(load("user,time,text\n" + rows, **settings).posts.select("text", "post_id").rows())

    rows = "a,2020-04-13 14:14,one\na,2020-04-13 14:14,two\nb,2020-04-13 14:14,three\n"
    first = ids(rows, timezone="UTC")
    assert len(set(first.values())) == 3
    again = ids("c,2020-04-13 10:00,new\n" + rows.replace("one", "mended"), timezone="Asia/Tokyo")
    assert [again[text] for text in ("mended", "two", "three")] == [first[text] for text in ("one", "two", "three")]


def test_a_post_with_a_made_id_is_known_again_with_its_own(load):
    loaded = load(f"user,time,text\na,{ISO},one\n", f"id,user,time,text\n{ID},a,{ISO},one\n")
    assert loaded.posts["post_id"].to_list() == [ID]
    assert loaded.lines["post_id"].to_list() == [ID, ID]


def test_mastodon_ids_are_the_same_from_every_server(load):
    other = status("9", "1", "bo", uri="https://two.example/users/bo/statuses/9")
    posts = load(status("5", "1", "ada"), status("88", "44", "ada@one.example") + "\n" + other).posts
    assert posts.select("post_id", "user_id").rows() == [
        ("https://one.example/users/ada/statuses/5", "ada@one.example"),
        ("https://two.example/users/bo/statuses/9", "bo@two.example"),
    ]


@pytest.mark.parametrize("step", [1, -1])
def test_an_edit_replaces_its_earlier_version(load, step):
    v2 = {"author_id": "7", "created_at": ISO}
    earlier = [json.dumps(v2 | {"id": "10", "text": "at my home"}), status("5", "1", "ada", content="at my home")]
    later = [
        json.dumps(v2 | {"id": "11", "text": "out", "edit_history_tweet_ids": ["10", "11"]}),
        status("5", "1", "ada", content="out", edited_at="2020-04-13T15:00:00Z"),
    ]
    assert load(*["\n".join(earlier), "\n".join(later)][::step]).posts["text"].to_list() == ["out", "out"]


def test_an_id_wins_over_a_handle_in_another_export(load):
    by_id, by_handle = f"id,user_id,time,text\n1,7,{ISO},one\n", f"id,handle,time,text\n1,ada,{ISO},one\n"
    assert load(by_id, by_handle).posts.select("user_id", "user_name").rows() == [("7", "ada")]


def test_different_posts_with_one_id_are_never_merged(load):
    first = f"id,user,time,text,lat,lon\n1,a,{ISO},mine,,\n"
    others = f"1,b,{ISO},theirs,41.4,2.17\n", "1,a,2020-04-13T15:14:01Z,an hour later,41.4,2.17\n"
    loaded = load(first + "".join(others) + f"2,b,{ISO},two,,\n3,b,{ISO},three,,\n")
    assert loaded.posts.filter(post_id="1").select("user_id", "text", "lat").rows() == [("a", "mine", None)]
    assert loaded.rejected["line"].to_list() == [3, 4]
    with pytest.raises(PgentError, match="export1: 1 posts have ids that belong to other posts"):
        load(first, "id,user,time,text,lat,lon\n" + others[0])
