"""Counts of what is mentioned, and of profiles, through real homes: exact, released, and under the guarantee."""

import datetime as dt
import html
import shutil

import duckdb
import geopandas
import numpy as np
import polars as pl
import pytest
import shapely

import pgent_lib
from pgent_assets.counts import inputs
from pgent_assets.release import counts
from pgent_lib.catalog import tables_in
from pgent_lib.core.errors import PgentError
from pgent_lib.counts import units
from pgent_lib.counts.names import read_names
from pgent_lib.places.world import world
from pgent_lib.privacy import noise
from pgent_lib.settings import GEOPARSER_WEIGHTS
from tests.assets.test_jobs import launch
from tests.audit import loss_lower_bound

NOON = dt.datetime(2024, 1, 3, 18, tzinfo=dt.UTC)
DAYS = "--from=2024-01-03", "--to=2024-01-05"
TEXTS = {
    "Flooding in Houston, Texas tonight": 60,
    "Shelters are open in Dallas, Texas": 21,
    "Praying for everyone in Texas": 30,
    "what a day": 9,
}


def posts_of(texts):
    """Each text from so many authors, over three days. All of them say that they live in Austin."""
    rows = [(f"{text} {n}", NOON + dt.timedelta(n % 3), text) for text, size in texts.items() for n in range(size)]
    posts = pl.DataFrame(rows, ["user_id", "created_at", "text"], orient="row").with_row_index("post_id", 1)
    return posts.with_columns(pl.col("user_id").rank().cast(pl.String), profile_location=pl.lit("Austin, TX"))


@pytest.fixture(scope="module")
def storm(pgent, tmp_path_factory):
    """A folder with the posts, three counties, and a home whose region was found from the posts."""
    folder = tmp_path_factory.mktemp("storm")
    posts_of(TEXTS).write_parquet(folder / "posts.parquet")
    boxes = {"Harris": (-95.9, 29.5, -95, 30.2), "Dallas": (-97, 32.5, -96.5, 33), "Middle": (-100, 30.9, -98.9, 31.9)}
    shapes = [shapely.box(*box) for box in boxes.values()]
    geopandas.GeoDataFrame({"name": list(boxes)}, geometry=shapes, crs=4326).to_file(folder / "counties.gpkg")
    pgent("run", folder / "posts.parquet", "--home", folder / "home")
    return folder


@pytest.fixture
def storm_home(storm, tmp_path):
    return shutil.copytree(storm / "home", tmp_path / "home")


def test_a_regions_home_counts_what_is_mentioned_as_the_function_does(pgent, query, storm, storm_home, tmp_path):
    options = "--period=all", "--home", storm_home
    said = pgent("counts", "--by", storm / "counties.gpkg", "--out", tmp_path / "c.csv", *options)
    assert "wrote about it" in said
    rows = pl.read_csv(tmp_path / "c.csv")
    assert rows["authors"].to_list() == pytest.approx([21, 60, 0, 39], abs=9)
    assert rows["coarser"][-1] == pytest.approx(30, abs=4)
    with pytest.warns(UserWarning, match="about Texas"):
        in_memory = pgent_lib.count_by_area(storm / "posts.parquet", storm / "counties.gpkg", period="all")
    assert in_memory["area", "authors", "coarser", "of"].rows() == rows["area", "authors", "coarser", "of"].rows()

    said = pgent("counts", "--by=town", "--of=profile", "--per=population", "--out", tmp_path / "p.gpkg", *options)
    assert "say in their profile" in said
    austin = geopandas.read_file(tmp_path / "p.gpkg").iloc[0]
    assert (austin["area"], austin.geometry.geom_type) == ("Austin, Texas", "Point")
    assert austin["rate"] == pytest.approx(0.12, rel=0.3)
    with pytest.raises(PgentError, match="needs a city"):
        pgent("counts", "--by=town", "--of=written", *options)
    with pytest.raises(PgentError, match="Leave out --save-as"):
        pgent("counts", "--by=town", "--save-as=mine", *options)
    pgent("forget", "1", "--home", storm_home)
    assert not query(storm_home / "warehouse.duckdb", "FROM areas WHERE area = 'Austin, Texas'").height


def test_a_release_says_what_it_counts_and_what_the_archive_gave(pgent, query, storm_home, no_noise):
    options = "--by=region", "--period=all", "--epsilon=2", *DAYS, "--home", storm_home
    preview = pgent("release", "counts", *options)
    assert "Region         Texas" in preview
    assert "The archive gave the region; the time zone. That lies outside the guarantee" in preview
    assert "nothing new" in pgent("release", "counts", "--of=mentioned", *options)
    pgent("release", "counts", "--of=profile", *options)
    assert query(storm_home / "public.duckdb", "SELECT of, region FROM count_releases ORDER BY 1").rows() == [
        ("mentioned", "Texas"),
        ("profile", "Texas"),
    ]
    pgent("release", "sheet", "--home", storm_home)
    sheet = html.unescape((storm_home / "release_sheet.html").read_text())
    assert all(words in sheet for words in ("wrote about it", "say in their profile", "The archive gave the region"))


def test_a_release_does_not_tell_which_part_of_its_region_has_more_authors(pgent, query, tmp_path):
    texts = {"Flooding in Houston, Texas tonight": 31, "Flooding in New Orleans, Louisiana tonight": 30}
    posts_of(texts).write_parquet(tmp_path / "posts.parquet")
    assert "Region: Texas; Louisiana" in pgent("run", tmp_path / "posts.parquet", "--home", tmp_path / "home")
    pgent("release", "counts", "--by=region", "--period=all", "--epsilon=1", *DAYS, "--home", tmp_path / "home")
    public = tmp_path / "home/public.duckdb"
    assert query(public, "SELECT region FROM count_releases").item() == "Louisiana; Texas"
    assert "region Louisiana; Texas" in str(query(public, "FROM guarantee").rows())


