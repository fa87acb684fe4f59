"""What the warehouse makes of files together: copies, notices, withdrawals and the summary."""

import json
import tarfile
from pathlib import Path

import polars as pl
import pytest

from pgent_assets.home.paths import Home
from pgent_assets.orchestration.graph import slot_partitions
from pgent_lib.arrivals.loading import load_posts
from pgent_lib.core.errors import PgentError
from pgent_lib.settings import Settings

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
def table(query, tmp_path):
    return lambda sql: query(tmp_path / "home/warehouse.duckdb", f"{sql} ORDER BY ALL").rows()


@pytest.fixture
def ingest(pgent, tmp_path):
    return lambda *arguments: pgent("ingest", *arguments, "--home", tmp_path / "home")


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
    ingest(file, "--timezone=UTC")
    ingest(file, "--set=reading.timezone=Australia/Melbourne")
    assert table("SELECT hour(created_at), hour(slot) FROM posts") == [(3, 2)]


def test_a_new_time_zone_moves_the_slots(ingest, write, table):
    file = write("posts.jsonl", [tweet(1, "a")])
    for zone, hour in (("UTC", 2), ("Australia/Melbourne", 10)):
        ingest(file, "--timezone", zone)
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


def test_withdrawn_posts_leave_the_public_file_and_are_never_geocoded(pgent, query, home, city, write, released_rows):
    before = released_rows(home)
    deleted, author = min(before)[0], city.filter(post_id=max(before)[0])["user_id"].item()
    notices = [
        {"delete": {"status": {"id_str": deleted}}},
        {"scrub_geo": {"user_id_str": author, "up_to_status_id_str": "9" * 9}},
    ]
    gone = {deleted, *city.filter(user_id=author)["post_id"]}
    pgent("ingest", write("notices.jsonl", notices), "--home", home)
    assert released_rows(home) == {row for row in before if row[0] not in gone}
    pgent("run", "--home", home)
    assert not gone & {row[0] for row in released_rows(home)}
    assert not gone & set(query(home / "warehouse.duckdb", "FROM geocodes")["post_id"])


def test_a_refused_file_costs_only_itself(ingest, write, table, tmp_path):
    (tmp_path / "empty.csv").touch()
    for _ in range(2):
        with pytest.raises(PgentError, match=r"empty\.csv"):
            ingest(tmp_path / "empty.csv", write("good.jsonl", [tweet(1, "a")]))
    assert table("SELECT post_id FROM posts") == [("1",)]


def test_a_refused_file_in_the_inbox_does_not_stop_a_run(pgent, query, home):
    (home / "inbox/empty.csv").touch()
    assert "Rejected rows: 1 " in pgent("run", "--home", home)
    assert query(home / "warehouse.duckdb", "FROM rejected_rows")["file"].item().endswith("empty.csv")


def test_swapped_coordinates_are_refused(ingest, write, table):
    ingest(write("right.csv", "".join(f"{n},u{n},2017-04-12T03:00:00Z,hola,41.39,2.17\n" for n in range(5))))
    with pytest.raises(PgentError, match=r"wrong\.csv: latitude and longitude look swapped"):
        ingest(write("wrong.csv", "9,b,2017-04-12T03:00:00Z,hola,2.17,41.39\n"))
    assert len(table("FROM posts")) == 5


def test_without_geotags_ingest_says_so_and_run_refuses(pgent, ingest, write, tmp_path):
    assert "no geotags at all" in ingest(write("plain.jsonl", [tweet(1, "a")]))
    with pytest.raises(PgentError, match="None of the posts has a geotag"):
        pgent("run", "--home", tmp_path / "home")


def test_far_posts_and_stray_dates_are_kept_and_reported(pgent, home, write):
    partitions = slot_partitions(Home(home)).get_partition_keys()
    odd = "far,a,2017-04-12T03:00:00Z,,51.5,-0.12\nold,a,2009-01-01T00:00:00Z,,,\nepoch,a,1970-01-01T00:00:00Z,,,\n"
    printed = pgent("run", write("odd.csv", odd), "--home", home)
    for line in ("Far away: 1 ", "Stray dates: 1 ", "Rejected rows: 1 "):
        assert line in printed
    assert slot_partitions(Home(home)).get_partition_keys() == partitions


def test_events_come_back_after_a_late_geotag_is_withdrawn(pgent, query, home, finished, stage_tables, write):
    when = query(home / "warehouse.duckdb", "SELECT min(started_at) FROM clusters").item().isoformat()
    pgent("ingest", write("late.csv", f"late,late,{when},hello,-37.8,145\n"), "--home", home)
    pgent("forget", "late", "--home", home)
    pgent("run", "--home", home)
    assert stage_tables(home) == stage_tables(finished)


