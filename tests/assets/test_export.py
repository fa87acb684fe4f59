"""`pgent export`, and the files and figures that `--out` writes."""

import csv
import datetime as dt
import re
import shutil
import signal
import stat
import subprocess
import sys
from xml.etree import ElementTree

import duckdb
import geopandas
import polars as pl
import pytest
import shapely
from dagster import AssetKey
from polars.testing import assert_frame_equal

from pgent_assets.home import paths
from pgent_assets.orchestration.instance import open_instance
from pgent_lib import export as writing
from pgent_lib import figures
from pgent_lib.core.errors import PgentError
from pgent_lib.figures import counts

NAMES = ['=HYPERLINK("x")', "+1,\n\x1b2", "<b>&Gràcia $x^2$", "@007"]


@pytest.fixture(scope="module")
def everything(pgent, finished, tmp_path_factory):
    """A home with rows in every table that can be exported, and areas with awkward names. Only read it."""
    folder = tmp_path_factory.mktemp("export")
    home = shutil.copytree(finished, folder / "home")
    quarters = [shapely.box(x, y, x + 0.22, y + 0.2) for x in (144.75, 144.97) for y in (-38.01, -37.81)]
    geopandas.GeoDataFrame({"name": NAMES, "residents": [100, 200, 300, 400]}, geometry=quarters, crs=4326).to_file(
        folder / "quarters.gpkg"
    )
    pgent("counts", "--by", folder / "quarters.gpkg", "--home", home)
    release = "release", "counts", "--by=quarters", "--epsilon=1", "--home", home
    pgent(*release, "--name=daily", "--period=day")
    pgent(*release, "--name=zebras", "--period=all", "--topic=zebra", "--yes")
    return home


@pytest.fixture
def export(pgent, everything, tmp_path):
    return lambda name, *options: pgent("export", "--out", tmp_path / name, *options, "--home", everything)


