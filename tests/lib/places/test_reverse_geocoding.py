import numpy as np
import polars as pl
import pytest
import shapely

from pgent_lib.core.geometry import Plane
from pgent_lib.places.gazetteer import SCHEMA
from pgent_lib.places.reverse_geocoding import ReverseGeocoder, name_crowds

BOX = (36.2, -1.9, 37.4, -0.7)
PLANE = Plane(-1.29, 36.82)


def place(name, kind, x, y, half_side=None, major=False):
    """In metres from the middle of Nairobi."""
    lat, lon = PLANE.to_degrees(x, y)
    shape = None
    if half_side:
        (south, north), (west, east) = PLANE.to_degrees(*np.add([[x], [y]], [-half_side, half_side]))
        shape = shapely.box(west, south, east, north).wkb
    return {"name": name, "kind": kind, "lat": float(lat), "lon": float(lon), "shape": shape, "major": major}


PLACES = pl.DataFrame(
    [
        place("Old Quarter", "neighbourhood", 0, 0, half_side=2000),
        place("Corner Cafe", "venue", 0, 0),
        place("Long Street", "street", 40, 0),
        place("Big Park", "park", 1000, 0, half_side=400),
        place("Kiosk", "shop", 1300, 300),
        place("Cathedral", "worship", 0, 1000, major=True),
        place("Candle Shop", "shop", 60, 1000),
        place("Hill Quarter", "neighbourhood", 3000, 0),
    ],
    SCHEMA,
)
SPOTS = {
    (10, 0): "Corner Cafe",
    (90, 0): "Long Street",
    (1305, 300): "Big Park",
    (55, 1000): "Cathedral",
    (1950, 0): "Old Quarter",
    (2100, 0): "Hill Quarter",
    (0, -2100): "Nairobi",
}


def points(spots):
    return pl.DataFrame(dict(zip(("lat", "lon"), PLANE.to_degrees(*np.transpose(spots)), strict=True)))


def name_points(spots, places, box):
    return ReverseGeocoder(places, box).names(spots["lat"].to_numpy(), spots["lon"].to_numpy())


@pytest.mark.parametrize("places", [PLACES, PLACES.reverse()])
def test_a_spot_is_called_after_what_a_person_would_notice(places):
    assert name_points(points(list(SPOTS)), places, BOX).to_list() == list(SPOTS.values())


def test_a_crowd_is_not_called_after_a_cafe():
    assert name_crowds(points([(10, 0), (55, 1000)]), PLACES, BOX).to_list() == ["Long Street", "Cathedral"]


def test_a_name_does_not_depend_on_the_other_points():
    namer, (lat, lon) = (
        ReverseGeocoder(PLACES, BOX),
        PLANE.to_degrees(*np.random.default_rng(0).normal(0, 900, (2, 60))),
    )
    assert namer.names(lat, lon).to_list() == [namer.names(lat[[n]], lon[[n]]).item() for n in range(60)]


def test_the_nearest_venue_within_reach_is_the_one_that_comparing_all_finds():
    venues, spots = np.random.default_rng(1).uniform(-700, 700, (2, 300, 2))
    places = pl.DataFrame([place(str(number), "venue", x, y) for number, (x, y) in enumerate(venues)], SCHEMA)
    metres = np.linalg.norm(spots[:, None] - venues, axis=2)
    expected = np.where(metres.min(axis=1) < 60, metres.argmin(axis=1).astype(str), "Nairobi")
    assert name_points(points(spots), places, BOX).to_list() == expected.tolist()


def test_without_a_gazetteer_a_town_names_the_spot_and_nothing_names_nowhere():
    spots = pl.DataFrame({"lat": [-1.285, None, -1.3], "lon": [36.817, None, 60]})
    assert name_points(spots, PLACES.clear(), BOX).to_list() == ["Nairobi", None, None]
    assert name_points(spots.clear(), PLACES, BOX).to_list() == []
