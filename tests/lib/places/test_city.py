import duckdb
import numpy as np
import polars as pl
import pytest

from pgent_lib.core.boxes import covers, holds
from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import Plane, distance_to_box_m
from pgent_lib.core.session import in_box
from pgent_lib.geoparsing.elsewhere import is_elsewhere
from pgent_lib.places.city import cities_among, complete_city, name_of, town_of_tags, towns_meant
from pgent_lib.places.towns import town_choices
from pgent_lib.settings import CitySettings

BARCELONA, MIAMI, HOUSTON, MOMBASA, NAIROBI = (
    (41.39, 2.17),
    (25.77, -80.2),
    (29.76, -95.37),
    (-4.05, 39.67),
    (-1.3, 36.8),
)
SYDNEY = (-33.87, 151.21)
BARCELONA_BOX = (1.4, 40.8, 2.9, 42.0)
NOBODY = pl.DataFrame(schema={"user_id": str, "lat": float, "lon": float})


def crowd(middle, authors=40, seed=0):
    lat, lon = np.random.default_rng(seed).normal(middle, 0.05, (authors, 2)).T
    return pl.DataFrame({"user_id": [f"{middle}{n}" for n in range(authors)], "lat": lat, "lon": lon})


def test_the_city_is_where_most_authors_are_not_where_a_bot_is():
    bot = crowd((35.7, 139.7), 100).with_columns(user_id=pl.lit("bot"))
    city = complete_city(CitySettings(), pl.concat([crowd(BARCELONA, 4), bot]))
    assert (city.timezone, city.bbox, name_of(city.bbox)) == ("Europe/Madrid", BARCELONA_BOX, "Barcelona, Spain")
    assert complete_city(CitySettings(timezone="utc"), crowd(BARCELONA)).timezone == "UTC"


def test_few_posts_and_many_give_the_same_box():
    assert {complete_city(CitySettings(), crowd(BARCELONA, size, size)).bbox for size in (1, 7, 900)} == {BARCELONA_BOX}


def test_a_bigger_town_across_a_border_is_another_city():
    assert complete_city(CitySettings(), crowd((22.3, 114.17))).timezone == "Asia/Hong_Kong"


def test_a_citys_gazetteer_tells_the_city_and_a_countrys_does_not():
    def city_of(*middles):
        return complete_city(CitySettings(), NOBODY, pl.concat(map(crowd, middles)).drop("user_id"))

    assert name_of(city_of(NAIROBI).bbox) == "Nairobi, Kenya"
    assert city_of(NAIROBI, MOMBASA).bbox is None


@pytest.mark.parametrize(
    ("name", "zone"),
    [
        ("nairobi", "Africa/Nairobi"),
        ("Sao Paulo", "America/Sao_Paulo"),
        ("東京", "Asia/Tokyo"),
        ("London", "Europe/London"),
        ("London, Canada", "America/Toronto"),
        ("Portland, ME", "America/New_York"),
        ("New York", "America/New_York"),
    ],
)
def test_a_name_gives_the_box_and_the_zone(name, zone):
    city = complete_city(CitySettings(name=name), NOBODY)
    assert city.timezone == zone
    assert complete_city(CitySettings(bbox=city.bbox), NOBODY).timezone == zone


def test_an_ambiguous_name_lists_choices_that_each_work_unless_posts_or_the_zone_decide():
    city = CitySettings(name="Springfield")
    assert complete_city(city, NOBODY).bbox is None
    offered = town_choices(towns_meant(city), most=4).split('"')[1::2]
    assert len({complete_city(CitySettings(name=name), NOBODY).bbox for name in offered} - {None}) == 4
    assert name_of(complete_city(city, crowd((39.8, -89.65))).bbox) == "Springfield, IL, United States"
    assert complete_city(CitySettings(name="Barcelona", timezone="Europe/Madrid"), NOBODY).bbox == BARCELONA_BOX


@pytest.mark.parametrize(
    ("name", "remedy"), [("Nairobbi", "Did you mean Nairobi"), ("Nairobi, Peru", "Nairobi, Kenya")]
)
def test_an_unknown_town_gets_a_suggestion(name, remedy):
    with pytest.raises(PgentError, match=remedy):
        towns_meant(CitySettings(name=name))


def test_the_name_of_a_place_tag_can_tell_the_town():
    town = town_of_tags(["Springfield", "The Little Shop", "Somewhere Heights, Nairobi"])
    assert complete_city(CitySettings(name=town), NOBODY).timezone == "Africa/Nairobi"
    assert town_of_tags(["Springfield", ""]) is None


def test_each_city_of_an_archive_is_found_with_its_posts():
    found = cities_among(pl.concat([crowd(HOUSTON, 30), crowd(MIAMI, 50)]))
    assert [(city.name, len(rows)) for city, rows in found] == [
        ("Miami, FL, United States", 50),
        ("Houston, TX, United States", 30),
    ]