def words_of(svg):
    return [text.text for text in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize(
    ("table", "file", "said"),
    [
        ("sanitized_geocodes", "restricted", "restricted"),
        ("place_counts", "restricted", "restricted"),
        ("geocodes", "warehouse", "Private"),
        ("events", "warehouse", "Private"),
        ("counts", "warehouse", "Private"),
        ("area_counts", "public", "may be published"),
    ],
)
def test_every_format_holds_the_table_s_rows(export, everything, query, tmp_path, table, file, said):
    for suffix in ("parquet", "csv", "geojson", "gpkg"):
        assert said in export(f"rows.{suffix}", "--table", table)
        assert stat.S_IMODE((tmp_path / f"rows.{suffix}").stat().st_mode) == (0o644 if file == "public" else 0o600)
    stored, rows = query(everything / f"{file}.duckdb", f"FROM {table}"), pl.read_parquet(tmp_path / "rows.parquet")
    assert len(stored)
    assert_frame_equal(rows.select(stored.columns), stored, check_row_order=False)
    assert ("geometry" in rows) == (file != "restricted")

    plain = rows.select(pl.selectors.numeric() | pl.selectors.datetime())
    from_csv = pl.read_csv(tmp_path / "rows.csv", columns=plain.columns, schema_overrides=plain.schema)
    assert_frame_equal(from_csv, plain)
    maps = [geopandas.read_file(tmp_path / f"rows.{suffix}") for suffix in ("geojson", "gpkg")]
    maps += [geopandas.read_parquet(tmp_path / "rows.parquet")] if "geometry" in rows else []
    for frame in maps:
        assert frame.crs.equals(4326, ignore_axis_order=True)
        if "area" in rows:
            assert frame.geometry.isna().tolist() == rows["area"].is_null().to_list()
            assert frame[frame["area"] == NAMES[0]].total_bounds == pytest.approx([144.75, -38.01, 144.97, -37.81])
        else:
            assert frame.geometry.y.to_numpy() == pytest.approx(rows["lat"].to_numpy(), abs=1e-7, nan_ok=True)
        values = rows.drop(pl.selectors.list(), pl.selectors.boolean(), "lat", "lon", "geometry", strict=False)
        assert_frame_equal(pl.from_pandas(frame[values.columns]).cast(values.schema), values)


def test_a_file_written_in_pieces_is_whole(export, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_PIECE_BYTES", 5000)
    for name in ("rows.geojson", "rows.gpkg"):
        printed = export(name, "--table=area_counts")
        assert f"Wrote {len(geopandas.read_file(tmp_path / name))} rows" in printed


def test_the_default_is_still_the_posts_and_dates_choose_rows(export, tmp_path):
    export("rows.csv", "--from=2017-04-12", "--to=2017-04-12")
    rows = pl.read_csv(tmp_path / "rows.csv", try_parse_dates=True)
    assert rows.columns == ["post_id", "slot", "lat", "lon", "epsilon", "edition"]
    assert set(rows["slot"].dt.date()) == {dt.date(2017, 4, 12)}
    export("rows.csv", "--table=area_counts", "--name=daily", "--from=2017-04-12", "--to=2017-04-13")
    assert set(pl.read_csv(tmp_path / "rows.csv")["start"]) == {"2017-04-12 02:00:00", "2017-04-13 02:00:00"}
    for suffix in ("geojson", "gpkg"):
        assert "0 rows" in export(f"none.{suffix}", "--from=2030-01-01")
        assert geopandas.read_file(tmp_path / f"none.{suffix}").empty


def test_a_spreadsheet_gets_names_as_text_and_negative_numbers_as_numbers(export, tmp_path):
    export("rows.csv", "--table=area_counts")
    with (tmp_path / "rows.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["area"] for row in rows} == {"", NAMES[2], *(f"'{NAMES[index]}" for index in (0, 1, 3))}
    assert min(float(row["change"] or 0) for row in rows) < 0


def test_a_figure_to_publish_needs_only_the_public_file(pgent, everything, tmp_path):
    (tmp_path / "shared").mkdir()
    shutil.copy(everything / "public.duckdb", tmp_path / "shared")
    figure = (
        "export",
        "--table=area_counts",
        "--name=zebras",
        "--credit=Wards: the city.",
        "--home",
        tmp_path / "shared",
    )
    pgent(*figure, "--out", tmp_path / "map.svg")
    words = words_of(tmp_path / "map.svg")
    text = " ".join(words)
    for part in (
        "Authors who mention zebra",
        "Located authors who were there",
        "Melbourne",
        *NAMES[2:],
        "Within the noise",
        "ε = 1 for the whole release",
        "Wards: the city.",
    ):
        assert part in text
    assert re.search(r"\d+ Apr 2017 to \d+ Apr 2017.*\d+ km|\d+ km.*\d+ Apr 2017 to \d+ Apr 2017", text)
    assert "not for publication" not in text
    assert "<pattern" in (tmp_path / "map.svg").read_text()
    for name, start in (("map.png", b"\x89PNG"), ("map.PDF", b"%PDF")):
        pgent(*figure, "--out", tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("table", "mark"),
    [("counts", "Private"), ("geocodes", "Private"), ("events", "Private"), ("place_counts", "Restricted")],
)
def test_other_figures_are_marked(export, tmp_path, table, mark):
    export("map.svg", "--table", table)
    assert f"{mark}: not for publication" in words_of(tmp_path / "map.svg")


def test_labels_and_rates_reach_files_figures_and_the_asset_s_map(pgent, everything, city, tmp_path):
    home = shutil.copytree(everything, tmp_path / "home")
    labels = city.select("post_id", need=pl.Series(["=food", "water"]).gather(pl.int_range(len(city), eager=True) % 2))
    labels.write_csv(tmp_path / "labels.csv")
    options = "--by=quarters", "--labels", tmp_path / "labels.csv", "--label-column=need", "--per=residents"
    pgent("counts", *options, "--period=all", "--out", tmp_path / "counts.svg", "--home", home)
    with open_instance(paths.Home(home)) as instance:
        picture = instance.get_latest_materialization_event(AssetKey("counts")).asset_materialization.metadata["map"]
    assert picture.value.startswith("![Located authors who were there, per 1,000 residents")
    pgent("release", "counts", *options, "--label-values==food,water", "--epsilon=4", "--name=needs", "--home", home)
    for name in ("rows.svg", "rows.csv", "rows.gpkg"):
        pgent("export", "--table=area_counts", "--name=needs", "--out", tmp_path / name, "--home", home)
    for name in ("counts.svg", "rows.svg"):
        assert {"=food", "water", "Located authors who were there, per 1,000 residents"} <= {*words_of(tmp_path / name)}
    assert set(pl.read_csv(tmp_path / "rows.csv")["label"]) == {"'=food", "water"}
    shapes = geopandas.read_file(tmp_path / "rows.gpkg")
    assert len(shapes.drop_duplicates(["start", "label", "area"])) == len(shapes) == 2 * 2 * 5
    assert set(shapes["label_column"]) == {"need"}


def test_a_figure_that_cannot_be_drawn_is_refused_before_the_counting(pgent, query, everything, tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "MOST_MAPS", 5)
    for arguments, cause in (
        (["counts", "--by=h3:7", "--period=day"], "periods are too many to draw"),
        (["counts", "--by=h3:7", "--show=share"], "topic or labels"),
        (["export", "--table=area_counts", "--name=daily"], "periods are too many to draw"),
    ):
        with pytest.raises(PgentError, match=cause):
            pgent(*arguments, "--out", tmp_path / "map.png", "--home", everything)
    assert query(everything / "warehouse.duckdb", "SELECT DISTINCT area_set FROM counts").item() == "quarters"


def test_counts_in_an_earlier_version_s_public_file_are_refused(pgent, everything, tmp_path):
    with duckdb.connect(shutil.copy(everything / "public.duckdb", tmp_path)) as connection:
        connection.execute("UPDATE meta SET value = '2' WHERE key = 'format_version'")
    with pytest.raises(PgentError, match="can show single geotags"):
        pgent("export", "--table=area_counts", "--out", tmp_path / "rows.csv", "--home", tmp_path)


def test_many_periods_go_on_further_sheets(export, tmp_path, monkeypatch):
    monkeypatch.setattr(counts, "MAPS_A_SHEET", 2)
    export("map.svg", "--table=area_counts", "--name=daily", "--from=2017-04-11", "--to=2017-04-13", "--show=change")
    days = [
        [word for word in words_of(tmp_path / name) if re.fullmatch(r"\w+ \d+ Apr 2017", word)]
        for name in ("map.svg", "map-2.svg")
    ]
    assert days == [["Tue 11 Apr 2017", "Wed 12 Apr 2017"], ["Thu 13 Apr 2017"]]


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_a_figure_replaces_all_the_sheets_of_an_earlier_one_and_no_other_file(export, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(counts, "MAPS_A_SHEET", 1)
    export(f"m[1].{suffix}", "--table=counts")
    assert (tmp_path / f"m[1]-2.{suffix}").exists()
    public = "--table=area_counts", "--name=zebras"
    export(f"m[1]-2017.{suffix}", *public)
    export(f"m[1].{suffix}", *public)
    assert {file.stem for file in tmp_path.iterdir()} == {"m[1]", "m[1]-2017"}


def test_two_exports_to_one_name_share_no_draft(tmp_path):
    home, path = paths.Home(tmp_path), tmp_path / "rows.csv"
    with paths.output(home, path, [".csv"]) as private:
        private.write_text("private")
        with paths.output(home, path, [".csv"], public=True) as public:
            public.write_text("public")
        assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("public", 0o644)
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("private", 0o600)


def test_a_killed_export_leaves_a_private_draft_that_the_next_or_forget_deletes(pgent, query, home, tmp_path):
    program = """if True:
        import os, signal
        from pgent_assets.cli import main

        os.fsync = lambda file: os.fstat(file).st_size > 10_000 and os.kill(os.getpid(), signal.SIGKILL)
        main()"""
    (outside := tmp_path / "outside").mkdir()
    arguments = "export", "--table=geocodes", "--out", outside / "g.geojson", "--home", home
    assert subprocess.run([sys.executable, "-c", program, *arguments]).returncode == -signal.SIGKILL
    (draft,) = outside.iterdir()
    assert (draft / "g.geojson").stat().st_size and stat.S_IMODE(draft.stat().st_mode) == 0o700

    kept = shutil.copytree(draft, tmp_path / "kept")
    pgent(*arguments)
    assert [file.name for file in outside.iterdir()] == ["g.geojson"]

    kept.rename(draft)
    (outside / "g.geojson").rename(outside / ".draft.g.geojson")  # as version 0.2.0 left it
    pgent("forget", query(home / "warehouse.duckdb", "SELECT min(user_id) FROM posts").item(), "--home", home)
    assert not list(outside.iterdir())


def test_bad_requests_name_the_remedy_and_write_nothing(export, pgent, everything, tmp_path):
    for arguments, cause in (
        (["map.png", "--table=area_counts"], "--name daily\n  --name zebras"),
        (["rows.csv", "--table=area_counts", "--name=weekly"], "There are: 'daily'"),
        (["rows.csv", "--name=daily"], "Add --table area_counts"),
        (["map.png", "--table=events", "--from=2030-01-01"], "no rows on those dates"),
        (["map.png", "--table=area_counts", "--name=zebras", "--show=change"], "no like periods"),
        (["rows.xlsx"], r"must end in \.csv"),
        (["nowhere/rows.csv"], "does not exist"),
        ([everything / "ledger.duckdb"], "home's own files"),
        ([everything / "inbox/rows.csv"], "home's own folders"),
    ):
        with pytest.raises(PgentError, match=cause):
            export(*arguments)
    for command in (("counts", "--by=quarters"), ("heatmap", "draw", "--threshold=1")):
        with pytest.raises(PgentError, match="home's own files"):
            pgent(*command, "--out", everything / "public.duckdb", "--home", everything)
    assert not list(tmp_path.iterdir())
