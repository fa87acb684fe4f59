"""Every command, query and program in the manual runs, page by page, after the demo."""

import gzip
import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import dagster as dg
import duckdb
import polars as pl
import pytest
import yaml

from pgent_assets.cli import demo
from pgent_assets.cli import pgent as command_line
from pgent_assets.definitions import build_definitions
from pgent_assets.home.paths import Home
from pgent_lib import synthetic
from pgent_lib.synthetic_storm import make_storm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
STUDY = ROOT / "docs/study.md"
BLOCK = re.compile(r"^```(sh|sql|python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def after_demo(pgent, tmp_path_factory):
    """The demo's home, and the files that the manual's examples name."""
    folder = tmp_path_factory.mktemp("manual")
    pgent("demo", "--home", folder / "pgent_home")
    posts = synthetic.make_city(days=6, authors=200, seed=1).drop("true_lat", "true_lon")
    for name in ("exports", "archive"):
        (folder / name).mkdir()
    posts.write_parquet(folder / "exports/all.parquet")
    posts.head(50).write_csv(folder / "archive/2019-01.csv")
    posts.head(50).rename({"text": "Beitrag", "created_at": "Zeit"}).write_csv(folder / "survey.csv")
    posts.head(50).select("post_id", label=pl.lit("flood")).write_csv(folder / "labels.csv")
    tweet = {"id_str": "1", "user": {"id_str": "2"}, "created_at": "Wed Apr 12 03:00:00 +0000 2017", "text": "hello"}
    (folder / "tweets.jsonl.gz").write_bytes(gzip.compress(json.dumps(tweet).encode()))
    make_storm(authors=200).write_csv(folder / "collection.csv")
    synthetic.write_gazetteer(folder / "melbourne.geojson")
    synthetic.write_districts(folder / "districts.geojson")
    return folder


def run_command(pgent, line, monkeypatch):
    words = shlex.split(line.rpartition("&&")[2], comments=True)
    if words[:1] == ["export"]:
        monkeypatch.setenv(*words[1].split("="))
    if not words or Path(words[0]).name != "pgent":
        return
    if words[1:3] == ["places", "fetch"]:  # these need servers, and have tests of their own
        command_line.get_command(None, "places").get_command(None, "fetch").make_context("fetch", words[3:])
    elif words[1] == "ui" or "dask_scheduler" in line:
        command_line.get_command(None, words[1]).make_context(words[1], words[2:])
    else:
        pgent(*words[1:])


def run_query(sql):
    with duckdb.connect() as connection:
        names = [name for name in ("warehouse", "restricted", "public") if Home.locate().file(name).exists()]
        for name in names:
            connection.execute(f"ATTACH '{Home.locate().file(name)}' (READ_ONLY)")
        connection.execute(f"SET search_path = '{','.join(names)}'")
        assert len(connection.sql(sql).pl()), sql


@pytest.fixture
def run_page(pgent, after_demo, tmp_path, monkeypatch):
    def run(page):
        monkeypatch.chdir(shutil.copytree(after_demo, tmp_path / "folder"))
        monkeypatch.delenv("PGENT_HOME", raising=False)
        names = {}  # the programs of a page build on each other, as a notebook's cells do
        for language, code in BLOCK.findall(page.read_text()):
            if language == "sql":
                run_query(code)
            elif language == "python":
                exec(code, names)
            elif language == "yaml":
                job = build_definitions(Home.locate()).resolve_job_def("release_counts_spends_budget")
                dg.validate_run_config(job, yaml.safe_load(code))
            else:
                for line in code.splitlines():
                    run_command(pgent, line, monkeypatch)

    return run


EXAMPLES = [page for page in PAGES if BLOCK.search(page.read_text()) and page != STUDY]


@pytest.mark.parametrize("page", EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(run_page, page):
    run_page(page)


def test_the_studies_run_and_find_what_they_say(run_page):
    run_page(STUDY)
    check_the_floods()
    check_the_cyclone()


def check_the_floods():
    stated = re.findall(r"^\| (2017-\S+) \| (\w+) \| (\d+) \|", STUDY.read_text(), re.MULTILINE)
    floods = {(day, area): int(authors) for day, area, authors in stated}
    posts = synthetic.make_city(authors=demo.AUTHORS, geotaggers=demo.GEOTAGGERS).filter(
        pl.col("text").str.contains("flood")
    )
    truth = posts.group_by(pl.col("created_at").dt.strftime("%F")).agg(pl.col("user_id").n_unique())
    assert dict(truth.rows()) == {day: authors for (day, _), authors in floods.items()}

    counted = pl.read_csv("flood_by_day.csv").filter(pl.col("change_score") > 4).top_k(5, by="located")
    found = {(start[:10], area): authors for start, area, authors in counted["start", "area", "authors"].rows()}
    assert found.keys() == floods.keys()
    assert all(0.65 <= found[flood] / authors <= 1 for flood, authors in floods.items())
    assert set(pl.read_csv("flood.csv").top_k(3, by="located")["area"]) == {"City", "Richmond", "Flemington"}
    assert Path("flood.png").stat().st_size > 10_000


def check_the_cyclone():
    stated = re.findall(r"^\| (2019-\S+) \| (.+) \|", STUDY.read_text(), re.MULTILINE)
    busiest = pl.read_csv("cyclone_by_day.csv").drop_nulls("area").sort("authors").unique("area", keep="last")
    found = {area.split(",")[0]: start[:10] for area, start in busiest["area", "start"].rows()}
    assert found == {town: day for day, towns in stated for town in towns.split(", ")}
    assert set(pl.read_csv("profiles.csv")["area"].drop_nulls()) == {"Queensland", "New South Wales", "England"}
    assert Path("cyclone.png").stat().st_size > 10_000


def test_the_demo_does_the_whole_job_on_an_ordinary_share_of_geotags(query, after_demo):
    home = after_demo / "pgent_home"
    assert query(home / "warehouse.duckdb", "SELECT count(lat) / count(*) FROM posts").item() < 0.1
    tables = {
        "warehouse": ("places", "scenery", "confident_geocodes", "events", "counts", "evaluation"),
        "restricted": ("sanitized_geocodes",),
        "public": ("area_counts",),
    }
    for file, names in tables.items():
        assert all(len(query(home / f"{file}.duckdb", f"FROM {name} LIMIT 1")) for name in names)
    assert "Synthetic" in (home / "report.html").read_text()


def test_the_generated_pages_are_current():
    for name, lines in runpy.run_path(ROOT / "docs/generate.py")["PAGES"].items():
        assert (ROOT / "docs" / name).read_text() == "\n".join(lines()) + "\n", "run python docs/generate.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
