import json

import numpy as np
import pytest

from pgent_lib.reading import datums
from pgent_lib.reading.sensor_readings import read_readings
from pgent_lib.settings import ReadingSettings

ISO = "2020-04-13T14:14:01Z"
# The worked example that converters share: what 39.915, 116.404 becomes in each of them.
BEIJING, GCJ02_OF_WGS84, BD09_OF_GCJ02 = (39.915, 116.404), (39.91640428, 116.41024450), (39.92133699, 116.41036949)
SEOUL = 37.57, 126.98


def table(*points):
    return "id,user,time,text,lat,lon\n" + "".join(f"{n},a,{ISO},x,{y},{x}\n" for n, (y, x) in enumerate(points))


def test_points_in_china_are_converted_and_others_stay(load):
    def points(point, datum):
        loaded = load(table(point, SEOUL), datum=datum)
        assert not loaded.notes
        return loaded.posts.select("lat", "lon").to_numpy()

    assert points(GCJ02_OF_WGS84, "gcj02") == pytest.approx(np.array([BEIJING, SEOUL]), abs=1e-7)
    assert points(BD09_OF_GCJ02, "bd09") == pytest.approx(points(BEIJING, "gcj02"), abs=2e-6)
    assert points(BEIJING, "wgs84").tolist() == [list(BEIJING), list(SEOUL)]


def test_the_offset_is_inverted_all_over_china():
    true = np.random.default_rng(0).uniform((18, 73), (54, 136), (1000, 2)).T
    assert datums._from_gcj02(true + datums._gcj02_offset(*true)) == pytest.approx(true, abs=1e-7)


def test_points_in_mainland_china_of_an_unknown_datum_get_a_note(load):
    loaded = load(table(BEIJING))
    assert loaded.posts["lat"].to_list() == [BEIJING[0]]
    assert "reading.datum" in loaded.notes[0]
    assert not load(table(SEOUL, (22.28, 114.16), (25.03, 121.56))).notes


@pytest.mark.parametrize(
    "record",
    [
        {"_id": "1", "mblogid": "Ab", "content": "x", "user": {"_id": "7"}},
        {"id": 1, "idstr": "1", "text": "x", "user": {"id": 7, "screen_name": "a"}},
    ],
)
def test_weibos_points_are_converted_unless_the_user_says_otherwise(load, record):
    content = json.dumps(record | {"created_at": ISO, "geo": {"type": "Point", "coordinates": GCJ02_OF_WGS84}})
    assert load(content).posts.select("lat", "lon").row(0) == pytest.approx(BEIJING, abs=1e-7)
    assert load(content, datum="wgs84").posts.select("lat", "lon").row(0) == GCJ02_OF_WGS84


def test_venues_and_sensor_readings_are_converted_too(load, save):
    venue = load(table(GCJ02_OF_WGS84).replace("lat,lon", "venue_lat,venue_lon"), datum="gcj02").posts
    assert venue.select("venue_lat", "venue_lon").row(0) == pytest.approx(BEIJING, abs=1e-7)
    [batch] = read_readings(save(table(GCJ02_OF_WGS84).replace("id,", "value,")), ReadingSettings(datum="gcj02"))
    assert batch.readings.select("lat", "lon").row(0) == pytest.approx(BEIJING, abs=1e-7)
    assert "converted from gcj02" in batch.notes.pop()
