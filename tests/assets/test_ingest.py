"""What the warehouse makes of files together: duplicates, notices, withdrawals and the summary."""

import json
import tarfile
from functools import partial
from pathlib import Path

import polars as pl
import pytest

from pgent_assets.home import input_state, limits
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.ingestion import input_files, withdrawals
from pgent_assets.orchestration import pipeline
from pgent_assets.orchestration.graph import slot_partitions
from pgent_assets.views.summary import about_posts
from pgent_lib.core.errors import PgentError
from pgent_lib.settings import Settings
from pgent_lib.staging.staged_posts import load_posts

HEADER = "post_id,user_id,created_at,text,lat,lon\n"


def tweet(number, user, text="hello", point=None):
    geotag = point and {"type": "Point", "coordinates": point}
    when = "Wed Apr 12 03:00:00 +0000 2017"
    return {"id_str": str(number), "user": {"id_str": user}, "created_at": when, "text": text, "coordinates": geotag}


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        text = HEADER + content if name.endswith(".csv") else "".join(json.dumps(line) + "\n" for line in content)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write_file


@pytest.fixture
def store(tmp_path):
    with open_store(Home(tmp_path / "home")) as store:
        yield store


@pytest.fixture
def table(store):
    return lambda sql: store.rows(f"{sql} ORDER BY ALL")


@pytest.fixture
def ingest(store):
    return partial(ingest_into, store)


def ingest_into(store, *files, settings=None, any_city=True):
    """What the asset `posts` does. Returns the summary."""
    limits.set_settings(store, settings or {})
    input_files.ingest(store, list(files), any_city=any_city)
    return "\n".join(about_posts(store))


def test_the_same_file_again_changes_nothing_and_a_grown_one_adds_its_new_posts(ingest, write, table):
    rows = "1,a,2017-04-12T03:00:00Z,one,-37.8,145\n2,a,never,two,,\n3,b,2017-04-12T04:00:00Z,three,,\n"
    file = write("posts.csv", rows)
    ingest(file)
    posts, rejected = table("FROM posts"), table("FROM rejected_rows")
    assert [row[:2] for row in rejected] == [(str(file), 3)]
    ingest(write("posts.csv", rows))
    assert (table("FROM posts"), table("FROM rejected_rows")) == (posts, rejected)
    ingest(write("posts.csv", rows + "4,b,2017-04-12T05:00:00Z,four,,\n"))
    assert (table("FROM posts")[:2], len(table("FROM posts")), table("FROM rejected_rows")) == (posts, 3, rejected)


@pytest.mark.parametrize("step", [1, -1])
def test_overlapping_exports_keep_the_fullest_text_and_the_geotag(ingest, write, table, step):
    cut, whole = tweet(1, "a", "a long…", [145, -37.8]), tweet(1, "a", "a long story")
    for file in [write("cut.jsonl", [cut, cut]), write("whole.jsonl", [whole])][::step]:
        ingest(file)
    assert table("SELECT post_id, text, lat, lon FROM posts") == [("1", "a long story", -37.8, 145)]


def test_different_posts_with_one_id_are_never_merged(ingest, write, table):
    ingest(write("first.csv", "1,a,2017-04-12T03:00:00Z,one,,\n2,a,2017-04-12T03:10:00Z,two,,\n"))
    with pytest.raises(PgentError, match=r"second\.csv: 1 posts have ids that belong to other posts"):
        ingest(write("second.csv", "1,b,2017-04-13T08:11:00Z,another,,\n"))
    ingest(write("third.csv", "2,b,2017-04-13T08:11:00Z,another,,\n3,b,2017-04-13T08:12:00Z,three,,\n"))
    assert table("SELECT text FROM posts") == [("one",), ("three",), ("two",)]
    assert "belongs to another post" in table("SELECT reason FROM rejected_rows")[0][0]


