import json
import zipfile

import geopandas
import numpy as np
import polars as pl
import pytest
import shapely

from pgent_lib.catalog.places import PLACES
from pgent_lib.core.boxes import holds
from pgent_lib.core.errors import PgentError
from pgent_lib.counts.areas import for_city, hexagons, named_areas, read_areas
from pgent_lib.counts.prior import Ground, busy_boxes, usual_points

BOX = (2.0, 41.3, 2.3, 41.5)
HALVES = [shapely.box(2.0, 41.3, 2.15, 41.5), shapely.box(2.15, 41.3, 2.3, 41.5)]


def areas_of(*named):
    names, shapes = zip(*named, strict=True)
    return named_areas("test", pl.DataFrame({"name": names}), np.array(shapes))


def names_at(areas, *points):
    lon, lat = np.array(points, float).T
    return [[*areas.names, None][index] for index in areas.locate(lat, lon)]


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".parquet", ".shp", ".zip"])
@pytest.mark.parametrize("crs", [4326, 23031])
def test_every_format_and_projection_gives_the_same_areas(tmp_path, suffix, crs):
    columns = {"CODI": [2, 1], "DISTRICTE": ["Gràcia", "Gràcia"], "NOM": ["Sarrià", "el Besòs"]}
    frame, file = geopandas.GeoDataFrame(columns, geometry=HALVES, crs=4326).to_crs(crs), tmp_path / f"barris{suffix}"
    if suffix == ".parquet":
        frame.to_parquet(file)
    else:
        frame.to_file(file.with_suffix(suffix.replace("zip", "shp")))
    if suffix == ".zip":
        parts = list(tmp_path.iterdir())
        with zipfile.ZipFile(file, "w") as archive:
            for part in parts:
                archive.write(part, f"folder/{part.name}")
    areas = read_areas(file)
    assert (areas.name, areas.names) == ("barris", ["Sarrià", "el Besòs"])
    assert areas.digest() == areas_of(("x", HALVES[1]), ("y", HALVES[0])).digest()


def test_holes_parts_overlaps_bad_rings_and_repeated_names_hold_each_point_once():
    areas = areas_of(
        ("ring", shapely.box(0, 0, 4, 4).difference(shapely.box(1, 1, 2, 2))),
        ("within", shapely.box(3, 3, 3.5, 3.5)),
        ("islands", shapely.box(5, 0, 6, 1)),
        ("islands", shapely.box(5.5, 0, 7, 1)),
        ("islands", shapely.MultiPolygon([shapely.box(5, 3, 6, 4), shapely.box(8, 3, 9, 4)])),
        ("bow tie", shapely.Polygon([(10, 0), (12, 2), (12, 0), (10, 2)])),
        (None, shapely.box(13, 0, 14, 1)),
        ("a line", shapely.LineString([(0, 0), (9, 9)])),
    )
    points = (0.5, 0.5), (1.5, 1.5), (3.2, 3.2), (5.7, 0.5), (8.5, 3.5), (10.2, 1), (11.8, 1), (11, 0.2), (13.5, 0.5)
    expected = "ring", None, "within", "islands", "islands", "bow tie", "bow tie", None, "area 7"
    assert names_at(areas, *points) == list(expected)
    assert len(areas) == 5


@pytest.mark.parametrize("seed", range(3))
def test_the_quick_way_finds_the_smallest_area_that_holds_each_point(seed):
    rng = np.random.default_rng(seed)
    blobs = shapely.buffer(shapely.points(rng.random((25, 2))), rng.random(25) ** 3 / 3 + 0.0005)
    areas = areas_of(*((f"{number:02}", blob) for number, blob in enumerate(blobs)))
    corners = shapely.get_coordinates(areas.shapes)
    near = corners[rng.integers(len(corners), size=20_000)] + rng.normal(0, 0.002, (20_000, 2))
    lon, lat = np.vstack([rng.random((20_000, 2)) * 2 - 0.5, near]).T
    sizes = np.array([np.where(shapely.intersects_xy(shape, lon, lat), shape.area, np.inf) for shape in areas.shapes])
    assert np.array_equal(areas.locate(lat, lon), np.where(np.isinf(sizes).all(axis=0), 25, sizes.argmin(axis=0)))


def test_areas_may_lie_across_the_antimeridian():
    areas = areas_of(("west", shapely.box(179.8, -17, 180, -16)), ("east", shapely.box(-180, -17, -179.8, -16)))
    assert names_at(for_city(areas, (179.9, -17, -179.9, -16)), (179.9, -16.5), (-179.9, -16.5)) == ["west", "east"]
    assert None not in names_at(hexagons("6", (179.9, -17, -179.9, -16.8)), (179.95, -16.9), (-179.95, -16.9))


def test_hexagons_cover_the_box_and_are_named_by_their_index():
    import h3

    lon, lat = (np.random.default_rng(0).random((300, 2)) * (0.3, 0.2) + BOX[:2]).T
    found = names_at(hexagons("7", BOX), *zip(lon, lat, strict=True))
    assert found == [h3.latlng_to_cell(*point, 7) for point in zip(lat, lon, strict=True)]


