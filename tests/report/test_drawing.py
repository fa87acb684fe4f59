"""The shapes that the map derives, its limits and its colours."""

import datetime as dt
import itertools
import re

import numpy as np
import polars as pl
import pytest
import shapely

from pgent_lib.report import page, series
from pgent_lib.report.content import Content, Ground, Series
from pgent_lib.report.ground import pack_ground
from pgent_lib.report.packing import Packer
from pgent_lib.report.sketching import built_up, sea_beside, streets_through

# Linear RGB as seen with each kind of dichromacy: Machado, Oliveira and Fernandes (2009), at severity 1.
SEEN_WITH = {
    "all cones": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize(
    ("coast", "area"),
    [
        ([[(0, 4), (10, 4)]], 40),
        ([[(10, 4), (0, 4)]], 60),
        ([[(5, 4), (9, 4)], [(1, 4), (5, 4)]], 40),  # in pieces, and short of the frame
        ([[(4, 4), (6, 4), (6, 6), (4, 6), (4, 4)]], 96),  # an island
    ],
)
def test_the_sea_lies_to_the_right_of_the_coast(coast, area):
    sea = sea_beside(np.array([shapely.LineString(line) for line in coast]), shapely.box(0, 0, 10, 10))
    assert shapely.area(sea).sum() == pytest.approx(area, abs=0.01)


def test_a_street_is_sketched_through_its_own_near_points_in_order():
    lon = [0.004, 0.0, 0.002, 0.1, 0.001]
    links = streets_through(pl.DataFrame({"name": ["High"] * 4 + ["Low"], "lat": 0.0, "lon": lon}))
    spans = sorted(map(tuple, shapely.bounds(shapely.from_wkb(links["shape"].to_numpy()))[:, ::2]))
    assert (set(links["name"]), spans) == ({"High"}, [(0, 0.002), (0.002, 0.004)])


def test_built_up_land_covers_a_crowd_of_points_and_not_a_lone_one():
    lon, lat = np.random.default_rng(0).uniform(0, 0.02, (2, 300))
    land = shapely.union_all(built_up(pl.DataFrame({"lon": [*lon, 0.1], "lat": [*lat, 0.1]})))
    assert land.contains(shapely.box(0.002, 0.002, 0.018, 0.018))
    assert land.within(shapely.box(-0.004, -0.004, 0.024, 0.024))


def test_a_collection_of_shapes_is_drawn_by_its_parts():
    mixed = shapely.from_wkt("GEOMETRYCOLLECTION(POINT(0 0), LINESTRING(0 0, 0.1 0.1))").wkb
    row = {"name": "High Street", "kind": "street", "lat": 0.0, "lon": 0.0, "major": False, "source": ""}
    ground = Ground(pl.DataFrame([row | {"shape": mixed}]))
    content = Content(None, (0, 0, 1, 1), "UTC", False, range(6), ground, [], [], [])
    assert pack_ground(content, content.box, Packer(0))["shapes"]["streets"]["shapes"] == 1


def test_a_series_too_long_for_the_page_keeps_its_latest_periods_and_says_so(monkeypatch):
    monkeypatch.setattr(series, "MAX_ROWS", 10)
    days = [dt.datetime(2017, 4, day, 2) for day in range(1, 11) for _ in "ab"]
    (kept,), (notice,) = series.latest(
        [Series("counts", "Daily", "Authors", {}, "day", None, pl.DataFrame({"start": days}))]
    )
    assert kept.rows["start"].to_list() == days[10:]
    assert "from 2017-04-06 on" in notice.text


@pytest.mark.parametrize("vision", SEEN_WITH)
def test_marks_and_shades_can_be_told_apart(vision):
    colours = dict(re.findall(r"--([\w-]+): #(\w{6});", (page.FILES / "styles" / "colours.css").read_text()))

    def lab(name):
        rgb = np.array(list(bytes.fromhex(colours[name]))) / 255
        linear = np.clip(SEEN_WITH[vision] @ (((rgb + 0.055) / 1.055) ** 2.4), 0, 1)
        x, y, z = np.cbrt([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]] @ linear)
        return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])

    for one, other in itertools.combinations(["geocodes", "geotags", "events", "land", "water"], 2):
        if (one, other) != ("land", "water"):
            assert np.linalg.norm(lab(one) - lab(other)) > 25, (one, other)
    for ramp in ("counts", "heatmaps"):
        assert np.all(np.diff([lab(f"{ramp}-{shade}")[0] for shade in range(5)]) < -8)