def test_reading_a_file_again_in_another_zone_corrects_its_times(ingest, write, table):
    file = write("local.csv", "1,a,2017-04-12 13:00:00,one,,\n")
    ingest(file, settings={"city.timezone": "UTC"})
    ingest(file, settings={"reading.timezone": "Australia/Melbourne"})
    assert table("SELECT hour(created_at), hour(slot) FROM posts") == [(3, 2)]


def test_a_new_time_zone_moves_the_slots(ingest, write, table):
    file = write("posts.jsonl", [tweet(1, "a")])
    for zone, hour in (("UTC", 2), ("Australia/Melbourne", 10)):
        ingest(file, settings={"city.timezone": zone})
        assert table("SELECT hour(slot) FROM posts") == [(hour,)]


@pytest.mark.parametrize("step", [1, -1])
def test_notices_are_obeyed_whichever_file_comes_first(ingest, write, table, step):
    posts = [
        tweet(number, user, point=[145, -37.8]) for number, user in ((9, "1"), (10, "1"), (11, "1"), (8, "2"), (7, "2"))
    ]
    notices = [
        {"delete": {"status": {"id_str": "7", "user_id_str": "2"}}},
        {"scrub_geo": {"user_id_str": "1", "up_to_status_id_str": "10"}},
    ]
    for file in [write("posts.jsonl", posts), write("notices.jsonl", notices)][::step]:
        ingest(file)
    expected = [(8, -37.8, False), (9, None, True), (10, None, True), (11, -37.8, False)]
    assert table("SELECT post_id::INT, lat, geo_scrubbed FROM posts") == expected


def test_withdrawn_posts_leave_the_restricted_file_and_are_never_geocoded(
    pgent, query, home, city, write, released_rows
):
    before = released_rows(home)
    deleted, author = max(before)[0], city.filter(post_id=sorted(before)[-2][0])["user_id"].item()
    notices = [
        {"delete": {"status": {"id_str": deleted}}},
        {"scrub_geo": {"user_id_str": author, "up_to_status_id_str": "9" * 9}},
    ]
    gone = {deleted, *city.filter(user_id=author)["post_id"]}
    pgent("run", write("notices.jsonl", notices), "--home", home)
    assert released_rows(home) == {row for row in before if row[0] not in gone}
    assert not gone & set(query(home / "warehouse.duckdb", "FROM geocodes")["post_id"])


def test_a_refused_file_costs_only_itself(ingest, write, table, tmp_path):
    (tmp_path / "empty.csv").touch()
    for _ in range(2):
        with pytest.raises(PgentError, match=r"empty\.csv"):
            ingest(tmp_path / "empty.csv", write("good.jsonl", [tweet(1, "a")]))
    assert table("SELECT post_id FROM posts") == [("1",)]


def test_swapped_coordinates_are_refused(ingest, write, table):
    ingest(write("right.csv", "".join(f"{n},u{n},2017-04-12T03:00:00Z,hola,41.39,2.17\n" for n in range(5))))
    with pytest.raises(PgentError, match=r"wrong\.csv: latitude and longitude look swapped"):
        ingest(write("wrong.csv", "9,b,2017-04-12T03:00:00Z,hola,2.17,41.39\n"))
    assert len(table("FROM posts")) == 5


def test_without_geotags_ingest_says_so_and_a_run_for_a_city_refuses(pgent, write, tmp_path):
    assert "no geotags at all" in pgent("ingest", write("plain.jsonl", [tweet(1, "a")]), "--home", tmp_path / "home")
    with pytest.raises(PgentError, match=r"None of the posts has a geotag.*places fetch.*places add.*--region"):
        pgent("run", "--city", "Nairobi", "--home", tmp_path / "home")


def test_far_posts_stray_dates_and_a_refused_inbox_file_are_reported_and_stop_nothing(fresh, write):
    partitions = slot_partitions(Home(fresh)).get_partition_keys()
    (fresh / "inbox/empty.csv").touch()
    odd = "far,a,2017-04-12T03:00:00Z,,51.5,-0.12\nold,a,2009-01-01T00:00:00Z,,,\nepoch,a,1970-01-01T00:00:00Z,,,\n"
    with open_store(Home(fresh)) as store:
        printed = ingest_into(store, write("odd.csv", odd), any_city=False)
        assert store.rows("SELECT parse_filename(file) FROM rejected_rows ORDER BY 1") == [("empty.csv",), ("odd.csv",)]
    for line in ("Far away: 1 ", "Stray dates: 1 ", "Rejected rows: 2 "):
        assert line in printed
    assert slot_partitions(Home(fresh)).get_partition_keys() == partitions


