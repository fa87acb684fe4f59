import datetime as dt

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.heatmap.collector import assign_periods, from_readings, list_periods
from pgent_lib.heatmap.published import CELLS, MAPS
from pgent_lib.heatmap.series import Series

MONDAY = slots.number_of(dt.datetime(2024, 1, 1, 2))
LATER = MONDAY + 1000


def series(**stated):
    return Series(**{"bbox": (0, 0, 1, 1), "range": (0, 1), "epsilon": 1} | stated)


def periods(offsets, open_slot=LATER, **stated):
    found = list_periods(series(**stated), pl.Series(offsets, dtype=pl.Int64) + MONDAY, open_slot)
    return [(period.start - MONDAY, period.stop - MONDAY) for period in found]


def test_periods_without_anyone_are_released_too():
    assert periods([0, 2]) == [(0, 1), (1, 2), (2, 3)]
    assert periods([5, 6], period="day") == [(0, 6), (6, 12)]
    assert periods([-1], period="week") == [(-42, 0)]
    assert periods([]) == []


@pytest.mark.parametrize("period", ["slot", "day", "week", "all"])
def test_stated_dates_make_the_periods_independent_of_the_data(period):
    stated = {"period": period, "first_day": "2024-01-02", "last_day": "2024-01-09"}
    assert periods([], **stated) == periods([-500, 7, 900], **stated) != []


def test_all_tells_nothing_about_when_people_contributed():
    assert periods([3], period="all") == periods([], period="all") != []


def test_an_open_period_is_not_listed():
    assert periods([0, 1, 2, 5000], MONDAY + 2) == [(0, 1), (1, 2)]
    assert periods([0, 6], MONDAY + 11, period="day") == [(0, 6)]
    assert periods([0], MONDAY + 5, period="all", last_day="2024-01-01") == []
    assert periods([0], MONDAY + 5, period="all", first_day="2024-01-01") == [(0, 5)]


def test_a_stray_date_is_refused_with_the_remedy():
    with pytest.raises(PgentError, match="--from"):
        periods([-100_000, 0])


def test_rows_outside_the_periods_are_dropped():
    rows = assign_periods(pl.DataFrame({"slot_number": [5, 6, 11, 12, 18]}), [range(6, 12), range(18, 24)])
    assert sorted(rows.rows()) == [(6, 6), (11, 6), (18, 18)]
    assert assign_periods(rows.drop("start"), []).is_empty()


def test_each_contributor_gives_one_real_reading_a_period_in_any_row_order():
    rows = [(0, "a", time, 0.1 * time, 0.5, float(time)) for time in (1, 2, 3)]
    rows += [(1, "a", 4, 0.4, 0.5, 4.0), (0, "b", 1, 7.0, 0.5, 9.0), (0, "c", 1, 0.5, 0.5, np.nan)]
    rows += [(0, "d", 1, 0.9, 0.5, None), (0, "e", 1, 0.7, 0.5, 1.0), (0, "e", 1, 0.8, 0.5, 2.0)]
    for order in (rows, rows[::-1]):
        readings = pl.DataFrame(order, ["start", "user_id", "time", "lat", "lon", "value"], orient="row")
        assert sorted(from_readings(readings, series()).rows()) == [
            (0, 0.2, 0.5, 2),
            (0, 0.8, 0.5, 2),
            (1, 0.4, 0.5, 4),
        ]


def test_cells_hold_clamped_sums_in_the_user_s_units(release, no_noise):
    values = np.array([-1.0, -99, 99, -0.5])
    maps, cells = release([0.1, 0.1, 0.1, 1], [0.1, 0.1, 0.1, 0], values, range=(-1.5, -0.25), cells=2)
    assert (maps.schema, cells.schema) == (MAPS, CELLS)
    expected = [[0, 0, 3, -2.75], [0.5, 0, 1, -0.5], [0, 0.5, 0, 0], [0.5, 0.5, 0, 0]]
    assert cells.select("west", "south", "people", "value_sum").to_numpy() == pytest.approx(np.array(expected))


def test_a_box_may_cross_the_antimeridian(release, no_noise):
    cells = release([179.9, -179.9, -179.8], [0.1] * 3, bbox=(179.5, 0, -179.5, 1), cells=2).cells
    assert cells.select("west", "people").rows() == [(179.5, 1), (180, 2), (179.5, 0), (180, 0)]


def test_empty_cells_and_empty_periods_get_noise(release):
    cells = release([], [], cells=10).cells
    assert len(cells) == 100
    assert cells["people"].std() > 1
    assert [frame.schema for frame in release([], [], periods=0)] == [MAPS, CELLS]


def test_cells_are_square_on_the_ground(release):
    cells = release([], [], bbox=(0, 59.5, 8, 60.5), cells=10).cells
    assert (cells["west"].n_unique(), cells["south"].n_unique()) == (20, 5)


@pytest.mark.parametrize(
    "stated",
    [
        {"range": "5,5"},
        {"range": "0,inf"},
        {"range": "-1e308,1e308"},
        {"epsilon": 0},
        {"topic": "flood"},
        {"cells": 2, "method": "tree"},
        {"first_day": "2024-01-02", "last_day": "2024-01-01"},
    ],
)
def test_incoherent_series_are_refused(stated):
    with pytest.raises(ValidationError):
        series(**stated)
