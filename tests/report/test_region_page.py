"""The pages of a region's home, and the places that posts name in any home."""

import datetime as dt
import itertools
import json
import shutil

import duckdb
import numpy as np
import polars as pl
import pytest
import shapely

from pgent_lib.core.posts import slot_number
from pgent_lib.report import named, series
from pgent_lib.report.content import Basemap, Content
from pgent_lib.report.page import render
from pgent_lib.synthetic_storm import START, make_storm

ATTACK = "</script><img src=x onerror=alert(1)><!--"
LONER = {"post_id": "1", "user_id": "loner", "created_at": START, "text": "Zorblat floods in Toowoomba, Queensland"}


@pytest.fixture(scope="module")
def storm(pgent, tmp_path_factory):
    """A region's home with exact and released counts and both pages. Only read it."""
    folder = tmp_path_factory.mktemp("storm")
    posts = make_storm(authors=400)
    surge = pl.when(pl.col("text").str.contains("Mackay")).then(pl.col("text") + ", surge").otherwise("text")
    pl.concat([posts.with_columns(text=surge), pl.DataFrame([LONER])], how="diagonal").write_csv(folder / "storm.csv")
    for command in (
        ("run", folder / "storm.csv", "--region", "Queensland"),
        ("counts", "--by=region", "--period=day"),
        ("release", "counts", "--by=town", "--period=all", "--epsilon=8", "--yes"),
        ("report",),
        ("report", "--public"),
    ):
        pgent(*command, "--home", folder / "home")
    return folder / "home"


@pytest.fixture
def authors(query, storm):
    def of_each_place(field="text", during="true"):
        return dict(
            query(
                storm / "warehouse.duckdb",
                f"""SELECT name, count(DISTINCT user_id) FROM mentions JOIN posts USING (post_id, slot)
                WHERE field = '{field}' AND confidence >= 0.5 AND mentions.lat NOT NULL AND {during} GROUP BY name""",
            ).rows()
        )

    return of_each_place


def listed(reader):
    return {row[0]: int(row[-1]) for row in reader.rows("#named")}


def in_view(reader, lat, lon):
    return reader.ask("map", f"m.map.getBounds().contains([{lat}, {lon}])")


@pytest.mark.parametrize("screen", ["desktop", "phone"])
def test_it_shows_the_named_places_through_time_and_nothing_of_a_city(read, storm, authors, screen):
    reader = read(storm / "report.html", screen)
    assert reader.text("h1") == "Queensland"
    assert not reader.page.locator(
        "#notices, #accuracy, #events, #total-placed, [data-layer=geocodes], [data-layer=heatmaps]"
    ).count()
    assert "Natural Earth" in reader.text(".leaflet-control-attribution")
    assert "wrote about" in reader.text("#named-title") and "wrote about" in reader.text("#named-key")
    assert in_view(reader, -21.15, 149.17) and not in_view(reader, 1.3, 103.8)
    assert listed(reader) == authors()
    assert "Private: regions" in reader.page.locator("option").all_text_contents()

    reader.press("[value=range]")
    reader.page.fill("#from", "2019-02-07")
    reader.page.fill("#to", "2019-02-08")
    assert listed(reader) == authors(during="slot >= '2019-02-07 02:00' AND slot < '2019-02-09 02:00'") != authors()

    reader.press("[value=all]")
    reader.press("[data-layer=profile]")
    assert listed(reader) == authors("profile")
    assert "say in their profile that they live there" in reader.text("#named-key")
    assert not reader.page.is_checked("[data-layer=mentioned]")
    assert not reader.overflows()


def test_a_town_is_a_circle_and_a_state_is_its_outline(read, storm, authors):
    reader = read(storm / "report.html")
    circles = {mark["place"]["name"]: mark for mark in reader.marks("circles")}
    assert set(authors()) - set(circles) == {"Queensland", "Australia"}
    reader.press("#map", position={axis: circles["Townsville"][axis] for axis in "xy"})
    assert reader.text("#popup b") == f"Townsville: {authors()['Townsville']} authors who wrote about the place"
    assert reader.text("#bars").startswith("Townsville: authors who wrote about the place, in each slot")
    for name, lat, lon in (("Queensland", -27, 142), ("Australia", -25, 125)):
        reader.look_at(lat, lon, 6)
        reader.page.press("#map", "Enter")
        assert reader.text("#popup b").startswith(f"{name}: {authors()[name]} authors")

    reader.page.fill("#search", "SURGE")
    assert list(listed(reader)) == ["Mackay"]
    reader.press("#named button")
    assert "Telling words: surge" in reader.text("#popup")
    assert reader.centre() == pytest.approx([-21.15, 149.17], abs=1)

    reader.press("[data-layer=counts]")
    reader.press("#areas button")
    assert reader.text("#popup b").startswith("Queensland") and "who wrote about the place" in reader.text("#popup b")
    assert not reader.marks("circles") and "nplaced" not in reader.page.inner_text("body")


def test_the_public_page_and_figure_rest_on_the_public_file_alone(pgent, read, query, storm, tmp_path):
    shutil.copy(storm / "public.duckdb", tmp_path)
    pgent("report", "--public", "--home", tmp_path)
    page = (tmp_path / "public_report.html").read_text()
    assert page == (storm / "public_report.html").read_text()
    assert not json.loads(page.partition('id="data">')[2].partition("</script>")[0])["named"]
    reader = read(tmp_path / "public_report.html", "phone")
    assert reader.text("h1") == "Queensland" and "wrote about" in reader.text(".lead")
    clear = query(storm / "public.duckdb", "FROM area_counts WHERE area NOT NULL AND NOT within_noise AND authors > .5")
    assert len(reader.marks("circles")) == len(reader.rows("#areas")) == len(clear)
    reader.press("#areas button")
    assert reader.text("#popup b").startswith("Mackay")

    pgent("export", "--table=area_counts", "--out", tmp_path / "map.svg", "--home", tmp_path)
    figure = (tmp_path / "map.svg").read_text()
    assert all(said in figure for said in ("Queensland. ", ">Mackay<", "Blank does not mean empty"))


