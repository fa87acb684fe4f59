"""A frame of any library gives what a file of the same rows gives."""

import datetime as dt
import json

import duckdb
import geopandas
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import pgent_lib
from pgent_lib import PgentError, synthetic

METRES = "EPSG:7855"


@pytest.fixture(scope="module")
def posts(city):
    return city.head(300)


@pytest.fixture(scope="module")
def from_file(posts, tmp_path_factory):
    posts.write_csv(file := tmp_path_factory.mktemp("frames") / "posts.csv")
    return pgent_lib.read_posts(file)


def as_points(posts):
    frame = posts.to_pandas()
    return geopandas.GeoDataFrame(
        frame, geometry=geopandas.points_from_xy(frame.pop("lon"), frame.pop("lat")), crs=4326
    )


def with_mixed_ids(posts):
    frame = posts.to_pandas()
    ids = [int(post_id) if row % 2 else post_id for row, post_id in enumerate(frame["post_id"])]
    return frame.assign(post_id=pd.Series(ids, dtype=object), extra=[[1], 2.5, "three"] * 100)


FRAMES = {
    "polars": lambda posts: posts,
    "lazy": lambda posts: posts.lazy(),
    "arrow": lambda posts: posts.to_arrow(),
    "duckdb": lambda posts: duckdb.connect().from_arrow(posts.to_arrow()),
    "pandas": lambda posts: posts.to_pandas(),
    "indexed": lambda posts: posts.to_pandas().set_index(["created_at", "post_id"]),
    "categories": lambda posts: posts.to_pandas().astype({"user_id": "category", "text": "category", "post_id": int}),
    "local times": lambda posts: posts.with_columns(
        pl.col("created_at").dt.convert_time_zone("Asia/Tokyo")
    ).to_pandas(),
    "other names": lambda posts: posts.rename({"post_id": "Tweet ID", "text": "full_text", "lon": "Longitude"}),
    "mixed": with_mixed_ids,
    "nested": lambda posts: posts.with_columns(extra=pl.struct(a=1)),
    "nested pandas": lambda posts: posts.with_columns(extra=pl.struct(a=1)).to_pandas(),
    "nan": lambda posts: posts.with_columns(pl.col("lat", "lon").fill_null(float("nan"))),
    "zeros": lambda posts: posts.with_columns(pl.col("lat", "lon").fill_null(0)),
    "projected": lambda posts: as_points(posts).rename_geometry("where").to_crs(METRES),
    "overlapping": lambda posts: [posts[:200].to_pandas(), posts[100:]],
}


@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_reads_as_a_file_does(posts, from_file, name):
    frames = FRAMES[name](posts)
    assert_frame_equal(
        pgent_lib.read_posts(*frames if isinstance(frames, list) else [frames]), from_file, abs_tol=1e-7, rel_tol=0
    )


def test_a_frame_of_nested_tweets_reads_as_their_file_does(tmp_path):
    tweet = {"created_at": "Wed Apr 12 03:00:00 +0000 2017", "user": {"id_str": "7"}, "text": "cut…", "entities": {}}
    extras = {"extended_tweet": {"full_text": "cut no more"}}, {"coordinates": {"coordinates": [144.96, -37.81]}}
    file = tmp_path / "tweets.jsonl"
    file.write_text("\n".join(json.dumps(tweet | extra | {"id_str": str(n)}) for n, extra in enumerate(extras, 1)))
    expected = pgent_lib.read_posts(file)
    assert expected["text", "lat"].rows() == [("cut no more", None), ("cut…", -37.81)]
    for frame in (pd.read_json(file, lines=True), pl.read_ndjson(file), duckdb.connect().read_json(str(file))):
        assert_frame_equal(pgent_lib.read_posts(frame), expected)


def test_posts_that_were_read_keep_their_tags_when_read_again(from_file):
    tag = {"tag_kind": "district", "tag_name": "Carlton", "profile_location": "Fitzroy", "app": "Instagram"}
    edges = dict(zip(("tag_west", "tag_south", "tag_east", "tag_north"), (144.95, -37.81, 144.97, -37.79), strict=True))
    tagged = from_file.with_columns(pl.lit(value).alias(name) for name, value in (tag | edges).items())
    tagged = tagged.cast(from_file.schema)
    assert_frame_equal(pgent_lib.read_posts(tagged.to_pandas()), tagged)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda posts: posts.drop("text"),
        lambda posts: posts.with_columns(pl.col("created_at").dt.replace_time_zone(None)),
        lambda posts: posts.with_columns(lat="lon", lon="lat"),
        lambda posts: posts.clear(),
    ],
)
def test_a_bad_frame_gets_the_message_of_a_bad_file(posts, tmp_path, spoil):
    spoil(posts).write_parquet(file := tmp_path / "bad.parquet")
    with pytest.raises(PgentError) as of_file:
        pgent_lib.geocode(file)
    with pytest.raises(PgentError) as of_frame:
        pgent_lib.geocode(spoil(posts).to_pandas())
    assert str(of_frame.value) == str(of_file.value).replace(str(file), "the frame")


def test_a_rejected_row_is_named_in_a_warning(posts):
    timeless = posts.with_columns(created_at=pl.when(pl.int_range(pl.len()) != 6).then("created_at"))
    with pytest.warns(UserWarning, match="Rows of the frame rejected: 1, first at line 7"):
        assert len(pgent_lib.read_posts(timeless)) == len(posts) - 1


def test_what_is_no_frame_is_refused():
    with pytest.raises(PgentError, match="neither a path nor a frame"):
        pgent_lib.read_posts(dt.date.today())


def test_places_come_from_any_frame_with_their_shapes(places, tmp_path):
    projected = geopandas.read_file(synthetic.write_gazetteer(tmp_path / "sketch.geojson")).to_crs(METRES)
    assert_frame_equal(
        pgent_lib.read_places(projected)["name", "kind", "lat", "lon"], places["name", "kind", "lat", "lon"]
    )
    assert_frame_equal(pgent_lib.read_places(places.to_pandas()), places)
    table = pd.DataFrame({"Name": ["Zoo"], "Latitude": [-37.78], "lng": [144.95]})
    assert pgent_lib.read_places(table)["name", "lat", "lon"].rows() == [("Zoo", -37.78, 144.95)]
    with pytest.raises(PgentError, match=r"^the frame adds no places: it has no names"):
        pgent_lib.read_places(table.drop(columns="Name"))


def test_a_result_is_one_call_from_a_geodataframe(from_file, places):
    points = pgent_lib.to_geopandas(from_file)
    assert points.crs == "EPSG:4326"
    assert pl.Series(points.geometry.y, nan_to_null=True).to_list() == from_file["lat"].to_list()
    assert points.geometry.isna().sum() == from_file["lat"].null_count()
    assert {"Point", "LineString", "Polygon"} <= set(pgent_lib.to_geopandas(places).geom_type)
    with pytest.raises(PgentError, match="give the areas too"):
        pgent_lib.to_geopandas(pl.DataFrame({"area": ["Carlton"]}))