def test_events_come_back_after_a_late_geotag_is_withdrawn(fresh, unreleased, stage_tables, write):
    with open_store(Home(fresh)) as store:
        when = store.frame("SELECT max(started_at) FROM clusters").item().isoformat()
        ingest_into(store, write("late.csv", f"late,late,{when},hello,-37.8,145\n"))
        withdrawals.forget(store, ["late"])
        ingest_into(store)
        pipeline.run(store, [])
    assert stage_tables(fresh) == stage_tables(unreleased)


def test_corrected_times_leave_no_rows_behind(store, ingest, table, city, tmp_path):
    local = city.head(100).with_columns(pl.col("created_at").dt.convert_time_zone("Australia/Melbourne"))
    local.with_columns(pl.col("created_at").dt.replace_time_zone(None)).write_csv(tmp_path / "local.csv")
    with pytest.raises(PgentError, match=r"reading\.timezone=UTC or --set reading\.timezone=Australia/Melbourne"):
        ingest(tmp_path / "local.csv")
    for zone in ("UTC", "Australia/Melbourne"):
        ingest(tmp_path / "local.csv", settings={"reading.timezone": zone})
        pipeline.run(store, [])
    assert len(table("FROM geocodes")) == local["lat"].null_count()


def test_a_run_refuses_another_citys_archive(fresh, city, tmp_path):
    other = city.head(600).with_columns(post_id="x" + pl.col("post_id"), lon=pl.col("lon") + 6)
    other.write_parquet(tmp_path / "other.parquet")
    with open_store(Home(fresh)) as store:
        with pytest.raises(PgentError, match="Give another city its own --home"):
            ingest_into(store, tmp_path / "other.parquet", any_city=False)
        assert "Far away" in ingest_into(store, tmp_path / "other.parquet")


def test_a_wrong_box_can_be_reset_and_a_folder_does_not_read_its_own_home(store, ingest, table, city, tmp_path):
    city.head(300).write_parquet(tmp_path / "posts.parquet")
    ingest(tmp_path, settings={"city.bbox": "10,10,11,11", "city.timezone": "Australia/Melbourne"})
    with pytest.raises(PgentError, match="No geotag lies inside"):
        input_state.require_evidence(store)
    city.tail(9).write_parquet(tmp_path / "home/result.parquet")
    ingest(tmp_path, settings={"city.bbox": ""})
    assert 144 < input_state.city_of_posts(store).bbox[0] < 145
    assert len(table("FROM posts")) == 300


def test_nothing_stays_of_a_file_that_is_refused_at_its_end(ingest, write, table):
    with pytest.raises(PgentError, match="2 of 3 rows were rejected"):
        ingest(write("bad.csv", "1,a,2017-04-12T03:00:00Z,one,,\n2,a,never,two,,\n3,a,never,three,,\n"))
    assert table("FROM posts") == table("FROM rejected_rows") == []


def test_a_correction_in_the_inbox_survives_a_move_and_new_settings(write, tmp_path):
    old, new = tmp_path / "home", tmp_path / "moved"
    with open_store(Home(old)) as store:
        for name, lat in (("export.csv", -37.8), ("corrected.csv", -37.9)):
            ingest_into(
                store, write(f"home/inbox/{name}", f"1,a,2017-04-12T03:00:00Z,one,{lat},145\n2,a,never,two,,\n")
            )
    old.rename(new)
    (new / "inbox/export.csv").touch()
    with open_store(Home(new)) as store:
        more = write("more.csv", "3,a,2017-04-12T04:00:00Z,three,,\n")
        ingest_into(store, more, settings={"reading.date_order": "day_first"})
        assert store.value("SELECT max(lat) FROM posts") == -37.9
        assert sorted(store.frame("FROM rejected_rows")["file"]) == sorted(map(str, new.glob("inbox/*")))


