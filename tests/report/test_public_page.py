"""The public page: what it is made from, what it shows and what it hides."""

import datetime as dt
import json
import shutil

import numpy as np
import polars as pl
import pytest

from pgent_lib.report import series
from pgent_lib.report.content import Content, Ground
from pgent_lib.report.page import render

MONDAY, WEEK = dt.datetime(2017, 4, 10, 2), dt.timedelta(weeks=1)


def test_it_is_made_from_the_public_file_alone(pgent, studied, city, tmp_path):
    shutil.copy(studied / "public.duckdb", tmp_path)
    pgent("report", "--public", "--home", tmp_path)
    page = (tmp_path / "public_report.html").read_text()
    assert page == (studied / "public_report.html").read_text()
    assert sorted(file.name for file in tmp_path.iterdir()) == ["public.duckdb", "public_report.html"]
    data = json.loads(page.partition('id="data">')[2].partition("</script>")[0])
    assert not any(data.get(private) for private in ("posts", "events", "seeds", "evaluation"))
    assert str(tmp_path) not in page


@pytest.mark.parametrize("screen", ["desktop", "phone"])
def test_it_shows_the_released_counts_with_their_error_and_terms(read, studied, query, screen):
    reader = read(studied / "public_report.html", screen)
    assert "Public" in reader.text(".badges")
    assert "10 days, at an epsilon of 8 for a whole release" in reader.text("#terms")
    assert "add up to 10 in all" in reader.text("#terms")
    assert all(
        text in reader.text("#terms") for text in query(studied / "public.duckdb", "FROM guarantee")["statement"]
    )
    assert not reader.page.locator("[value=slot], #events, [data-layer=geocodes]").count()

    reader.press("[value=day]")
    released = query(studied / "public.duckdb", "FROM area_counts WHERE area NOT NULL")
    busiest = released.sort("measured")["start"][-1]  # the noise is real, and could hide all of a quiet day
    released = released.filter(start=busiest)
    reader.page.fill("#from", f"{busiest:%Y-%m-%d}")
    reader.press("[value=areas]")
    rows = [row for row in reader.rows("#areas") if row[0] != "Outside these areas"]
    for area, *_, authors, interval, _ in rows:
        row = released.row(by_predicate=pl.col("area") == area, named=True)
        shown = [float(number) for number in (authors, *interval.split(" to "))]
        assert shown == pytest.approx([row["authors"], row["low"], row["high"]], abs=0.51)
    assert rows and {row[0] for row in rows} == set(released.filter(within_noise=False)["area"])
    assert reader.numbers("#area-hidden") == [len(released) - len(rows), len(released)]

    reader.press("[data-layer=heatmaps]")
    reader.press("[value=all]")
    assert reader.rows("#areas")
    assert not reader.overflows()


def test_a_release_of_posts_alone_leaves_a_page_that_says_why_it_is_empty(pgent, read, finished, tmp_path):
    pgent("report", "--public", "--out", tmp_path / "page.html", "--home", finished)
    reader = read(tmp_path / "page.html")
    assert "pgent release counts" in reader.text("#notices")
    assert not reader.page.locator("#map").count()


def grid_page(file, people, *, west=2.0, kind="crowd", values=None):
    """`people` is by week, row and column, before noise with a standard error of 2."""
    rng = np.random.default_rng(0)
    week, row, column = np.indices(people.shape).reshape(3, -1)
    terms = {"name": pl.lit(kind), "period": pl.lit("week")}
    edges = {"west": column, "east": column + 1}
    cells = pl.DataFrame(
        {
            "slot": [MONDAY + WEEK * int(number) for number in week],
            **{edge: (west + 0.01 * at + 180) % 360 - 180 for edge, at in edges.items()},
            "south": 0.01 * row - 16.9,
            "north": 0.01 * row - 16.89,
            "people": people.ravel() + rng.laplace(0, 2**0.5, people.size),
            "value_sum": (people * (values or 0)).ravel() + rng.laplace(0, 20 * 2**0.5, people.size),
        }
    ).with_columns(**terms, is_leaf=True, people_se=2.0, excess_se=40.0)
    maps = cells.select(pl.col("slot").unique(), **terms).with_columns(
        until=pl.col("slot") + WEEK, kind=pl.lit(kind), topic=None, low=0.0, high=40.0, epsilon=1.0
    )
    maps = maps.with_columns(partial=False, sensitivity=None if kind == "sensor" else 1.0)
    shown = list(series.heatmaps(maps, cells))
    content = Content(None, series.box_of(shown), "UTC", False, series.slots_of(shown), Ground(), shown, [], [])
    file.write_text(render(content), encoding="utf-8")
    return file


def test_noise_alone_is_hidden_and_more_weeks_show_smaller_crowds(read, tmp_path):
    people = np.zeros((16, 40, 40))
    people[:, 5, 5], people[:, 30, 30] = 100, 4
    reader = read(grid_page(tmp_path / "page.html", people))
    assert [float(row[1]) for row in reader.rows("#areas")] == pytest.approx([100, 4], abs=1.5)
    reader.press("[value=week]")
    assert [float(row[1]) for row in reader.rows("#areas")] == pytest.approx([100], abs=8)
    assert reader.numbers("#area-hidden") == [1599, 1600]


def test_a_sensor_map_across_the_antimeridian_is_whole_and_gives_means(read, tmp_path):
    people = np.array([[[500] * 10 + [0]]])
    reader = read(grid_page(tmp_path / "page.html", people, west=179.955, kind="sensor", values=25))
    assert [float(row[1]) for row in reader.rows("#areas")] == pytest.approx([25] * 10, abs=0.5)
    west, east = reader.ask("map", "[m.map.getBounds().getWest(), m.map.getBounds().getEast()]")
    assert west < 179.96 < 180.05 < east < west + 0.5
    assert "epsilon of 1 for each person and week" in reader.text("#terms")