def test_the_figure_of_mentions_has_a_map_for_texts_and_one_for_profiles(pgent, storm, authors, tmp_path):
    pgent("export", "--table=mentions", "--out", tmp_path / "map.svg", "--home", shutil.copytree(storm, tmp_path / "h"))
    texts, _, profiles = (tmp_path / "map.svg").read_text().partition("where their profile says")
    assert "Private: not for publication" in texts and "States and provinces: authors who wrote about" in texts
    assert f"Mackay ({authors()['Mackay']})" in texts and f"Sydney ({authors('profile')['Sydney']})" in profiles


def test_forget_deletes_the_page_and_the_next_has_nothing_of_the_person(pgent, write_page, read, storm, tmp_path):
    home = shutil.copytree(storm, tmp_path / "home")
    reader = read(home / "report.html")
    assert "Toowoomba" in listed(reader) and "zorblat" not in reader.text("#named")
    pgent("forget", "loner", "--home", home)
    assert not (home / "report.html").exists()
    with duckdb.connect(home / "warehouse.duckdb") as connection:
        connection.execute("UPDATE mentions SET name = $1, region = $1 WHERE name = 'Mackay'", [ATTACK])
    reader = read(write_page(home))
    assert "Toowoomba" not in listed(reader)
    reader.press("#named button:has-text('script')")
    assert ATTACK in reader.text("#popup") and ATTACK in reader.text("#bars")
    assert not reader.page.locator("img").count()


def test_a_citys_named_places_never_share_the_map_with_its_geocodes(pgent, write_page, read, copied, tmp_path):
    pgent("export", "--table=mentions", "--out", tmp_path / "map.png", "--home", copied)
    reader = read(write_page(copied))
    assert reader.marks("geocodes") and not reader.marks("circles")
    reader.press("[data-layer=mentioned]")
    assert "Melbourne Zoo" in {mark["place"]["name"] for mark in reader.marks("circles")}
    assert not reader.marks("geocodes") and reader.page.is_visible("#named")
    assert reader.ask("map", "m.map.getZoom()") > 9 and not reader.page.locator("#map.world").count()
    reader.look_at(51.5, -0.1, 10)
    assert reader.page.locator("#map.world").count() and "London" in reader.text("#in-view")
    reader.press("[data-layer=geocodes]")
    assert reader.marks("geocodes") and not reader.marks("circles") and not reader.page.is_visible("#named")


def test_the_gaps_count_each_author_once_in_any_range():
    place, author, slot = np.random.default_rng(0).integers((3, 8, 12), size=(150, 3)).T
    uses = pl.DataFrame({"place": place, "author": author, "slot": slot})
    uses = uses.with_columns(slot=dt.datetime(2019, 2, 4, 2) + pl.duration(hours=4 * pl.col("slot")))
    rows, number = named.authors_by_slot(uses), pl.col("slot_number")
    uses = uses.with_columns(slot_number())
    for start, last in itertools.combinations(uses["slot_number"].unique().sort(), 2):
        is_first = (pl.col("gap") == 0) | (number - pl.col("gap") < start)
        found = rows.filter(number.is_between(start, last), is_first).group_by("place").agg(pl.sum("authors"))
        true = uses.filter(number.is_between(start, last)).group_by("place").agg(pl.col("author").n_unique())
        assert dict(found.rows()) == dict(true.rows())


@pytest.mark.parametrize(
    ("towns", "degrees"),
    [
        ({"Suva": (178.44, -18.14), "Apia": (-171.77, -13.83)}, 30),
        ({"Seattle": (-122.3, 47.6), "London": (-0.1, 51.5), "Delhi": (77.2, 28.7), "Sydney": (151.2, -33.9)}, 500),
    ],
)
def test_a_page_holds_its_towns_across_the_antimeridian_or_the_world(read, tmp_path, towns, degrees):
    areas = pl.DataFrame({"area": list(towns), "shape": shapely.to_wkb(shapely.points([*towns.values()])).tolist()})
    counts = areas.select(
        "area",
        **dict.fromkeys(["authors", "located", "low", "high", "baseline", "change_score", "coarser"], 2.0),
        **dict.fromkeys(["topic", "label", "label_column", "per"]),
        **{name: pl.lit(text) for name, text in {"of": "profile", "period": "day", "area_set": "world:town"}.items()},
        start=dt.datetime(2019, 2, 4, 2),
        until=dt.datetime(2019, 2, 5, 2),
        partial=False,
    )
    shown = [series.private_counts(counts, areas)]
    content = Content(
        None, shown[0].frame, "UTC", False, series.slots_of(shown), Basemap(), shown, [], [], is_regional=True
    )
    (tmp_path / "page.html").write_text(render(content), encoding="utf-8")
    reader = read(tmp_path / "page.html")
    width = reader.page.locator("#map").bounding_box()["width"]
    assert [0 < mark["x"] < width for mark in reader.marks("circles")] == [True] * len(towns)
    assert reader.ask("map", "m.map.getBounds().getEast() - m.map.getBounds().getWest()") < degrees
    assert reader.text("#shades-title") == "Authors who say in their profile that they live there"
