"""Counts of a topic by label, on pages made from small tables whose every figure is known."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
import shapely

from pgent_lib.report import series
from pgent_lib.report.content import Basemap, Content
from pgent_lib.report.page import render

MONDAY, DAY = dt.datetime(2017, 4, 10, 2), dt.timedelta(days=1)
OUTSIDE = "Outside these areas"


def squares(names, west=145.0):
    column, row = np.divmod(np.arange(len(names)), 10)
    shapes = shapely.box(west + column / 100, row / 100 - 38, west + (column + 1) / 100, (row + 1) / 100 - 38)
    return pl.DataFrame({"area": names, "shape": shapely.to_wkb(shapes).tolist()})


def counts_of(names, days, labels, located):
    """Each row has 1 unplaced author, among 100. Its area has 2,000 residents, and the first day is partial."""
    rows = [
        (area, MONDAY + day * DAY, label, float(located.get((area, day, label), 1)))
        for day in range(days)
        for label in labels
        for area in [*names, None]
    ]
    authors = pl.col("located") + 1
    return pl.DataFrame(rows, ["area", "start", "label", "located"], orient="row").with_columns(
        **{
            name: pl.lit(text)
            for name, text in {"of": "written", "period": "day", "topic": "flood", "area_set": "wards"}.items()
        },
        label_column=pl.lit("need"),
        per=pl.lit("residents"),
        until=pl.col("start") + DAY,
        partial=pl.col("start") == MONDAY,
        authors=authors,
        low=authors - 1,
        high=authors + 3,
        baseline=1.0,
        change_score=(pl.col("located") - 1) / 2,
        everyone=100.0,
        share=authors / 100,
        share_low=(authors - 1) / 100,
        share_high=pl.when(pl.col("area") == "Hill").then(1).otherwise((authors + 3) / 100),
        rate=authors / 2,
    )


def save(file, shown):
    content = Content(None, series.box_of(shown), "UTC", False, series.slots_of(shown), Basemap(), shown, [], [])
    file.write_text(render(content), encoding="utf-8")
    return file


@pytest.fixture(scope="module")
def flood(tmp_path_factory):
    names, labels = ["Harbour", "Hill", "Mill"], ["water", "power"]
    located = {("Harbour", 2, "water"): 40, ("Mill", 0, "water"): 30, (None, 3, "water"): 20, ("Hill", 1, "power"): 10}
    town = series.private_counts(counts_of(names, 5, labels, located), squares(names))
    far = counts_of(["Cove"], 5, labels, {("Cove", 4, "power"): 12}).with_columns(area_set=pl.lit("coast"))
    shown = [town, series.private_counts(far, squares(["Cove"], west=147))]
    return save(tmp_path_factory.mktemp("flood") / "page.html", shown)


@pytest.mark.parametrize("screen", ["desktop", "phone"])
def test_what_stood_out_is_listed_and_a_row_goes_to_its_series_label_period_and_area(read, flood, screen):
    reader = read(flood, screen)
    assert reader.rows("#standouts") == [
        ["Harbour", "Wed, 12 Apr 2017", "water · Private: wards", "40", "1", "19.5"],
        ["Mill", "Mon, 10 Apr 2017 (partly covered)", "water · Private: wards", "30", "1", "14.5"],
        [OUTSIDE, "Thu, 13 Apr 2017", "water · Private: wards", "20", "1", "9.5"],
        ["Cove", "Fri, 14 Apr 2017", "power · Private: coast", "12", "1", "5.5"],
        ["Hill", "Tue, 11 Apr 2017", "power · Private: wards", "10", "1", "4.5"],
    ]
    assert reader.centre()[1] == pytest.approx(145, abs=0.1)
    reader.press("#standouts button:has-text('Cove')")
    assert reader.text("#popup b") == "Cove: 12 located authors who were there"
    assert "need: power · Fri, 14 Apr 2017" in reader.text("#popup")
    assert "Baseline 1 located; score 5.5" in reader.text("#popup")
    assert reader.centre()[1] == pytest.approx(147, abs=0.1)
    assert 0 < reader.page.locator("#popup").bounding_box()["y"] < reader.page.viewport_size["height"] - 100

    reader.page.press(f"#standouts button:has-text('{OUTSIDE}')", "Enter")
    assert reader.text("#popup b") == f"{OUTSIDE}: 20 located authors who were there"
    assert (reader.text("#when"), reader.text("#outside")) == ("Thu, 13 Apr 2017", f"{OUTSIDE}: 20")
    assert not reader.overflows()


def test_evidence_is_shaded_first_and_every_measure_says_what_it_is(read, flood):
    reader = read(flood)
    reader.press("#standouts tbody tr")
    assert reader.text("#shades-title") == "Located authors who were there"
    assert reader.text("#unplaced") == "Unplaced, not on this map: 4"
    reader.press("[value=areas]")
    assert reader.rows("#areas")[0] == ["Harbour", "▲ stood out: 12 Apr", "40", "41", "40 to 44"]
    for measure, said in (
        ("value", "41 estimated authors who were there (40 to 44)"),
        ("share", "41% of the estimated authors who were there (40% to 44%)"),
        ("rate", "21 estimated authors who were there, per 1,000 residents (20 to 22)"),
    ):
        reader.press(f"[name=measure][value={measure}]")
        reader.press("#areas tbody tr")
        assert reader.text("#popup b") == f"Harbour: {said}"
        assert said.partition(" ")[2].partition(" (")[0] in reader.text("#shades-title").lower()
    reader.page.select_option("#label", "power")
    assert {row[1] for row in reader.rows("#areas")} == {"1"}
    reader.press("[value=share]")
    assert reader.page.inner_text("#shades-noise").strip() == "too few authors to tell"
    assert {row[0] for row in reader.rows("#areas")} == {"Harbour", "Mill", OUTSIDE}


def test_a_partial_period_is_marked_and_kept_out_of_means(read, flood):
    reader = read(flood)
    reader.press("[value=areas]")
    assert "mean of 4 days · 1 partial day left out" in reader.text("#area-time")
    assert {row[0]: row[-3] for row in reader.rows("#areas")} == {
        "Harbour": "11",
        OUTSIDE: "5.8",
        "Hill": "1",
        "Mill": "1",
    }
    assert reader.page.locator(".bars.partial").get_attribute("d").count("z") == 1
    assert not reader.text("#partial")
    reader.press("[value=day]")
    assert reader.text("#partial") == "Only part of this day is covered"
    assert reader.rows("#areas")[0][-3] == "30"


def test_noise_alone_escapes_the_hatching_in_at_most_one_map_in_twenty(read, tmp_path):
    """A map is all the labels of one period, or of one run of periods."""
    names, days = [f"Ward {number}" for number in range(50)], 1200
    counts = counts_of(names, days, ["water", "power"], {}).with_columns(name=pl.lit("empty"), partial=False)
    noise = np.random.default_rng(0).laplace(0, 2**-0.5, len(counts))
    counts = counts.with_columns(measured=noise, standard_error=1.0, epsilon=1.0)
    periods = counts.select("name", "start", "period", "epsilon", sensitivity=1.0, region=None).unique()
    (released,) = series.released_counts(periods, counts, squares(names).with_columns(name=pl.lit("empty")))
    reader = read(save(tmp_path / "page.html", [released]))
    escapes = """async (length) => {
        const [{ data }, { state }] = [await import("data"), await import("state")];
        const { figuresOf } = await import("series");
        const escapes = [];
        for (let start = data.slots[0]; start < data.slots[1]; start += 6 * length) {
            escapes.push([0, 1].some((label) => {
                Object.assign(state, { label, time: [start, start + 6 * length] });
                return figuresOf(data.series[0]).figures.some(({ area, withinNoise }) => area < 50 && !withinNoise);
            }));
        }
        return escapes;
    }"""
    assert 0.02 < np.mean(reader.page.evaluate(escapes, 1)) <= 0.05
    for length in (2, 7):
        assert np.mean(reader.page.evaluate(escapes, length)) <= 0.05
