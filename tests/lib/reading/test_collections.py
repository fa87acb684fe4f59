"""Collections as they are downloaded: with no time but the tweet's id, or with no authors."""

import datetime as dt
import json
import random

import pytest

from pgent_lib.core.errors import PgentError
from pgent_lib.settings import Settings
from pgent_lib.staging.staged_posts import load_posts

START = dt.datetime(2017, 8, 26, 3, 0, 7, 250_000, tzinfo=dt.UTC)
ISO = "2017-08-26T03:00:07Z"


def snowflake(when, sequence=0):
    milliseconds = round((when - dt.datetime(2010, 11, 4, 1, 42, 54, 657_000, tzinfo=dt.UTC)).total_seconds() * 1000)
    return milliseconds << 22 | 37 << 12 | sequence


TIMES = [START + dt.timedelta(minutes=minutes) for minutes in (0, 7, 600)]
IDS = [snowflake(time, 1) for time in TIMES]


def table(header, row, ids=IDS):
    return header + "\n" + "".join(row.format(id=post_id, n=n) + "\n" for n, post_id in enumerate(ids))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("tweet_id\ttweet_text\tclass_label", "{id}\twater, {n}\tdamage"),
        ("tweet id, tweet, label", '"\'{id}\'","water,\n{n}",on-topic'),
        ("Tweet ID, Tweet Text, Information Source, Information Type", '"{id}","water",Media,Donations'),
        ("id,event,source,text,lang,class_label", "{id},harvey,aidr,water,en,other"),
        ("_unit_id,_golden,tweet_id,tweet_text,user_location", "8{n},false,'{id}',water,Katy"),
        ("", '{{"id": "{id}", "text": "water"}}'),
    ],
)
def test_a_tweets_id_gives_its_time_and_each_post_is_its_own_author(load, header, row):
    loaded = load(table(header, row))
    assert loaded.posts.select("post_id", "created_at").rows() == list(zip(map(str, IDS), TIMES, strict=True))
    assert loaded.posts["user_id"].n_unique() == 3
    assert "taken from the tweets' ids" in loaded.notes[0]
    assert "3 posts have no author" in loaded.notes[1]


def test_an_id_gives_the_time_of_day_to_its_own_date_alone(load):
    loaded = load(f"id,user,date,text\n{IDS[0]},a,2017-08-25,x\n{IDS[1]},a,2017-08-26,x\n{IDS[2]},a,2019-01-01,x\n")
    assert loaded.posts["created_at"].to_list() == TIMES[:2]
    assert loaded.rejected["reason"].to_list() == ["the date has no time of day"]


def test_tweets_of_2011_are_told_from_other_platforms_posts(load):
    irene = START.replace(year=2011)
    assert load(table("id,text", "{id},x", [snowflake(irene, 2)])).posts["created_at"].to_list() == [irene]


@pytest.mark.parametrize("author", ["", ",user"])
@pytest.mark.parametrize(
    "lowest",
    [1, 5 * 10**10, 4_817 * 10**12, 1_101 * 10**14, 7 * 10**18],
    ids=["rows", "flickr", "weibo", "mastodon", "tiktok"],
)
def test_other_ids_give_no_time(load, lowest, author):
    ids = [lowest + step for step in random.Random(0).sample(range(10**6), 30)]
    with pytest.raises(PgentError, match=r"reading\.time_column.*pgent mentions"):
        load(table("id,text" + author, "{id},x" + author, ids))


def test_without_times_or_ids_the_refusal_points_to_mentions(load):
    with pytest.raises(PgentError, match="pgent mentions"):
        load("text,label\nwater,a\n")


def test_rounded_ids_are_refused(load):
    with pytest.raises(PgentError, match="rounded"):
        load(table("tweet_id,text", "9.0128E+17,water {n}"))


def test_a_table_without_times_or_authors_is_passed_over_in_a_folder(save):
    save("id,text\n1,a category\n", "in/codebook.csv")
    loaded = load_posts([save(table("id,user,text", "{id},a,x"), "in/posts.csv").parent], Settings())
    assert len(loaded.posts) == 3
    assert "Passed over" in loaded.notes[0]


@pytest.mark.parametrize(
    ("column", "cell"),
    [("name", "ann"), ("Posted By", "ann"), ("Nutzer", "7"), ("owner", "7"), ("col3", "@ann"), ("col3", "ann_{n}")],
)
def test_a_column_that_may_be_the_authors_is_refused_until_the_user_says(load, column, cell):
    rows = "".join(f"{snowflake(START, n)},x,{cell.format(n=n % 25)}\n" for n in range(30))
    content = f"id,text,{column}\n{rows}"
    with pytest.raises(PgentError, match=rf"reading\.user_id_column='?{column}"):
        load(content)
    assert load(content, user_id_column=column).posts["user_id"].n_unique() <= 25
    assert load(content, user_id_column="none").posts["user_id"].n_unique() == 30


def test_a_misspelt_column_of_authors_is_refused(load):
    with pytest.raises(PgentError, match="no column `autor`"):
        load(table("id,text,wer", "{id},x,a"), user_id_column="autor")


def test_a_link_to_the_post_itself_gives_its_author(load):
    posts = load(table("tweet_url,text", "https://x.com/ann/status/{id},x")).posts
    assert posts.select("user_id", "created_at").rows() == [("ann", time) for time in TIMES]


@pytest.mark.parametrize("step", [1, -1])
def test_another_export_gives_the_authors_and_their_withdrawals(load, step):
    signed = f"id,user,time,text,protected\n{IDS[0]},ann,{ISO},x,\n{IDS[1]},bo,{ISO},x,\n{IDS[2]},cy,{ISO},x,true\n"
    files = [table("id,text", "{id},x"), signed][::step]
    assert load(*files, json.dumps({"user_delete": {"id": "bo"}})).posts["user_id"].to_list() == ["ann"]


def test_posts_without_authors_are_not_merged_for_sharing_a_time_or_a_row_number(load):
    assert len(load(f"time,text\n{ISO},one\n{ISO},two\n", f"time,text\n{ISO},three\n").posts) == 3
    with pytest.raises(PgentError, match="belong to other posts"):
        load(f"id,time,text\n1,{ISO},one\n", f"id,time,text\n1,{ISO},two\n")


@pytest.mark.parametrize("author", ["user_id", "screen_name"])
@pytest.mark.parametrize("handle", ["news", "i", "ann"])
def test_posts_that_share_a_link_keep_their_own_ids(load, author, handle):
    link = f"https://twitter.com/{handle}/status/{IDS[0]}"
    rows = [
        f"1,ann,2017-08-26T09:10:11Z,a,{link}",
        f"2,bo,2017-08-26T09:10:12Z,b,{link}",
        f"3,ann,{ISO[:14]}20:09Z,c,{link}",
    ]
    assert sorted(load(f"id,{author},time,text,url\n" + "\n".join(rows)).posts["post_id"]) == ["1", "2", "3"]
