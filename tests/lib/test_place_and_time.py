import datetime as dt

import numpy as np
import polars as pl
import pytest

from pgent_lib.core import slots
from pgent_lib.core.geometry import Plane, distance_m
from pgent_lib.core.posts import slot_at, week_start


@pytest.mark.parametrize(
    ("zone", "instant", "slot"),
    [
        ("Africa/Nairobi", "2013-09-01 22:59:59", "2013-09-01 22:00"),
        ("Africa/Nairobi", "2013-09-01 23:00:00", "2013-09-02 02:00"),
        ("America/New_York", "2017-03-12 07:00:00", "2017-03-12 03:00"),  # 02:00 is skipped
        ("America/New_York", "2017-11-05 06:30:00", "2017-11-04 22:00"),  # the second 01:30
        ("Australia/Melbourne", "2017-04-01 15:30:00", "2017-04-01 22:00"),  # the first 02:30
        ("Australia/Melbourne", "2017-04-01 16:30:00", "2017-04-02 02:00"),  # the second 02:30
        ("Asia/Kathmandu", "2020-01-01 00:15:00", "2020-01-01 06:00"),
    ],
)
def test_an_instant_falls_in_its_slot(zone, instant, slot):
    instant, slot = dt.datetime.fromisoformat(instant).replace(tzinfo=dt.UTC), dt.datetime.fromisoformat(slot)
    assert slot_at(pl.Series([instant]), zone).item() == slot
    assert slots.name_of(slots.number_at(instant, zone), zone) == slot


def test_a_week_starts_on_monday_at_two():
    sunday_night, monday = dt.datetime(2024, 1, 7, 22), dt.datetime(2024, 1, 8, 2)
    expected = [dt.datetime(2024, 1, 1, 2), monday]
    assert [slots.week_of(sunday_night), slots.week_of(monday)] == expected
    assert pl.DataFrame({"slot": [sunday_night, monday]}).select(week_start())["week"].to_list() == expected


@pytest.mark.parametrize(("lat", "lon"), [(-1.3, 36.8), (60.2, 24.9), (-37.8, 144.9)])
def test_the_plane_keeps_distances_and_inverts(lat, lon):
    points = np.random.default_rng(0).normal([lat, lon], 0.1, (100, 2))
    plane = Plane.around((lon - 0.3, lat - 0.3, lon + 0.3, lat + 0.3))
    x, y = plane.to_metres(*points.T)
    great_circle = pl.select(distance_m(*map(pl.lit, (*points[1:].T, *points[:-1].T)))).to_series()
    np.testing.assert_allclose(np.hypot(np.diff(x), np.diff(y)), great_circle, rtol=2e-4)
    np.testing.assert_allclose(np.column_stack(plane.to_degrees(x, y)), points, atol=1e-9)
