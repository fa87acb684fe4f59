"""After a withdrawal, no byte that we wrote ties the person to a place, a post or a name."""

import datetime as dt
import json
import shutil

import polars as pl
import pytest

from pgent_assets.home import settings_file
from pgent_assets.home.paths import Home

ID, HANDLE, WORD, POST = "90817263544536", "QzxHandle", "qzxsecretqzx", "qzxpost"
LAT, LON = -37.654321, 145.123456  # their home, where nobody else has been


@pytest.fixture(scope="module")
def posts(city):
    city = city.filter(pl.col("created_at") < dt.datetime(2017, 4, 14, tzinfo=dt.UTC)).with_columns(user_name="user_id")
    start = dt.datetime(2017, 4, 11, 9, tzinfo=dt.UTC)
    rows = [
        (f"{POST}{n}", ID, start + dt.timedelta(hours=3 * n), WORD, *((LAT, LON) if n < 9 else (None, None)), HANDLE)
        for n in range(12)
    ]
    rows.append(("friends", "friend", start + dt.timedelta(days=2), f"{WORD.upper()}", None, None, "friend"))
    return pl.concat([city, pl.DataFrame(rows, city.schema, orient="row")])


@pytest.fixture(scope="module")
def knowing(pgent, posts, city_options, tmp_path_factory):
    home = tmp_path_factory.mktemp("knowing")
    (home / "inbox").mkdir()
    posts.write_parquet(home / "inbox/theirs.parquet")
    posts.head(9).write_parquet(home / "inbox/others.parquet")
    pgent("run", *city_options, "--home", home)
    settings_file.save(Home(home), settings_file.changed(settings_file.load(Home(home)), {"not_places.people": [ID]}))
    pgent("release", "posts", "--home", home)
    pgent("export", "--out", home / "rows.csv", "--home", home)
    pgent("report", "--home", home)
    return home


@pytest.fixture
def home(knowing, tmp_path):
    return shutil.copytree(knowing, tmp_path / "home")


@pytest.fixture
def traces(files_with, home):
    everything = ID, HANDLE, HANDLE.lower(), WORD, POST, "-37.6543"

    def find(texts=everything):
        return set().union(*(files_with(home, text) for text in texts)) - {"theirs.parquet"}

    return find


def write_notices(home, *notices):
    file = home.with_name("notices.jsonl")
    file.write_text("".join(f"{json.dumps(notice)}\n" for notice in notices))
    return file


@pytest.mark.parametrize("name", [ID, f"@{HANDLE.upper()}"], ids=["by id", "by handle"])
def test_forget(pgent, query, home, traces, released_rows, name):
    assert traces() >= {"warehouse.duckdb", "ledger.duckdb", "restricted.duckdb", "rows.csv", "pgent.toml"}
    friend = f"SELECT count(*) FROM geocodes WHERE post_id = 'friends' AND abs(lat - {LAT}) < 0.001"
    assert query(home / "warehouse.duckdb", friend).item() == 1
    rows, spent = released_rows(home), "SELECT count(*), sum(cost), count(DISTINCT user_id) FROM charges"
    charges, geocodes = query(home / "ledger.duckdb", spent), len(query(home / "warehouse.duckdb", "FROM geocodes"))

    printed = pgent("forget", name, "--home", home)
    assert "Erased 12 posts" in printed
    assert ("theirs.parquet" in printed, "others.parquet" in printed) == (True, False)
    assert not traces()
    assert not (home / "report.html").exists()
    assert released_rows(home) == {row for row in rows if not row[0].startswith(POST)}
    assert query(home / "ledger.duckdb", spent).equals(charges)
    assert len(query(home / "warehouse.duckdb", "FROM geocodes")) == geocodes - 3

    (home / "warehouse.duckdb").unlink()
    pgent("release", "posts", "--home", home)
    assert not traces()


def test_a_handle_is_forgotten_without_a_warehouse(pgent, home, traces):
    (home / "warehouse.duckdb").unlink()
    pgent("forget", HANDLE, "--home", home)
    assert not traces()


def test_a_handle_is_blocked_before_its_posts_arrive_and_then_its_id_is_too(pgent, query, posts, tmp_path, city_file):
    home, theirs = tmp_path / "home", posts.filter(user_id=ID)
    pgent("ingest", city_file, "--home", home)
    assert "Nothing is stored for argument 1" in pgent("forget", f"@{HANDLE}", "--home", home)
    for number, export in enumerate([theirs, theirs.drop("user_name"), theirs.with_columns(user_id="user_name")]):
        export.write_parquet(tmp_path / f"{number}.parquet")
        pgent("ingest", tmp_path / f"{number}.parquet", "--home", home)
        assert not len(query(home / "warehouse.duckdb", f"FROM posts WHERE text = '{WORD}'"))


def test_someone_else_who_takes_a_forgotten_authors_handle_stays(pgent, query, home, posts, tmp_path):
    pgent("forget", ID, "--home", home)
    heir = posts.filter(user_id=ID).with_columns(user_id=pl.lit("5"), post_id="new" + pl.col("post_id"))
    heir.write_parquet(tmp_path / "heir.parquet")
    pgent("ingest", tmp_path / "heir.parquet", "--home", home)
    assert len(query(home / "warehouse.duckdb", "FROM posts WHERE user_id = '5'")) == 12


@pytest.mark.parametrize(
    ("marker", "count"), [("COMMIT", 1), ("COPY FROM DATABASE ledger", 1), ("COPY FROM DATABASE warehouse", 1)]
)
def test_a_forget_that_is_killed_is_finished_by_the_next_command(
    pgent, cut_short, home, traces, tmp_path, marker, count
):
    assert cut_short(marker, count, "forget", ID, "--home", home)
    pgent("export", "--out", tmp_path / "rows.csv", "--home", home)
    assert POST not in (tmp_path / "rows.csv").read_text()
    assert not traces()
    assert "forgotten before" in pgent("forget", ID, "--home", home)


def test_deletions_leave_no_bytes(pgent, home, traces):
    notices = ({"delete": {"status": {"id_str": f"{POST}{n}", "user_id_str": ID}}} for n in range(12))
    pgent("ingest", write_notices(home, *notices), "--home", home)
    assert not traces([WORD, POST, "-37.6543"])


def test_a_scrub_takes_the_position_from_a_friends_geocode_too(pgent, query, home, traces):
    pgent(
        "ingest",
        write_notices(home, {"scrub_geo": {"user_id_str": ID, "up_to_status_id_str": f"{POST}11"}}),
        "--home",
        home,
    )
    assert not traces(["-37.6543"])
    assert len(query(home / "warehouse.duckdb", f"FROM posts WHERE user_id = '{ID}'")) == 12
    pgent("forget", ID, "--home", home)
    assert not traces()
