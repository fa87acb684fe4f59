"""Where a report may be saved, who may read it, and when it goes."""

import re
import shutil
import socket

import duckdb
import polars as pl
import pytest

from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.orchestration.launch import materialize
from pgent_lib import synthetic
from pgent_lib.core.errors import PgentError


@pytest.mark.parametrize("public", [[], ["--public"]])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ledger.duckdb", "own files"),
        ("pgent.toml", "own files"),
        ("inbox/page.html", "own folders"),
        ("page.pdf", r"must end in \.html"),
    ],
)
def test_out_refuses_a_homes_own_file_and_other_formats(pgent, studied, name, cause, public):
    file = studied / name
    before = file.exists() and file.read_bytes()
    with pytest.raises(PgentError, match=cause):
        pgent("report", *public, "--out", file, "--home", studied)
    assert (file.exists() and file.read_bytes()) == before


def test_private_pages_are_for_the_owner_and_go_when_someone_is_forgotten(pgent, copied, city, tmp_path):
    pgent("report", "--out", copied / "second.html", "--home", copied)
    pgent("report", "--out", tmp_path / "elsewhere.html", "--home", copied)
    modes = {file.name: file.stat().st_mode & 0o777 for file in copied.glob("*.html")}
    assert modes == {"report.html": 0o600, "second.html": 0o600, "public_report.html": 0o644}
    assert "elsewhere.html" in pgent("forget", city["user_id"][0], "--home", copied)
    assert [file.name for file in copied.glob("*.html")] == ["public_report.html"]


def test_the_asset_makes_the_public_page_too(copied, tmp_path):
    page = copied / "public_report.html"
    before = page.read_text()
    page.unlink()
    with open_store(Home(copied)) as store:
        materialize(store, {"report": {"public": True}})
    assert page.read_text() == before
    with open_store(Home(tmp_path / "empty")) as store, pytest.raises(PgentError, match="Nothing is released"):
        materialize(store, {"report": {"public": True}})


def test_a_lone_public_file_of_the_old_format_is_refused(pgent, studied, tmp_path):
    with duckdb.connect(shutil.copy(studied / "public.duckdb", tmp_path)) as connection:
        connection.execute("UPDATE meta SET value = '1' WHERE key = 'format_version'")
    with pytest.raises(PgentError, match="older format"):
        pgent("report", "--public", "--home", tmp_path)


def test_a_lone_public_file_of_format_2_gives_its_maps_under_their_terms_and_no_counts(pgent, studied, tmp_path):
    with duckdb.connect(shutil.copy(studied / "public.duckdb", tmp_path)) as connection:
        connection.execute(
            """UPDATE meta SET value = '2' WHERE key = 'format_version';
            CREATE OR REPLACE TABLE heatmaps AS SELECT * EXCLUDE (sensitivity, partial) FROM heatmaps"""
        )
    assert "can show geotags" in pgent("report", "--public", "--home", tmp_path)
    page = (tmp_path / "public_report.html").read_text()
    assert "at an epsilon of 2 for each person and week" in page
    assert "counts in this file are left out" in page and "Released: daily" not in page


def test_the_page_carries_leaflets_licence(studied):
    assert "Redistributions of source code must retain" in (studied / "public_report.html").read_text()


@pytest.mark.parametrize("url", ["tiles", "https://example.org/tiles.png", "https://a; script-src */{z}/{x}/{y}"])
def test_a_wrong_address_for_tiles_is_refused(pgent, studied, url):
    with pytest.raises(PgentError, match="--tiles takes"):
        pgent("report", "--tiles", url, "--home", studied)


def test_tiles_are_asked_for_only_once_the_reader_switches_them_on(pgent, studied, page, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as own_port:
        server = f"http://127.0.0.1:{own_port.getsockname()[1]}"
        tiles = "--tiles", server + "/{z}/{x}/{y}.png", "--tiles-credit", "<b>Ours</b>"
        pgent("report", "--public", *tiles, "--out", tmp_path / "page.html", "--home", studied)
        asked = []
        page.route(re.compile("^http"), lambda route: (asked.append(route.request.url), route.abort()))
        page.goto((tmp_path / "page.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        assert not asked
        assert f"It tells {server} where you look" in page.inner_text(".layers")
        with page.expect_event("requestfailed"):
            page.check("#tiles")
        assert asked and all(url.startswith(server) for url in asked)
        assert "<b>Ours</b>" in page.inner_text(".leaflet-control-attribution")


def test_a_city_across_the_antimeridian_is_one_map(pgent, read, tmp_path):
    moved = pl.col("lon") + 180 - 144.97
    city = synthetic.make_city(days=2, authors=60).drop("true_lat", "true_lon")
    city = city.with_columns(lon=(moved + 180) % 360 - 180)
    assert city["lon"].min() < 0 < city["lon"].max()
    city.write_parquet(tmp_path / "posts.parquet")
    where = "--bbox", "179.5,-38.3,-179.5,-37.4", "--timezone", "Pacific/Auckland"
    pgent("run", tmp_path / "posts.parquet", *where, "--home", tmp_path / "home")
    pgent("report", "--home", tmp_path / "home")
    reader = read(tmp_path / "home" / "report.html")
    assert reader.centre()[1] == pytest.approx(180, abs=0.2)
    reader.look_at(-37.8, 180, 9.5)
    assert sum(mark["posts"] for mark in reader.marks("geocodes")) == reader.numbers("#geocodes-total")[0] > 0
    assert reader.ask("marks", "m.drawn.every((mark) => mark.x > 0)")
