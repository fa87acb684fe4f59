"""What a figure of counts shades, hatches and says."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
import shapely

from pgent_lib.core.errors import PgentError
from pgent_lib.counts.areas import Areas
from pgent_lib.figures import Wording, counts

MONDAY, DAY = dt.datetime(2017, 4, 10, 2), dt.timedelta(1)


def strips(number, width=0.01):
    """Areas in a row, in Melbourne."""
    west = 144.96 + width * np.arange(number)
    return Areas("strips", [f"Strip {n:04}" for n in range(number)], shapely.box(west, -37.82, west + width, -37.81))


def rows_of(located, **columns):
    """From an array by label, day and area. Each area also gets one unplaced author, and nobody is outside them."""
    located = np.pad(np.array(located, float), [(0, 0), (0, 0), (0, 1)])
    label, day, area = np.indices(located.shape).reshape(3, -1)
    labels, days, areas = located.shape
    start = pl.Series([MONDAY + DAY * n for n in range(days)]).gather(day)
    rows = pl.DataFrame(
        {
            "label": pl.Series([f"need {n}" if labels > 1 else None for n in range(labels)], dtype=pl.String)[label],
            "start": start,
            "until": start + DAY,
            "area": pl.Series([*strips(areas - 1).names, None])[area],
            "located": located.ravel(),
            "authors": located.ravel() + (area < areas - 1),
        }
    )
    stated = {
        "of": "written",
        "period": "day",
        "topic": None,
        "label_column": "need" if labels > 1 else None,
        "partial": False,
    }
    stated |= dict.fromkeys(["per", "rate", "everyone", "change", "change_score"]) | columns
    return rows.with_columns(**{name: v if isinstance(v, pl.Expr) else pl.lit(v) for name, v in stated.items()})


def overview(rows, show=None):
    table = counts.Counts(rows.reverse(), strips(rows["area"].n_unique() - 1), show)
    return table.maps(table.summarised)


def words(rows, areas=None, show=None):
    page = next(counts.pages(rows, areas or strips(rows["area"].n_unique() - 1), Wording(), show))
    return " ".join(text.get_text() for text in page.figure.texts)


RATE = {"per": "residents", "rate": 10 * pl.col("authors")}


@pytest.mark.parametrize(
    ("columns", "show", "values", "legend"),
    [
        ({}, None, [5, 1.5], "Estimated authors who were there"),
        ({"topic": "flood"}, None, [4, np.nan], "Located authors who were there"),
        ({"topic": "flood"}, "authors", [5, 1.5], "Estimated authors who were there"),
        (RATE, None, [50, 15], "Estimated authors who were there, per 1,000 residents"),
        (RATE | {"topic": "flood"}, None, [40, np.nan], "Located authors who were there, per 1,000 residents"),
        (
            {"topic": "flood", "everyone": 20},
            "share",
            [25, np.nan],
            "Share of the estimated authors who were there (%)",
        ),
        ({"topic": "flood", "everyone": 4.9}, "share", [np.nan, np.nan], "Under 3 located authors or 5 in all"),
    ],
)
def test_a_topic_shows_its_evidence_by_default_and_the_legend_says_what_is_shown(columns, show, values, legend):
    rows = rows_of([[[4, 0.5]]], **columns)
    assert overview(rows, show)[0].values == pytest.approx(values, nan_ok=True)
    text = words(rows, show=show)
    assert legend in text
    assert "2 of 6.5 authors" in text
    assert "Melbourne" in text


def test_a_share_of_one_or_two_located_authors_is_hatched():
    assert overview(rows_of([[[2.9, 3]]], topic="flood", everyone=50), "share")[0].hatched.tolist() == [True, False]


def test_labels_get_a_panel_each_with_its_own_highest_and_unplaced():
    rows = rows_of([[[9, 2]], [[0, 30]]])
    text = words(rows)
    assert "need 0 Highest: Strip 0000 (9); Strip 0001 (2)." in text and "need 1 Highest: Strip 0001 (30)." in text
    assert "2 of 13" in text and "2 of 32" in text
    assert text.count("Located authors who were there") == 1


def test_a_partial_period_is_marked_and_kept_out_of_the_mean():
    rows = rows_of([[[1], [10], [20]]], topic="flood", partial=pl.col("start") == MONDAY)
    assert overview(rows)[0].values == [15]
    assert "Mean of the 2 whole days" in words(rows)
    assert "Mon 10 Apr 2017 (part)" in words(rows)
    (busiest,) = overview(rows.with_columns(partial=True))
    assert busiest.values == [20]
    assert "Wed 12 Apr 2017 (only part of it is covered)" in words(rows.with_columns(partial=True))


def test_the_busiest_areas_are_on_the_map_however_small_and_close():
    areas = strips(6, width=0.00001)
    areas.shapes[0] = shapely.box(144.8, -37.9, 144.96, -37.7)
    page = next(counts.pages(rows_of([[[1, 9, 8, 7, 6, 5]]]), areas, Wording()))
    assert {*"12345"} <= {text.get_text() for text in page.figure.axes[0].texts}
    assert {*areas.names[1:]} <= {text.get_text() for text in page.figure.texts}


@pytest.mark.parametrize(("shape", "show"), [((1, 1, 300), "located"), ((3, 4, 2), "located"), ((1, 8, 30), "change")])
def test_noise_alone_escapes_the_hatching_on_at_most_one_map_in_twenty(shape, show):
    rng, areas, trials = np.random.default_rng(0), strips(shape[2]), 2000
    empty = rows_of(np.zeros(shape), standard_error=1.0)
    escapes = np.zeros(2)
    for _ in range(trials):
        noise = pl.Series(rng.laplace(0, 0.5**0.5, len(empty)))
        rows = empty.with_columns(measured=noise, change=noise, change_score=noise)
        table = counts.Counts(rows, areas, show)
        escapes += [any((~own.hatched | own.outlined).any() for own in table.maps(p)) for p in (table.summarised, [0])]
    assert escapes.max() / trials <= 0.05


def test_a_released_crowd_is_shaded_and_the_caption_adds_up_the_releases():
    released = {"measured": pl.col("located"), "standard_error": 1.0, "epsilon": 2.0, "cap_factor": 2.0}
    rows = rows_of([[[9, 1], [9, 1]]], topic="flood, -gate, power & out*", release=1, **released)
    assert overview(rows)[0].hatched.tolist() == [False, True]
    assert "noise can hide up to about 4.6 located authors" in words(rows)
    assert "ε = 2 for the whole release" in words(rows)
    assert "mention flood or power & out*, but not gate" in words(rows)
    assert "ε = 4 for these 2 releases" in words(rows.with_columns(release=pl.col("start").dt.day()))


@pytest.mark.parametrize(("show", "cause"), [("share", "topic or labels"), ("rate", "--per"), ("low", "one of")])
def test_what_the_counts_lack_cannot_be_shown(show, cause):
    with pytest.raises(PgentError, match=cause):
        overview(rows_of([[[1]]]), show)