def test_inbox_files_with_clashing_ids_are_listed_and_hold_up_no_other(ingest, write, table, tmp_path):
    ingest(write("first.csv", "1,a,2017-04-12T03:00:00Z,one,,\n"))
    for name in ("b", "c"):
        write(f"home/inbox/{name}.csv", f"1,{name},2017-04-13T08:11:00Z,another,,\n")
    write("home/inbox/good.csv", "2,d,2017-04-13T08:12:00Z,two,,\n")
    ingest(tmp_path / "first.csv")
    assert table("SELECT text FROM posts") == [("one",), ("two",)]
    assert table("SELECT parse_filename(file), 'other posts' IN reason FROM rejected_rows") == [
        ("b.csv", True),
        ("c.csv", True),
    ]


def test_a_home_and_a_notebook_read_a_folder_alike(store, ingest, write, tmp_path):
    (tmp_path / "in").mkdir()
    posts = [tweet(number, str(number % 3), point=[145, -37.8]) for number in range(10, 19)]
    write("in/posts.jsonl", [*posts, tweet(19, "4") | {"user": {"id_str": "4", "protected": True}}])
    write("in/users.jsonl", [{"id_str": "1", "screen_name": "ada"}])
    write("in/table.csv", "10,9,2017-04-13T03:00:00Z,another,,\n12,0,2017-04-12T03:00:00Z,hello again,,\n")
    (tmp_path / "in/xy.csv").write_text("user,time,text,x,y\nbo,2017-04-12T05:00:00Z,hi,145.1234,-37.8123\n")
    batch = [
        {"id": "15", "action": "delete", "reason": "scrub_geo"},
        {"id": "13", "action": "delete", "reason": "deleted"},
    ]
    write("in/batch.jsonl", batch)
    write("in/stream.jsonl", [{"user_protect": {"id": 2}}])
    printed, loaded = ingest(tmp_path / "in"), load_posts([tmp_path / "in"], Settings())
    stored = store.frame("FROM posts ORDER BY created_at, post_id")
    assert stored.select(loaded.posts.columns).equals(loaded.posts)
    assert stored.filter(pl.col("user_id") != "bo").select("post_id", "geo_scrubbed").rows() == [
        (post, post == "15") for post in ("10", "12", "15", "16", "18")
    ]
    assert len(loaded.notes) == 4
    assert all(note in printed for note in loaded.notes)


def test_a_copy_of_the_table_of_posts_passes_its_scrubbing_on(ingest, table, tmp_path):
    rows = ["1,7,2017-04-12T03:00:00Z,one,-37.81,144.96,", "2,7,2017-04-12T04:00:00Z,two,-37.81,144.96,"]
    header = "post_id,user_id,created_at,text,lat,lon,geo_scrubbed"
    (tmp_path / "whole.csv").write_text("\n".join([header, *rows]))
    (tmp_path / "copy.csv").write_text(f"{header}\n1,7,2017-04-12T03:00:00Z,one,,,true\n{rows[1]}false")
    ingest(tmp_path / "whole.csv")
    ingest(tmp_path / "copy.csv")
    assert table("SELECT post_id::INT, lat, geo_scrubbed FROM posts") == [(1, None, True), (2, -37.81, False)]


def test_the_notices_of_a_refused_file_are_obeyed(ingest, write, table):
    ingest(write("posts.jsonl", [tweet(1, "7"), tweet(2, "8")]))
    with pytest.raises(PgentError, match="2 of 3 rows"):
        ingest(write("mixed.jsonl", [{"user_delete": {"id": 7}}, {"id": 1, "text": "a"}, {"id": 2, "text": "b"}]))
    assert table("SELECT post_id FROM posts") == [("2",)]


