import itertools

import numpy as np
import polars as pl
import pytest
import shapely
from matplotlib.image import imread

from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import Plane
from pgent_lib.figures import Wording, points
from pgent_lib.figures import page as fonts
from pgent_lib.figures.labels import Labels
from pgent_lib.figures.maps import Map, Projection, Scale
from pgent_lib.figures.page import WIDTH, Page

INCH_A_DEGREE = Projection.around((0, -3.5, 7, 3.5), WIDTH, 7, margin=0, flat=True)


def page(title="Title"):
    return Page(Wording(city="Atlantis"), title, "", (0, 0, 1, 1))


@pytest.mark.filterwarnings("error")  # Matplotlib warns of each character that it draws as a box
@pytest.mark.parametrize("suffix", [".png", ".pdf"])
@pytest.mark.parametrize("title", ["洪水 東京 서울", "Наводнение πλημμύρα", "فيضان שיטפון"])
def test_titles_draw_in_any_script_that_has_a_font(title, suffix, tmp_path):
    if not fonts.can_draw(title):
        pytest.skip("no installed font has this script")
    page(title).save(tmp_path / f"title{suffix}")
    written = (tmp_path / f"title{suffix}").read_bytes()
    assert len(written) > 1000
    assert (b"/Type3" in written) == (suffix == ".pdf" and len(fonts.font_families(title)) > 1)


@pytest.mark.parametrize(
    ("title", "font"), [("洪水", "Noto Sans CJK"), ("बाढ़", "Noto Sans Devanagari"), ("🧭", "Symbola")]
)
def test_a_missing_font_is_named(title, font, monkeypatch):
    monkeypatch.setattr(fonts, "_installed", list)
    with pytest.raises(PgentError, match=f"Install the font {font}"):
        page(title)


def test_a_long_title_stays_on_the_page():
    sheet = page("Authors who mention " + "flooding, " * 30 + "x" * 200)
    assert max(text.get_window_extent().x1 for text in sheet.figure.texts) <= sheet.figure.bbox.x1


@pytest.mark.parametrize(
    "box", [(2, 41.3, 2.2, 41.5), (24.8, 60.1, 25.3, 60.2), (179.9, -17, 180.1, -16.8), (170, 50, 230, 72)]
)
def test_the_scale_bar_is_as_long_as_it_says_in_both_directions(box):
    projection, plane = Projection.around(box, WIDTH, 5), Plane.around(box)
    (map_ := Map(page(), projection)).scale_bar()
    panel = map_.axes
    metres, inches = 1000 * float(panel.texts[0].get_text()[:-3].replace(",", "")), np.ptp(panel.lines[0].get_xdata())
    lat, lon = plane.to_degrees(np.array([0, metres, 0]), np.array([0, 0, metres]))
    x, y = projection.to_inches(lon, lat)
    assert (x[1] - x[0], y[2] - y[0]) == pytest.approx((inches, inches), rel=0.01)


def test_names_never_overlap_and_those_without_room_go_in_the_key():
    map_, west = Map(page(), INCH_A_DEGREE), np.arange(20) * 0.15 + 3
    shapes = np.array([shapely.box(0.5, 1, 3, 3), *shapely.box(west, 1, west + 0.15, 1.2)])
    names = ["Wide Meadows", *(f"Narrow Strip {letter}" for letter in "abcdefghijklmnopqrst")]
    Labels(map_).name_areas(names, shapes, ["white"] * 21, most_numbers=12)
    assert map_.page.numbered == names[1:13]
    texts = map_.axes.texts[1::2]
    assert texts[0].get_text() == "Wide Meadows"
    assert not any(a.overlaps(b) for a, b in itertools.combinations([text.get_window_extent() for text in texts], 2))


@pytest.mark.parametrize("values", [[0, 0], [0.2], [40, 55, 70, 90], np.geomspace(0.01, 30_000, 200)])
def test_classes_are_few_and_tell_the_largest_from_the_smallest(values):
    values = np.array(values, float)
    scale = Scale.rising(values)
    assert 1 <= len(scale.limits) <= 6
    assert np.ptp(values) == 0 or not np.array_equal(*scale.colour(values[[0, -1]]))


def test_a_name_s_number_is_its_own_count_whatever_shares_its_circle():
    rows = [("Craft", 13, 0), ("Market", 205, 1e-5), (None, 50, 0), ("Chain", 9, 0.03), ("Chain", 8, 0.06)]
    rows += [("Chain", 7, 0.09)]
    posts = pl.DataFrame(
        [(name, lon) for name, number, lon in rows for _ in range(number)], ["place_name", "lon"], orient="row"
    )
    posts = posts.with_columns(lat=pl.col("lon") / 2, slot=pl.datetime(2017, 4, 10, 2))
    sheet = points.page("geocodes", posts, Wording(), None)
    key = [text.get_text() for text in sheet.figure.texts if "(" in text.get_text()]
    assert key == ["Market (205)", "Chain (24; 9 here)", "Craft (13)"]


def test_a_hole_stays_unfilled_and_an_island_is_filled(tmp_path):
    ring = shapely.box(1, -3, 4, 3).difference(shapely.box(2, -1, 3, 1))
    sheet = page()
    top, map_ = sheet.y, Map(sheet, INCH_A_DEGREE)
    map_.draw(map_.projection.paths([ring.union(shapely.box(5, -1, 6, 1))]), facecolors="black")
    sheet.save(tmp_path / "map.png")
    row = imread(tmp_path / "map.png")[int(300 * (top + 3.5)), :, 0]
    assert [row[int(300 * (x + 0.62))] for x in range(7)] == [1, 0, 1, 0, 1, 0, 1]