def test_other_outlines_in_the_same_boxes_are_other_areas():
    corners = [(0, 0), (1, 0), (1, 1), (0, 1)] * 2
    rising, falling = ([(str(at), shapely.Polygon(corners[at : at + 3])) for at in ats] for ats in ((0, 2), (1, 3)))
    assert areas_of(*rising).digest() != areas_of(*falling).digest()


def test_rows_without_a_polygon_are_counted(tmp_path):
    shapes = [*HALVES, None, shapely.Point(2, 41)]
    geopandas.GeoDataFrame({"name": list("abcd")}, geometry=shapes, crs=4326).to_file(tmp_path / "wards.geojson")
    areas = read_areas(tmp_path / "wards.geojson")
    assert (areas.names, areas.shapeless) == (["a", "b"], 2)


def test_the_busy_part_of_a_box_holds_the_geotags_and_little_else():
    lon, lat = np.random.default_rng(0).normal([2.15, 41.4], 0.02, (500, 2)).T
    geotags = pl.DataFrame({"author": range(500), "slot_number": 0, "lat": lat, "lon": lon})
    ground = Ground(PLACES.schema().to_frame(), (1.4, 40.8, 2.9, 42))
    _, box, _ = busy_boxes(usual_points(geotags, ground), ground.box)
    west, south, east, north = box
    assert holds(box, lat, lon).mean() > 0.99
    assert max(east - west, north - south) < 0.3


def test_an_areas_number_is_the_sum_of_its_rows_unless_they_repeat_it():
    rows = {"name": list("aabb"), "people": ["1 200", "300", "50", "50"], "mayor": list("wxyz")}
    areas = named_areas("test", pl.DataFrame(rows), np.array(HALVES * 2))
    assert {name: values.tolist() for name, values in areas.numbers.items()} == {"people": [1500, 50]}


def test_counties_of_one_name_in_different_states_stay_apart():
    rows = {
        "NAME": ["Jefferson", "Jefferson", "Union", "Union", "Sabine", "Sabine", "Harris"],
        "GEOID": list("1234567"),
        "STATEFP": ["48", "22", "48", "22", "48", "22", "48"],
        "STATE": ["Texas", "Louisiana"] * 3 + ["Texas"],
    }
    shapes = np.array([shapely.box(west, 30, west + 0.5, 30.5) for west in (-99, -91, -98, -92, -94.5, -94, -96)])

    def names(*columns):
        return named_areas("test", pl.DataFrame(rows).select("NAME", *columns), shapes).names

    both = [f"{name}, {state}" for name in ("Jefferson", "Sabine", "Union") for state in ("Louisiana", "Texas")]
    assert names("GEOID", "STATEFP", "STATE") == ["Harris", *both]
    assert names("GEOID", "STATEFP")[1:3] == ["Jefferson, STATEFP 22", "Jefferson, STATEFP 48"]
    assert names()[1:3] == ["Jefferson, area 1", "Jefferson, area 2"]
    assert named_areas("test", pl.DataFrame(rows), shapes, "STATE").names == ["Louisiana", "Texas"]


def test_islands_in_rows_of_their_own_stay_with_their_mainland():
    shapes = [shapely.box(*box) for box in ((0, 0, 4, 4), (5, 0, 5.2, 0.2), (10, 0, 14, 4), (15, 0, 16, 1))]
    assert named_areas("test", pl.DataFrame({"name": list("aabb"), "id": range(4)}), np.array(shapes)).names == [
        "a",
        "b",
    ]


def test_bad_areas_name_the_cause_and_the_choices(tmp_path):
    frame = geopandas.GeoDataFrame({"ward": ["Ann", "Bea"], "mayor": ["Cy Young", "Dee"]}, geometry=HALVES, crs=4326)
    for layer in ("wards", "zones"):
        frame.to_file(tmp_path / "two.gpkg", layer=layer)
    point = {"type": "Feature", "properties": {}, "geometry": {"type": "Point", "coordinates": [2, 41]}}
    (tmp_path / "point.geojson").write_text(json.dumps(point))
    for attempt, cause in (
        (lambda: read_areas(tmp_path / "two.gpkg"), "--layer: wards, zones"),
        (lambda: read_areas(tmp_path / "two.gpkg", layer="wards"), r"--name-column: ward \(2 values.*mayor"),
        (lambda: read_areas(tmp_path / "two.gpkg", layer="wards", name_column="x"), "no names in a column 'x'"),
        (lambda: read_areas(tmp_path / "point.geojson"), "must be polygons"),
        (lambda: for_city(areas_of(("far", shapely.box(41.3, 2, 41.5, 2.3))), BOX), "miss the city"),
        (lambda: hexagons("12", BOX), "the limit is 20,000"),
        (lambda: hexagons("x", BOX), "from 0 to 15"),
    ):
        with pytest.raises(PgentError, match=cause):
            attempt()
    assert read_areas(tmp_path / "two.gpkg", layer="zones", name_column="ward").names == ["Ann", "Bea"]
