"""Homes that versions 0.1.0 and 0.2.0 wrote open whole. The scripts in `tests/fixtures` say what each holds."""

import re
import shutil
import tarfile
from pathlib import Path

import duckdb
import pytest
from dagster import AssetKey
from polars.testing import assert_frame_equal

from pgent_assets.home.paths import Home
from pgent_assets.orchestration.instance import open_instance
from pgent_lib.catalog import FORMAT_VERSIONS, tables_in
from pgent_lib.core.errors import PgentError

FORGOTTEN_ID, FORGOTTEN_HANDLE = "77007", "synthetic_7"
MOVED = {"sanitized_geocodes", "releases", "menus", "draw_counts", "place_counts"}


def unpack(folder, format_version=1):
    with tarfile.open(Path(__file__).parents[1] / f"fixtures/format_{format_version}_home.tar.xz") as archive:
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
    assert "An earlier version put the rows" in (home / "release_sheet.html").read_text()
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


@pytest.mark.parametrize("killed_at", [None, "RENAME TO withdrawn_count_releases", "INSERT INTO restricted.withdrawn"])
def test_format_2_opens_whole_with_its_counts_withdrawn(pgent, query, cut_short, tmp_path, killed_at):
    old, home = unpack(tmp_path / "old", 2), unpack(tmp_path / "new", 2)
    if killed_at:
        assert cut_short(killed_at, 1, "status", "--home", home)
    printed = pgent("not-places", "--home", shutil.copytree(home, tmp_path / "copy"))
    assert "Withdraw every copy" in printed
    printed = pgent("status", "--home", home)
    assert "Withdrawn, since they can show geotags: 2 series" in printed
    assert "Public budget spent: 0 of 10" in printed
    assert "safe to publish" not in printed
    assert "public_budget = 10" in (home / "pgent.toml").read_text()
    assert "utf-8" not in (home / "pgent.toml").read_text()

    for database in FORMAT_VERSIONS:
        for table in set(query(old / f"{database}.duckdb", "SHOW TABLES")["name"]) - {"meta", "guarantee"}:
            before, file, name = query(old / f"{database}.duckdb", f"FROM {table} ORDER BY ALL"), database, table
            if table in ("area_counts", "count_releases", "area_shapes"):
                assert len(before)
                assert query(home / f"{database}.duckdb", f"FROM {table}").is_empty()
                file, name = database.replace("public", "restricted"), f"withdrawn_{table}"
            before = before.drop("file") if table == "disclosures" else before
            columns = ", ".join(f'"{column}"' for column in before.columns)
            after = query(home / f"{file}.duckdb", f"SELECT {columns} FROM {name} ORDER BY ALL")
            assert_frame_equal(after, before, check_row_order=False)
    terms = " ".join(query(home / "public.duckdb", "FROM guarantee")["statement"])
    assert 'keep their weaker terms: Maps named "crowd" by day.' in terms


def test_a_withdrawn_series_can_be_released_anew_and_old_maps_are_drawn(pgent, query, tmp_path):
    home = unpack(tmp_path, 2)
    assert "Periods: " in pgent("counts", "--by=h3:5", "--period=day", "--home", home)
    pgent("release", "counts", "--by=h3:5", "--period=day", "--epsilon=10", "--home", home)
    assert query(home / "public.duckdb", "SELECT DISTINCT name FROM area_counts").item() == "h3:5 by day"
    assert "nothing new" in pgent("heatmap", "crowd", "--period=day", "--home", home)
    pgent("heatmap", "draw", "--name=crowd", "--threshold=1", "--out", tmp_path / "old.csv", "--home", home)


def test_newer_settings_are_refused_by_name(pgent, home):
    (home / "pgent.toml").write_text("format_version = 4")
    with pytest.raises(PgentError, match=r"pgent\.toml has format version 4"):
        pgent("run", "--home", home)


@pytest.mark.parametrize("format_version", [1, 2])
def test_an_old_home_stays_a_citys_and_makes_mentions_when_asked(pgent, query, tmp_path, format_version):
    home = unpack(tmp_path, format_version)
    pgent("export", "--table", "mentions", "--out", tmp_path / "mentions.csv", "--home", home)
    assert "Victoria" in query(home / "warehouse.duckdb", "FROM mentions")["region"]
    report = pgent("status", "--home", home)
    assert "City: Melbourne" in report and "Region: Victoria, which holds the city" in report
    assert re.search(r"mentions +[1-9]\d* done +0 stale +0 missing", report)


def test_format_2_keeps_the_clips_and_the_encoding_of_its_gazetteer(pgent, query, tmp_path):
    warehouse = unpack(tmp_path, 2) / "warehouse.duckdb"
    files = [("/a.csv", "1", None, [1.0, 2, 3, 4], 5), ("/b.csv", "2", "nom", None, 0)]
    files.append(("openstreetmap.zip", "3", None, [5.0, 6, 7, 8], 0))
    with duckdb.connect(warehouse) as connection:
        connection.executemany("INSERT INTO place_files VALUES (?, ?, ?, ?, ?)", files)
    settings = warehouse.with_name("pgent.toml")
    settings.write_text(settings.read_text().replace('encoding = "utf-8"', 'encoding = "cp1252"'))
    pgent("places", "list", "--home", warehouse.parent)
    assert query(warehouse, "SELECT * EXCLUDE (left_out, datum, note) FROM place_files ORDER BY file").rows() == [
        (*file, "cp1252") for file in files
    ]
    assert query(warehouse, "FROM clips WHERE kind = 'download'").rows() == [
        ("download", "openstreetmap.zip", [5, 6, 7, 8], "archive")
    ]
