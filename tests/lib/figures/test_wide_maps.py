"""Maps from one state to the whole world: their frames, projections, coasts, circles and words."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
import shapely
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from pyproj import Geod

from pgent_lib.core.boxes import holds, wrapped
from pgent_lib.counts.areas import Areas
from pgent_lib.figures import Wording, counts, geography
from pgent_lib.figures.maps import LAND, SEA, Map, Projection
from pgent_lib.figures.page import MARGIN, WIDTH, Page

MONDAY = dt.datetime(2017, 4, 10, 2)
HOUSTON, DALLAS, SEATTLE, LONDON = (-95.36, 29.76), (-96.8, 32.78), (-122.33, 47.61), (-0.13, 51.51)
SUVA, APIA, DELHI, SYDNEY = (178.44, -18.14), (-171.77, -13.83), (77.23, 28.65), (151.21, -33.87)


def has(box, lon, lat):
    return holds(box, lat, wrapped(lon, (box[0] + box[2]) / 2))


def rows_of(areas, authors, of="mentioned", **columns):
    """One day's counts. 30 more authors are in no area, and 20 of them name only a larger place."""
    rows = pl.DataFrame({"area": [*areas.names, None], "authors": np.append(authors, 30.0)})
    stated = {"start": MONDAY, "until": MONDAY + dt.timedelta(1), "period": "day", "of": of, "partial": False}
    stated |= dict.fromkeys(["label", "topic", "label_column", "per", "change", "change_score"]) | {"coarser": 20.0}
    return rows.with_columns(located="authors", **{name: pl.lit(value) for name, value in stated.items()}, **columns)


def words(page):
    return " ".join(text.get_text() for text in page.figure.texts)


def labels(page):
    return {" ".join(text.get_text().split()) for text in page.figure.axes[0].texts}


@pytest.mark.parametrize(
    ("weights", "held", "widest"),
    [
        ({HOUSTON: 100}, [HOUSTON], 6),
        ({HOUSTON: 70, DALLAS: 24, SEATTLE: 3, LONDON: 3}, [HOUSTON, DALLAS], 6),
        ({HOUSTON: 60, SEATTLE: 38, LONDON: 2}, [HOUSTON, SEATTLE], 35),
        ({SUVA: 60, APIA: 37, LONDON: 3}, [SUVA, APIA], 15),
        ({SEATTLE: 25, LONDON: 25, DELHI: 25, SYDNEY: 25}, [SEATTLE, LONDON, DELHI, SYDNEY], 360),
    ],
)
def test_a_frame_holds_the_bulk_and_leaves_out_strays(weights, held, widest):
    box = geography.frame(shapely.points(list(weights)), np.array([*weights.values()], float))
    assert [point for point in weights if has(box, *point)] == held
    assert geography.is_wide(box) and box[2] - box[0] <= widest


def test_a_frame_turns_with_its_data_across_the_antimeridian():
    rng = np.random.default_rng(0)
    for turn in rng.uniform(150, 210, 20):
        lon, lat, weights = rng.normal(0, 8, 50), rng.normal(rng.uniform(-60, 60), 4, 50), rng.pareto(2, 50)
        here, there = (geography.frame(shapely.points(wrapped(lon + by), lat), weights) for by in (0, turn))
        assert (np.subtract(there, here) + 1) % 360 == pytest.approx([turn + 1, 1, turn + 1, 1])


@pytest.mark.parametrize(("name", "degrees"), [("Fiji", 8), ("New Zealand", 18), ("United States", 70), ("France", 20)])
def test_a_country_is_framed_whole_but_for_its_far_territories(name, degrees):
    places, shapes = geography.countries()
    own = shapes[(places["name"] == name).to_numpy()]
    box = geography.frame(own, np.ones(1))
    assert box[2] - box[0] < degrees
    assert geography.clipped(own, box)[0].area > 0.7 * own[0].area


def test_clipping_to_the_whole_earth_keeps_all_the_land_wherever_the_seam_is():
    shapes = geography.countries().shapes
    for lon in (-100, 30, 180):
        turned = geography.clipped(shapes, (lon - 180, -90, lon + 180, 90))
        assert shapely.area(turned) == pytest.approx(shapely.area(shapes))
        assert shapely.total_bounds(turned)[::2] == pytest.approx([lon - 180, lon + 180])