def test_only_a_text_that_clearly_names_somewhere_else_is_elsewhere():
    box = complete_city(CitySettings(), crowd(MIAMI)).bbox
    away = ["Houston, TX", "houston", "NYC", "London, UK", "Brazil", "Texas", "Hollywood, CA", "北京"]
    here = ["Miami, FL", "Hialeah", "Hollywood, FL", "Florida", "USA", "Miami / London", "in my head", "", None]
    assert is_elsewhere(pl.Series([*away, *here]), box).to_list() == [True] * len(away) + [False] * len(here)


def test_a_city_on_the_antimeridian_keeps_both_sides():
    people = crowd((-16.8, 180)).with_columns(lon=(pl.col("lon") + 180) % 360 - 180)
    city = complete_city(CitySettings(), people)
    assert city.timezone == "Pacific/Fiji"
    assert city.bbox[0] > 0 > city.bbox[2]
    assert CitySettings(bbox=",".join(map(str, city.bbox))).bbox == city.bbox
    plane = Plane.around(city.bbox)
    x, y = plane.to_metres(people["lat"], people["lon"])
    assert np.ptp(x) < 40_000
    np.testing.assert_allclose(plane.to_degrees(x, y), [people["lat"], people["lon"]])


@pytest.mark.parametrize("box", [(178.5, -17, -179, -16), (-10, -17, 10, -16)])
def test_every_test_of_a_box_agrees_with_plain_arithmetic(box):
    west, south, east, north = box
    points = pl.DataFrame(np.random.default_rng(0).uniform([-18, -180], [-15, 180], (5000, 2)), ["lat", "lon"])
    plain = [south <= lat <= north and (lon - west) % 360 <= (east - west) % 360 for lat, lon in points.rows()]
    lat, lon = pl.col("lat"), pl.col("lon")
    assert any(plain)
    assert points.select(holds(box, lat, lon)).to_series().to_list() == plain
    assert points.select(distance_to_box_m(lat, lon, box) < 0.001).to_series().to_list() == plain
    in_sql = duckdb.connect().sql(f"SELECT {in_box('lat', 'lon')} FROM points", params={"box": list(box)})
    assert [inside for (inside,) in in_sql.fetchall()] == plain
    assert covers(box, (west + 0.1, south, east, north))
    assert not covers(box, (west, south, east + 0.1, north))


def test_a_box_that_has_lost_its_minus_signs_is_not_taken_to_cross():
    with pytest.raises(ValueError, match="west < east"):
        CitySettings(bbox="74.3,40.5,73.7,40.9")


def coast(town, authors, step=(-1, 0), seed=0):
    """Authors along 70 km from just outside a town, most of them at the near end."""
    degrees = 0.2 + 0.63 * np.random.default_rng(seed).random(authors) ** 2
    lat, lon = (town + degrees[:, None] * step).T
    return pl.DataFrame({"user_id": [f"c{n}" for n in range(authors)], "lat": lat, "lon": (lon + 180) % 360 - 180})


@pytest.mark.parametrize(
    ("town", "step"), [(SYDNEY, (-1, -0.4)), (MIAMI, (1, 0.1)), (NAIROBI, (0, 1)), ((-16.43, 179.37), (0, 1))]
)
def test_the_box_holds_an_archive_that_runs_on_along_a_coast(town, step):
    located = coast(town, 200, step)
    assert not holds(complete_city(CitySettings(), crowd(town)).bbox, located["lat"], located["lon"]).all()
    for city in (complete_city(CitySettings(), located), complete_city(CitySettings(), NOBODY, located["lat", "lon"])):
        assert holds(city.bbox, located["lat"], located["lon"]).all()
        assert city.bbox == tuple(round(edge, 1) for edge in city.bbox)
        assert CitySettings(bbox=city.bbox).bbox == city.bbox


def test_no_edge_moves_for_fewer_than_20_authors_or_for_another_city():
    def box_with(others):
        return complete_city(CitySettings(), pl.concat([crowd(BARCELONA, 300), others])).bbox

    def at_the_edge(authors):
        return pl.DataFrame({"user_id": [f"e{n % authors}" for n in range(500)], "lat": 42.05, "lon": 2.17})

    assert box_with(at_the_edge(19)) == box_with(crowd((41.62, 0.62), 200)) == BARCELONA_BOX
    assert box_with(at_the_edge(20)) == (1.4, 40.8, 2.9, 42.3)
    assert name_of((1.4, 40.8, 2.9, 42.3)) == "Barcelona, Spain"


def test_a_countrys_archive_makes_no_box_of_the_country():
    lat, lon = np.random.default_rng(0).uniform((-5, 33), (3, 41), (20_000, 2)).T
    everywhere = pl.DataFrame({"user_id": [f"k{n}" for n in range(len(lat))], "lat": lat, "lon": lon})
    assert complete_city(CitySettings(), pl.concat([crowd(NAIROBI, 900), everywhere])).bbox == (35.7, -2.4, 37.9, -0.2)


def test_the_box_ends_the_same_whichever_posts_came_first():
    located = coast(SYDNEY, 400, (-1, -0.4))
    whole = complete_city(CitySettings(), located).bbox
    for first in (located.head(8), located.top_k(30, by="lat"), located.bottom_k(30, by="lat")):
        earlier = complete_city(CitySettings(), first).bbox
        assert complete_city(CitySettings(), located, earlier=earlier).bbox == whole
