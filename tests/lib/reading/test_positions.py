"""A position that is there is read, and one that is not exact is not taken for exact."""

import io
import json

import geopandas
import polars as pl
import pytest
import shapely

from pgent_lib.core.errors import PgentError

LAT, LON = 41.4036, 2.1744
POINT = shapely.Point(LON, LAT)
IN_METRES = geopandas.GeoSeries([POINT], crs=4326).to_crs(25831)[0]
ISO = "2020-04-13T14:14:01Z"
BOX = [2.14, 41.39, 2.17, 41.42]
RING = [[[2.14, 41.39], [2.14, 41.42], [2.17, 41.42], [2.17, 41.39]]]
TAG = ["tag_kind", "tag_name", "tag_west", "tag_south", "tag_east", "tag_north"]
BARCELONA = {"bbox": (2.0, 41.2, 2.4, 41.6), "timezone": "Europe/Madrid"}


def table(columns, *rows):
    cells = [row if isinstance(row, tuple) else (row,) for row in rows]
    frame = pl.DataFrame(cells, columns.split(","), orient="row")
    return frame.with_columns(id=pl.int_range(pl.len()), user_id=7, time=pl.lit(ISO), text=pl.lit("a")).write_csv()


def points(posts):
    return [row[0] and pytest.approx(row) for row in posts.select("lat", "lon").rows()]


def test_points_in_one_cell(read):
    cells = [
        POINT.wkt,
        f"SRID=4326;POINT Z ({LON} {LAT} 12)",
        f"SRID=25831;{IN_METRES.wkt}",
        f"MULTIPOINT (({LON} {LAT}))",
        POINT.wkb_hex,
        shapely.to_wkb(shapely.set_srid(IN_METRES, 25831), hex=True, include_srid=True, byte_order=0),
        shapely.to_geojson(POINT),
        f"{{'lng': {LON}, 'lat': {LAT}}}",
        f"{LON};{LAT}".replace(".", ","),
    ]
    no_points = ["POINT EMPTY", POINT.buffer(1).wkt, POINT.buffer(1).wkb_hex, f"{LAT},{LON},5km", "NA"]
    batch = read(table("geom", *cells, *no_points))
    assert points(batch.posts) == [(LAT, LON)] * len(cells) + [None] * len(no_points)


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("tweet_coord", f"[{LAT}, {LON}]"),
        ("geo_coordinates", f"loc: {LAT},{LON}"),
        ("place", f"{{'type': 'Point', 'coordinates': [{LAT}, {LON}]}}"),
    ],
)
def test_columns_that_have_the_latitude_first(read, column, cell):
    assert points(read(table(column, cell)).posts) == [(LAT, LON)]


def test_the_order_in_a_coordinates_column_is_shown_or_stated_or_checked(load):
    assert points(load(table("coordinates", "-37.8, 144.9", "41.4, 2.2")).posts) == [(-37.8, 144.9), (41.4, 2.2)]
    content = table("coordinates", "52.3731, 4.8922")
    with pytest.raises(PgentError, match=r"swapped.*reading\.point_order"):
        load(content)
    assert points(load(content, point_order="lat_lon").posts) == [(52.3731, 4.8922)]


@pytest.mark.parametrize("city", [BARCELONA, {"name": "Barcelona, Spain"}, {"timezone": "Europe/Madrid"}])
def test_five_swapped_rows_are_caught_once_the_city_is_known(load, city):
    with pytest.raises(PgentError, match="swapped"):
        load(table("lat,lon", *[(LON, LAT)] * 5), city=city)
    assert len(load(table("lat,lon", *[(LAT, LON)] * 5), city=city).posts) == 5


@pytest.mark.parametrize("encoding", ["WKB", "geoarrow"])
def test_geoparquet_in_its_own_projection(read, encoding):
    file = io.BytesIO()
    columns = {"id": [1, 2, 3], "user_id": 7, "time": ISO, "text": "a", "shape": [IN_METRES, None, shapely.Point()]}
    frame = geopandas.GeoDataFrame(columns, geometry="shape", crs=25831)
    frame.to_parquet(file, geometry_encoding=encoding, write_covering_bbox=True)
    posts = read(file.getvalue(), columns=["lat", "lon", "tag_kind"]).posts
    assert points(posts) == [(LAT, LON), None, None]
    assert posts["tag_kind"].count() == 0


