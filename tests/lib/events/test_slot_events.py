import datetime as dt
import math

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from pgent_lib import synthetic
from pgent_lib.core.boxes import wrapped
from pgent_lib.core.geometry import distance_m
from pgent_lib.core.posts import geotagged, prepare_posts
from pgent_lib.core.slots import week_of
from pgent_lib.events import clusters, seeds
from pgent_lib.events.keywords import VECTOR_SCHEMA
from pgent_lib.events.slot_events import find_slot_events
from pgent_lib.filters.not_place_detection import find_not_places
from pgent_lib.settings import CitySettings, Settings

CITY = {"timezone": synthetic.ZONE, "bbox": synthetic.BOX}
SETTINGS = Settings(city=CITY, seeds={"history_days": 5}, keywords={"history_days": 3})


@pytest.fixture(scope="module")
def geotags():
    return geotagged(prepare_posts(synthetic.make_city(days=16), synthetic.ZONE))


@pytest.fixture(scope="module")
def slots(geotags):
    return geotags["slot"].unique().sort().to_list()


@pytest.fixture(scope="module")
def events(geotags, slots):
    return find_slot_events(geotags, slots, SETTINGS)


def test_a_slot_alone_without_later_posts_in_any_order_is_bit_identical(geotags, events):
    for slot in events.vectors["slot"].unique().sort().gather_every(5):
        known = geotags.filter(pl.col("slot") <= slot).sample(fraction=1, shuffle=True, seed=1)
        alone = find_slot_events(known, [slot], SETTINGS)
        assert_frame_equal(alone.seeds, events.seeds.filter(week=week_of(slot)), check_exact=True)
        assert_frame_equal(alone.clusters, events.clusters.filter(slot=slot), check_exact=True)
        assert_frame_equal(alone.vectors, events.vectors.filter(slot=slot), check_exact=True)


def test_geotags_outside_the_city_change_nothing(geotags, slots, events):
    far = geotags.with_columns(pl.col("post_id") + "x", pl.col("lat") + 30)
    for found, expected in zip(find_slot_events(pl.concat([geotags, far]), slots, SETTINGS), events, strict=True):
        assert_frame_equal(found, expected, check_exact=True)


def test_seeds_cover_the_weeks_before_and_the_first_week_has_none(geotags, slots, events):
    assert events.seeds["week"].min() > week_of(slots[0])
    week = week_of(slots[-1])
    pairs = geotags.filter(pl.col("slot").is_between(week - dt.timedelta(5), week, "left")).join(
        events.seeds.filter(week=week), how="cross"
    )
    distance = distance_m(*map(pl.col, ["lat", "lon", "lat_right", "lon_right"]))
    nearest = pairs.group_by("post_id").agg(distance=distance.min())
    assert (nearest["distance"] < 570).mean() > 0.6


def test_a_cluster_describes_its_posts(geotags, events):
    assert len(events.clusters) > 20
    for cluster in events.clusters.head(20).iter_rows(named=True):
        posts = geotags.filter(pl.col("post_id").is_in(cluster["post_ids"]))
        shares = posts["user_id"].value_counts(normalize=True)["proportion"]
        reach = posts.select(distance_m(pl.col("lat"), pl.col("lon"), pl.lit(cluster["lat"]), pl.lit(cluster["lon"])))
        assert (cluster["lat"], cluster["lon"]) == pytest.approx(posts.select("lat", "lon").mean().row(0), abs=1e-5)
        assert cluster["radius_m"] == pytest.approx(reach.max().item(), abs=0.5)
        assert (cluster["started_at"], cluster["ended_at"]) == (posts["created_at"].min(), posts["created_at"].max())
        assert (cluster["posts"], cluster["authors"]) == (len(posts), len(shares))
        assert cluster["entropy_bits"] == pytest.approx(-sum(share * math.log2(share) for share in shares))
        assert set(posts["slot"]) == {cluster["slot"]}


@pytest.mark.parametrize(("usual", "min_authors", "found"), [(20, "auto", 1), (1500, "auto", 0), (1500, 4, 1)])
def test_auto_asks_for_more_authors_in_a_busier_city(usual, min_authors, found):
    noon = dt.datetime(2017, 4, 12, 2, tzinfo=dt.UTC)
    times = [noon - dt.timedelta(1)] * usual + [noon] * 4
    ids = [str(number) for number in range(len(times))]
    posts = pl.DataFrame({"post_id": ids, "user_id": ids, "created_at": times, "text": "", "lat": -37.8, "lon": 145.0})
    geotags = geotagged(prepare_posts(posts, synthetic.ZONE))
    events = find_slot_events(
        geotags, [geotags["slot"].max()], Settings(city=CITY, clusters={"min_authors": min_authors})
    )
    assert len(events.clusters) == found


@pytest.mark.parametrize(("rows", "wanted"), [(0, [dt.datetime(2017, 4, 12, 2)]), (500, []), (0, [])])
def test_nothing_in_gives_empty_frames_with_their_schemas(geotags, rows, wanted):
    found = find_slot_events(geotags.head(rows), wanted, SETTINGS)
    assert [(len(frame), frame.schema) for frame in found] == [
        (0, schema) for schema in (seeds.SCHEMA, clusters.SCHEMA, VECTOR_SCHEMA)
    ]


def test_a_city_across_the_antimeridian_gives_the_same_tables(geotags, slots, events):
    across = SETTINGS.model_copy(update={"city": CitySettings(**CITY | {"bbox": (179.75, -38.0, -179.8, -37.6)})})
    moved = geotags.with_columns(wrapped(pl.col("lon") + 35))
    found = find_slot_events(moved, slots, across)
    assert found.clusters["lon"].min() < -179 < 179 < found.clusters["lon"].max() <= 180
    for frame, expected in zip(found, events, strict=True):
        assert_frame_equal(frame.with_columns(wrapped(pl.col("^lon$") - 35)), expected)
    assert find_not_places(moved, None, across)["user_id"].to_list() == ["synthetic_600"]