@pytest.mark.parametrize("box", [(-107, 25, -93, 37), (170, 50, 230, 72), geography.WORLD])
def test_wide_maps_keep_areas_true(box):
    projection, (west, south, east, north) = Projection.around(box, WIDTH, 5), box
    for lon, lat in ((west, south), ((west + east) / 2, (south + north) / 2), (east - 2, north - 2)):
        square = shapely.box(wrapped(lon), lat, wrapped(lon) + 2, lat + 2)
        drawn = shapely.transform(square.segmentize(0.1), projection.to_inches, interleaved=False)
        true, _ = Geod(ellps="WGS84").geometry_area_perimeter(square.segmentize(0.1))
        assert drawn.area * projection.metres_per_inch**2 == pytest.approx(true, rel=0.01)


def test_land_and_sea_lie_on_both_sides_of_the_antimeridian(tmp_path):
    page = Page(Wording(), "Bering Sea", "", box := (165, 55, 205, 70))
    top, map_ = page.y, Map(page, projection := Projection.around(box, WIDTH, 3))
    map_.land()
    page.save(tmp_path / "map.png")
    pixels = imread(tmp_path / "map.png")
    for lon, lat, colour in ((172, 67, LAND), (180, 67.5, LAND), (-158, 65, LAND), (175, 58, SEA), (-175, 58, SEA)):
        x, y = projection.to_inches(lon, lat)
        seen = pixels[int(300 * (top + projection.height - y)), int(300 * (x + MARGIN)), :3]
        assert seen == pytest.approx(to_rgb(colour), abs=0.01)


def test_thousands_of_noisy_areas_do_not_blow_up_a_released_frame():
    lon, lat = np.mgrid[-124:-70:0.7, 25:49:0.7].reshape(2, -1)
    areas = Areas("grid", [f"Cell {n}" for n in range(len(lon))], shapely.box(lon, lat, lon + 0.7, lat + 0.7))
    crowd = 40 * shapely.contains_xy(areas.shapes, *HOUSTON)
    measured = crowd + np.random.default_rng(0).laplace(0, 2**-0.5, len(areas))
    terms = {"standard_error": 1.0, "cap_factor": 1.0, "epsilon": 2.0, "release": 1, "region": pl.lit("Texas")}
    rows = rows_of(areas, measured.clip(0), measured=pl.Series(np.append(measured, 30)), **terms)
    page = next(counts.pages(rows, areas, Wording()))
    assert {"Houston", "Texas", "100 km"} <= labels(page) and not {"Chicago", "Denver"} & labels(page)
    for said in ("Texas. Mon 10 Apr 2017", "Within the noise", "Natural Earth and GeoNames", "equal-area"):
        assert said in words(page)


def test_units_without_outlines_are_circles_whose_area_is_their_figure():
    towns = Areas("world:town", ["Apia", "London", "Suva, Fiji"], shapely.points([APIA, LONDON, SUVA]), {})
    page = next(counts.pages(rows_of(towns, [25, 1, 100]), towns, Wording()))
    (circles,) = [own for own in page.figure.axes[0].collections if len(own.get_sizes()) == 2]
    (suva, apia), (large, small) = circles.get_offsets(), circles.get_sizes()
    assert large / small == pytest.approx(4) and 0 < suva[0] < apia[0] < WIDTH
    assert {"Suva", "Apia"} <= labels(page)
    assert "Areas beyond the frame have 1% of all the areas' authors" in words(page)
    assert "Naming only a larger place, and not on the map: 20 of 156 authors" in words(page)


@pytest.mark.parametrize(
    ("of", "title", "legend"),
    [
        ("written", "by where they were", "Estimated authors who were there"),
        ("mentioned", "by the places that they wrote about", "Authors who wrote about the place"),
        ("profile", "by where their profile says that they live", "Authors who say in their profile that they live"),
    ],
)
def test_a_figure_says_which_place_it_counts_whatever_its_title(of, title, legend):
    areas = Areas("wards", ["Ward"], np.array([shapely.Point(HOUSTON).buffer(0.05)]))
    text = words(next(counts.pages(rows_of(areas, [9], of), areas, Wording("My own title"))))
    assert title in text and legend in text
    assert ("nplaced" in text) == (of == "written")
    assert "Natural Earth" not in text, "its coast is too coarse for a city"