def test_corrected_times_leave_no_rows_behind(pgent, query, city, tmp_path):
    local = city.head(700).with_columns(pl.col("created_at").dt.convert_time_zone("Australia/Melbourne"))
    local.with_columns(pl.col("created_at").dt.replace_time_zone(None)).write_csv(tmp_path / "local.csv")
    with pytest.raises(PgentError, match=r"reading\.timezone=UTC or --set reading\.timezone=Australia/Melbourne"):
        pgent("run", tmp_path / "local.csv", "--home", tmp_path / "home")
    for zone in ("UTC", "Australia/Melbourne"):
        pgent("run", tmp_path / "local.csv", f"--set=reading.timezone={zone}", "--home", tmp_path / "home")
    assert len(query(tmp_path / "home/warehouse.duckdb", "FROM geocodes")) == local["lat"].null_count()


@pytest.mark.parametrize(("lat", "lon", "options"), [(41.39, 2.17, ["--timezone=Europe/Madrid"]), (40.42, -3.7, [])])
def test_a_swapped_first_file_is_refused(ingest, write, lat, lon, options):
    rows = [f"{n},u{n},2017-04-12T03:00:00Z,hola" for n in range(60)]
    with pytest.raises(PgentError, match="look swapped"):
        ingest(write("wrong.csv", "".join(f"{row},{lon},{lat}\n" for row in rows)), *options)
    assert "60 are geotagged" in ingest(write("right.csv", "".join(f"{row},{lat},{lon}\n" for row in rows)), *options)


def test_a_run_refuses_another_citys_archive(pgent, home, city, tmp_path):
    city.with_columns(post_id="x" + pl.col("post_id"), lon=pl.col("lon") + 6).write_parquet(tmp_path / "other.parquet")
    with pytest.raises(PgentError, match="Give another city its own --home"):
        pgent("run", tmp_path / "other.parquet", "--home", home)
    assert "Far away" in pgent("ingest", tmp_path / "other.parquet", "--home", home)


def test_a_wrong_box_can_be_reset_and_a_folder_does_not_read_its_own_home(pgent, city, tmp_path):
    city.head(300).write_parquet(tmp_path / "posts.parquet")
    with pytest.raises(PgentError, match="No geotag lies inside"):
        pgent("run", tmp_path, "--bbox=10,10,11,11", "--timezone=Australia/Melbourne", "--home", tmp_path / "home")
    assert "box 144." in pgent("run", tmp_path, "--set=city.bbox=", "--home", tmp_path / "home")


def test_nothing_stays_of_a_file_that_is_refused_at_its_end(ingest, write, table):
    with pytest.raises(PgentError, match="2 of 3 rows were rejected"):
        ingest(write("bad.csv", "1,a,2017-04-12T03:00:00Z,one,,\n2,a,never,two,,\n3,a,never,three,,\n"))
    assert table("FROM posts") == table("FROM rejected_rows") == []


def test_a_correction_in_the_inbox_survives_a_move_and_new_settings(pgent, query, tmp_path):
    old, new = tmp_path / "home", tmp_path / "moved"
    (old / "inbox").mkdir(parents=True)
    for name, lat in (("export.csv", -37.8), ("corrected.csv", -37.9)):
        (old / "inbox" / name).write_text(f"{HEADER}1,a,2017-04-12T03:00:00Z,one,{lat},145\n2,a,never,two,,\n")
        pgent("ingest", old / "inbox" / name, "--home", old)
    old.rename(new)
    (new / "inbox/export.csv").touch()
    (tmp_path / "more.csv").write_text(f"{HEADER}3,a,2017-04-12T04:00:00Z,three,,\n")
    pgent("ingest", tmp_path / "more.csv", "--set=reading.date_order=day_first", "--home", new)
    assert query(new / "warehouse.duckdb", "SELECT max(lat) FROM posts").item() == -37.9
    assert sorted(query(new / "warehouse.duckdb", "FROM rejected_rows")["file"]) == sorted(
        map(str, new.glob("inbox/*"))
    )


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


def test_a_home_and_a_notebook_read_a_folder_alike(ingest, write, query, tmp_path):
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
    stored = query(tmp_path / "home/warehouse.duckdb", "FROM posts ORDER BY created_at, post_id")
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
    for file in (write("own_server.jsonl", statuses), write("another_server.jsonl", from_afar)):
        pgent("ingest", file, "--home", home)
    pgent("release", "posts", "--home", home)
    assert state() == before
    released = query(home / "ledger.duckdb", "SELECT user_id FROM draws LIMIT 1").item()
    pgent("forget", f"n{released}@a.example", "--home", home)
    assert released not in query(home / "ledger.duckdb", "FROM draws")["user_id"]