def test_the_jobs_count_and_release_profiles(query, storm_home):
    stated = {"by": "town", "of": "profile", "period": "all"}
    assert launch(storm_home, "count_by_area", counts=stated).startswith("ok")
    assert query(storm_home / "warehouse.duckdb", "SELECT area, of FROM counts").row(0) == ("Austin, Texas", "profile")
    release = stated | {"epsilon": 2, "spend": True}
    assert launch(storm_home, "release_counts_spends_budget", area_counts=release).startswith("ok")
    assert (
        query(storm_home / "public.duckdb", "SELECT arg_max(area, measured) FROM area_counts").item() == "Austin, Texas"
    )


def test_a_release_never_reads_what_the_users_own_weights_found(pgent, query, storm_home, tmp_path, no_noise):
    weights = shutil.copy(GEOPARSER_WEIGHTS, tmp_path)
    pgent("run", f"--set=mentions.weights_file={weights}", "--home", storm_home)
    with duckdb.connect(storm_home / "warehouse.duckdb") as warehouse:
        warehouse.execute("UPDATE mentions SET confidence = 0.1")
    pgent("release", "counts", "--by=region", "--period=all", "--epsilon=2", *DAYS, "--home", storm_home)
    assert query(storm_home / "public.duckdb", "SELECT measured FROM area_counts WHERE area = 'Texas'").item() > 90


def test_every_public_table_follows_from_the_noisy_statistics_and_the_public_inputs(
    pgent, query, storm, storm_home, tmp_path, monkeypatch
):
    """Another archive, given the same noisy answers, yields the same file."""
    posts_of({"Snow in Denver, Colorado": 25, "Rain in Waco, Texas": 5}).write_parquet(tmp_path / "other.parquet")
    pgent("run", tmp_path / "other.parquet", "--region=Texas", "--home", tmp_path / "other")

    def published(home):
        rng = np.random.default_rng(0)
        monkeypatch.setattr(noise, "_discrete_laplace", lambda _: lambda sums: rng.exponential(3e7, len(sums)))
        for options in (
            ("--by=town", "--period=day", "--topic=flood*", "--per=population"),
            ("--by=h3:4", "--of=profile"),
            ("--by", storm / "counties.gpkg"),
        ):
            pgent("release", "counts", *options, *DAYS, "--epsilon=1", "--yes", "--home", home)
        tables = (table.name for table in tables_in("public") if table.name != "meta")
        return {name: query(home / "public.duckdb", f"FROM {name}").rows() for name in tables}

    pgent("counts", "--by=town", "--home", storm_home)  # which stores the towns that somebody named
    pgent("run", "--region=Texas", "--home", storm_home)
    one = published(storm_home)
    assert len(one["area_shapes"]) > 1000
    assert one == published(tmp_path / "other")


TRIALS = 600


@pytest.fixture(scope="module")
def towns(pgent, tmp_path_factory):
    """A home in which every second of many towns is named by one author, and the towns' ids."""
    folder, areas = tmp_path_factory.mktemp("towns"), units.units_of_region("town", ["Texas"])
    named = world().filter(pl.col("place_id").is_in(areas.place_ids)).select("place_id", "name").collect()
    named = named.with_columns(post_id="place_id", text=pl.format("Flooding in {}, Texas tonight", "name"))
    found = read_names(named, "mentioned", ["Texas"], None, None)
    sure = found.rows.join(found.places, "place").filter(pl.col("confidence") > 0.6, post_id=pl.col("place_id"))
    chosen = named.join(sure, "post_id", "semi").sort("place_id").head(TRIALS)
    assert len(chosen) == TRIALS
    posts_of(dict.fromkeys(chosen["text"][1::2], 1)).write_parquet(folder / "posts.parquet")
    pgent("run", folder / "posts.parquet", "--region=Texas", "--home", folder / "home")
    return folder / "home", chosen["place_id"]


def towns_from_the_posts(monkeypatch):
    def named(store, query):
        places = inputs.read_mentions(store, "mentioned", store.frame("SELECT slot FROM posts")["slot"]).places
        monkeypatch.setattr(units, "units_of_region", lambda unit, _: units.units_named(unit, places))
        return real(store, query)

    real = counts.propose
    monkeypatch.setattr(counts, "propose", named)


def an_eighth_of_the_noise(monkeypatch):
    real = noise._discrete_laplace
    monkeypatch.setattr(noise, "_discrete_laplace", lambda scale: real(scale / 8))


@pytest.mark.parametrize("fault", [None, towns_from_the_posts, an_eighth_of_the_noise])
def test_an_audit_of_adding_an_author_who_names_a_town(pgent, query, towns, tmp_path, monkeypatch, fault):
    """Each town is one trial, with or without its author. The observer sees the public file alone."""
    home = shutil.copytree(towns[0], tmp_path / "home")
    if fault:
        fault(monkeypatch)
    pgent("release", "counts", "--by=town", "--period=all", *DAYS, "--epsilon=1", "--home", home)
    rows = query(home / "public.duckdb", "FROM area_counts JOIN area_shapes USING (name, area)")
    rows = towns[1].to_frame().join(rows, "place_id", "left", maintain_order="left")
    losses = []
    for column in ("measured", "authors", "high"):
        values = rows[column].fill_null(-99)
        seen = [(values > values.median())[side::2].sum() for side in (0, 1)]
        losses.append(loss_lower_bound(*([count, TRIALS // 2 - count] for count in seen), error_rate=1e-4))
    assert max(losses) > 1 if fault else max(losses) <= 1