@pytest.mark.parametrize("encoding", ["WKB", "geoarrow"])
def test_geoparquet_with_heights(read, encoding):
    file, columns = io.BytesIO(), {"id": [1], "user_id": 7, "time": ISO, "text": "a"}
    frame = geopandas.GeoDataFrame(columns, geometry=[shapely.Point(LON, LAT, 12)], crs=4326)
    frame.to_parquet(file, geometry_encoding=encoding)
    assert points(read(file.getvalue()).posts) == [(LAT, LON)]


def test_a_search_circle_is_no_geotag(read):
    assert points(read(table("near,geo", ("Barcelona", f"{LAT},{LON},5"))).posts) == [None]


def test_a_places_centre_becomes_its_tag(load):
    rows = [
        (LAT, LON, "True", 10, "Barcelona"),
        (41.39, 2.14, "False", 9000, "Barcelona"),
        (LAT, LON, "False", 0, "Zoo"),
    ]
    posts = load(table("latitude,longitude,GPS,spatialerror,place", *rows)).posts
    assert points(posts) == [(LAT, LON), None, None]
    assert posts.select("tag_kind", "venue_lat").rows() == [(None, None), ("town", None), ("venue", LAT)]
    filled_in = table("lat,lon,place_bbox", (41.405, 2.155, str(BOX)), (41.4, 2.15, str(BOX)))
    assert points(load(filled_in).posts) == [None, (41.4, 2.15)]


def test_snscrape_repeats_a_corner_of_the_places_box(load):
    def post(number, place, kind, lat):
        fields = {"coordinates": {"longitude": LON, "latitude": lat}, "place": {"fullName": place, "type": kind}}
        return json.dumps({"id": number, "date": ISO, "content": "a", "user": {"id": 7, "username": "a"}} | fields)

    barcelona = [("Barcelona", "city", lat) for lat in (41.3, 41.3, 41.35, 41.4, 41.4, 41.4)]
    records = [*barcelona, ("Badalona", "city", 41.45), ("Zoo", "poi", LAT)]
    posts = load("\n".join(post(number, *record) for number, record in enumerate(records))).posts
    assert posts["lat"].to_list() == [None, None, 41.35, 41.4, 41.4, 41.4, None, None]
    assert posts["venue_lat"].to_list() == [None] * 7 + [LAT]


@pytest.mark.parametrize(
    ("columns", "cells", "settings"),
    [
        ("Y_coord,X_coord", (LAT, LON), {"lat_column": "Y_coord", "lon_column": "X_coord"}),
        ("norte,este", (LAT, LON), {"lat_column": "norte", "lon_column": "este"}),
        ("location", f"{LAT},{LON}", {"point_column": "location", "point_order": "lat_lon"}),
        ("where", POINT.wkt, {"point_column": "where"}),
    ],
)
def test_coordinates_that_were_not_used_are_named_with_their_setting(load, columns, cells, settings):
    unused = load(table(columns, cells))
    [note] = unused.notes
    assert points(unused.posts) == [None]
    assert all(f"`{name}`" in note for name in columns.split(",")) and f"reading.{next(iter(settings))}" in note
    used = load(table(columns, cells), **settings)
    assert (points(used.posts), used.notes) == ([(LAT, LON)], [])


def test_a_field_that_someone_added_to_tweets_is_named_and_can_be_used(load, tweet):
    content = json.dumps(tweet(coordinates=None, geo=None, added={"latitude": LAT, "longitude": LON}))
    assert "`added.latitude`" in load(content).notes[0]
    used = load(content, lat_column="added.latitude", lon_column="added.longitude")
    assert (points(used.posts), used.notes) == ([(LAT, LON)], [])


def test_scores_and_profiles_are_not_taken_for_coordinates(load):
    columns = "sentiment,subjectivity,user_location,is_long,place_lat"
    assert load(table(columns, (0.12345, 0.54321, f"{LAT},{LON}", True, LAT))).notes == []


