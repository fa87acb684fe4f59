"""A home that version 0.1.0 wrote opens whole. `tests/fixtures/make_format_1_home.py` says what it holds."""

import tarfile
from pathlib import Path

import duckdb
import pytest
from dagster import AssetKey

from pgent_assets.home.paths import Home
from pgent_assets.orchestration.instance import open_instance
from pgent_lib.catalog import FORMAT_VERSIONS, tables_in
from pgent_lib.core.errors import PgentError

FORGOTTEN_ID, FORGOTTEN_HANDLE = "77007", "synthetic_7"
MOVED = {"sanitized_geocodes", "releases", "menus", "draw_counts", "place_counts"}


def unpack(folder):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/format_1_home.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "home"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("format_1"))


@pytest.fixture
def home(tmp_path):
    return unpack(tmp_path)


@pytest.fixture
def assert_whole(query, original, home):
    def rows(file, table, columns="*", where="true"):
        return query(file, f"SELECT {columns} FROM {table} WHERE {where} ORDER BY ALL")

    def check():
        for database in ("warehouse", "ledger", "public"):
            for table in set(query(original / f"{database}.duckdb", "SHOW TABLES")["name"]) - {"meta", "guarantee"}:
                if database == "ledger" and table in ("charges", "draws", "released_posts", "tombstones"):
                    continue
                old = rows(original / f"{database}.duckdb", table)
                file = home / f"{'restricted' if database == 'public' and table in MOVED else database}.duckdb"
                new = rows(file, table, ", ".join(f'"{name}"' for name in old.columns))
                if table == "place_counts":
                    assert old["authors"].sum() == pytest.approx(new["authors"].sum())
                else:
                    assert new.equals(old), table
        old, new = original / "ledger.duckdb", home / "ledger.duckdb"
        assert rows(new, "charges", "week, cost, purpose").equals(rows(old, "charges", "week, cost, purpose"))
        assert rows(new, "draws").equals(rows(old, "draws", where=f"user_id != '{FORGOTTEN_ID}'"))
        for database, version in FORMAT_VERSIONS.items():
            file = home / f"{database}.duckdb"
            assert ("format_version", str(version)) in rows(file, "meta").rows()
            assert set(query(file, "SHOW TABLES")["name"]) == {table.name for table in tables_in(database)}
        assert "release = false" in (home / "pgent.toml").read_text()
        assert "weekly_budget = 30" in (home / "pgent.toml").read_text()

    return check


def test_the_first_command_migrates_everything_and_says_so_once(pgent, home, assert_whole):
    printed = pgent("status", "--home", home) + pgent("release", "sheet", "--home", home)
    assert_whole()
    assert "Version 0.1.0 put those rows" in (home / "release_sheet.html").read_text()
    with open_instance(Home(home)) as instance:
        assert len(instance.get_runs()) > 5
        assert instance.get_materialized_partitions(AssetKey("geocodes"))
    assert "Upgraded" not in pgent("ingest", home.parent / "posts.parquet", "--home", home)
    assert "Posts: 751" in printed


def test_the_user_is_told_what_changed(pgent, query, home):
    charges = len(query(home / "ledger.duckdb", "FROM charges"))
    printed = pgent("run", "--set=privacy.weekly_budget=99", "--home", home)
    assert "privacy.release is now false" in printed
    assert "old public.duckdb, and every export from it, holds post ids" in printed
    assert len(query(home / "ledger.duckdb", "FROM charges")) == charges


@pytest.mark.parametrize(
    ("marker", "count"),
    [
        ("DROP TABLE before_upgrade", 3),
        ("COMMIT", 1),
        ("INSERT INTO ledger.disclosures", 1),
        ("INSERT INTO public.", 1),
        ("COPY FROM", 2),
    ],
)
def test_a_kill_at_any_step_is_finished_by_the_next_command(pgent, cut_short, home, assert_whole, marker, count):
    assert cut_short(marker, count, "status", "--home", home)
    pgent("status", "--home", home)
    assert_whole()


def test_old_draws_count_and_the_forgotten_stay_out(pgent, query, home, files_with, released_rows):
    before = set(query(home / "public.duckdb", "FROM sanitized_geocodes").rows())
    draws = "SELECT user_id, count(*) FROM draws GROUP BY ALL"
    had = dict(query(home / "ledger.duckdb", draws).rows())
    assert FORGOTTEN_ID in had
    (home / "warehouse.duckdb").unlink()
    pgent("ingest", home.parent / "posts.parquet", "--home", home)
    pgent("release", "posts", "--set=privacy.weekly_budget=99", "--home", home)
    assert len(query(home / "warehouse.duckdb", "FROM posts")) == 751
    assert before < released_rows(home)
    assert max(count for _, count in query(home / "ledger.duckdb", draws).rows()) == 9
    assert not len(query(home / "ledger.duckdb", f"FROM charges WHERE user_id = '{FORGOTTEN_ID}'"))
    assert not len(query(home / "ledger.duckdb", f"FROM aliases WHERE alias = '{FORGOTTEN_HANDLE}'"))


def test_a_users_own_table_stays_and_an_old_export_goes_with_a_forget(pgent, query, home):
    with duckdb.connect(home / "warehouse.duckdb") as warehouse:
        warehouse.execute("CREATE TABLE notes AS SELECT 'mine' AS note")
    (home / "notes.csv").write_text("post_id,note\n")
    pgent("forget", "@synthetic_8", "--home", home)
    assert query(home / "warehouse.duckdb", "FROM notes").item() == "mine"
    assert [file.name for file in home.glob("*.csv")] == ["notes.csv"]


def test_an_old_public_file_without_its_ledger_is_left_alone(pgent, home):
    (home / "ledger.duckdb").unlink()
    before = (home / "public.duckdb").read_bytes()
    with pytest.raises(PgentError, match="Restore the latest ledger"):
        pgent("run", "--home", home)
    assert (home / "public.duckdb").read_bytes() == before


def test_newer_settings_are_refused_by_name(pgent, home):
    (home / "pgent.toml").write_text("format_version = 3")
    with pytest.raises(PgentError, match=r"pgent\.toml has format version 3"):
        pgent("run", "--home", home)