def test_a_home_of_format_1_keeps_its_posts_charges_and_tombstones_under_new_ids(pgent, query, write, tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/format_1_home.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    home = tmp_path / "home"
    statuses = [
        {"id": post["post_id"], "uri": f"https://a.example/{post['post_id']}", "content": post["text"]}
        | {
            "created_at": post["created_at"].isoformat(),
            "account": {"id": post["user_id"], "acct": f"n{post['user_id']}"},
        }
        for post in pl.read_parquet(tmp_path / "posts.parquet").to_dicts()
    ]

    def state():
        posts = query(home / "warehouse.duckdb", "SELECT created_at, text, lat FROM posts ORDER BY ALL")
        charges = query(home / "ledger.duckdb", "FROM charges ORDER BY ALL")
        return (
            posts.rows(),
            charges.rows(),
            query(home / "restricted.duckdb", "FROM sanitized_geocodes ORDER BY ALL").rows(),
        )

    pgent("release", "posts", "--home", home)
    before = state()
    from_afar = [
        s | {"id": f"9{s['id']}", "account": {"id": "5", "acct": f"{s['account']['acct']}@a.example"}}
        for s in statuses[:50]
    ]
    with open_store(Home(home)) as store:
        for file in (write("own_server.jsonl", statuses), write("another_server.jsonl", from_afar)):
            ingest_into(store, file)
    pgent("release", "posts", "--home", home)
    assert state() == before
    released = query(home / "ledger.duckdb", "SELECT user_id FROM draws LIMIT 1").item()
    pgent("forget", f"n{released}@a.example", "--home", home)
    assert released not in query(home / "ledger.duckdb", "FROM draws")["user_id"]


@pytest.mark.parametrize(
    ("change", "row"),
    [
        ({"reading.text_column": "short"}, (None, 39.9, "b")),
        ({"reading.user_id_column": "col"}, ("x", 39.9, "the long one")),
        ({"reading.lat_column": "y", "reading.lon_column": "x"}, (None, None, "the long one")),
        ({"reading.datum": "gcj02"}, (None, 39.8986, "the long one")),
    ],
)
def test_a_changed_reading_setting_replaces_what_the_files_gave(store, table, tmp_path, change, row):
    file = tmp_path / "survey.csv"
    file.write_text("time,text,short,col,lat,lon,y,x\n2020-04-13T14:14:01Z,the long one,b,x,39.9,116.4,,\n")
    input_files.ingest(store, [file], any_city=True)
    limits.set_settings(store, {"reading.unit": "dBm"})
    assert not input_state.unread(store, [])
    limits.set_settings(store, change)
    input_files.ingest(store, [], any_city=True)
    assert table("SELECT if(user_id = 'x', user_id, NULL), round(lat, 4), text FROM posts") == [row]
    assert not input_state.unread(store, [])


def test_a_setting_that_comes_with_a_file_leaves_the_others_as_they_were_read(store, table, write):
    for number, zone in enumerate(("UTC", "Asia/Tokyo")):
        limits.set_settings(store, {"reading.timezone": zone})
        input_files.ingest(store, [write(f"{number}.csv", f"{number},a,2020-04-13 12:00,hi,,\n")], any_city=True)
    assert not input_state.unread(store, [])
    limits.set_settings(store, {"reading.timezone": "Asia/Dubai"})
    input_files.ingest(store, [], any_city=True)
    assert table("SELECT post_id, epoch(created_at) % 86400 / 3600 FROM posts") == [("0", 12), ("1", 8)]
    assert "Kept as read under earlier reading settings: 1 file." in about_posts(store)


def test_a_file_that_new_settings_refuse_keeps_its_posts(store, table, write):
    input_files.ingest(store, [write("a.csv", "1,a,2020-04-13T12:00Z,hi,,\n")], any_city=True)
    limits.set_settings(store, {"reading.encoding": "utf-16"})
    with pytest.raises(PgentError, match="not utf-16"):
        input_files.ingest(store, [], any_city=True)
    assert table("SELECT text FROM posts") == [("hi",)]