V1_PLACE = {"place_type": "neighborhood", "full_name": "Gràcia, Barcelona", "bounding_box": {"coordinates": RING}}
V2_PLACE = {"id": "p", "place_type": "neighborhood", "full_name": "Gràcia, Barcelona", "geo": {"bbox": BOX}}
APP = '<a href="https://example.org" rel="nofollow">An app</a>'
V1 = {"id_str": "1", "created_at": ISO, "text": "a", "place": V1_PLACE, "source": APP}
V1_USER = {"id_str": "7", "location": "BCN"}
V2 = {"id": "1", "author_id": "7", "created_at": ISO, "text": "a", "geo": {"place_id": "p"}, "source": "An app"}
V2_USER = {"id": "7", "username": "a", "location": "BCN"}
WEB = {
    "rest_id": "1",
    "source": APP,
    "core": {"user_results": {"result": {"location": {"location": "BCN"}}}},
    "legacy": {"id_str": "1", "user_id_str": "7", "created_at": ISO, "full_text": "a", "place": V1_PLACE},
}
RTWEET = "neighborhood", "Gràcia, Barcelona", "2.14 2.17 2.17 2.14 41.39 41.39 41.42 41.42", "BCN", "An app"
TAGGED = {
    "v1.1": json.dumps(V1 | {"user": V1_USER}),
    "v2 page": json.dumps({"data": [V2], "includes": {"users": [V2_USER], "places": [V2_PLACE]}}),
    "v2 flattened": json.dumps(V2 | {"author": V2_USER, "geo": V2_PLACE}),
    "zeeschuimer": json.dumps({"item_id": "1", "data": WEB}),
    "x's site": json.dumps({"data": {"search_by_raw_query": {"entries": [{"tweet_results": {"result": WEB}}]}}}),
    "rtweet": table("place_type,place_full_name,bbox_coords,location,source", RTWEET),
    "pandas": table("place,user_location,source", (str(V1_PLACE), "BCN", APP)),
    "our own": table(",".join([*TAG, "profile_location", "app"]), ("district", RTWEET[1], *BOX, "BCN", "An app")),
}


@pytest.mark.parametrize("name", TAGGED)
def test_every_format_gives_the_same_tag_profile_and_app(read, name):
    [post] = read(TAGGED[name], columns=[*TAG, "profile_location", "app", "lat", "venue_lat"]).posts.rows()
    assert post == pytest.approx(("district", "Gràcia, Barcelona", *BOX, "BCN", "An app", None, None))


def test_a_venue_tag_is_a_position_unless_it_is_wide(read, tweet):
    boxes = [[[[LON, LAT]] * 4], RING, [[[0, 0]] * 4], "broken"]
    places = [{"place_type": "poi", "full_name": "Zoo", "bounding_box": {"coordinates": box}} for box in boxes]
    posts = read(json.dumps([tweet(place=place) for place in places]), columns=["tag_kind", "venue_lat"]).posts
    assert posts.rows() == [("venue", LAT), ("district", None), ("venue", None), ("venue", None)]


def test_loaded_posts_read_back_as_they_are(load, tweet, tmp_path):
    venue = {"place_type": "poi", "full_name": "Zoo", "bounding_box": {"coordinates": [[[LON, LAT]] * 4]}}
    posts = load(TAGGED["v1.1"], json.dumps(tweet(place=venue, retweeted_status=tweet(1)))).posts
    posts.write_parquet(copy := tmp_path / "copy.parquet")
    assert load(copy).posts.equals(posts)


def test_academictwitter_keeps_a_pages_places_in_the_file_beside_it(load, save, tmp_path):
    save(json.dumps([V2]), "in/data_1.json")
    save(json.dumps({"users": [V2_USER], "places": [V2_PLACE], "tweets": [V2 | {"id": "2"}]}), "in/users_1.json")
    assert load(tmp_path / "in").posts.select("tag_kind", "profile_location").rows() == [("district", "BCN")]


@pytest.mark.parametrize(("lat", "lon", "city"), [(41.39, 2.17, {"timezone": "Europe/Madrid"}), (40.42, -3.7, {})])
def test_many_swapped_rows_are_caught_before_the_city_is_known(load, lat, lon, city):
    with pytest.raises(PgentError, match="look swapped"):
        load(table("lat,lon", *[(lon, lat)] * 60), city=city)
    assert load(table("lat,lon", *[(lat, lon)] * 60), city=city).posts["lat"].count() == 60
