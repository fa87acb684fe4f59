import polars as pl
import pytest

import pgent_lib
from pgent_lib import synthetic
from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import distance_m


@pytest.fixture(scope="module")
def posts():
    return synthetic.make_city(days=9, authors=200)


def test_seeds_lie_at_the_busiest_venue(posts):
    _, lat, lon, _ = synthetic.VENUES[1]
    seeds = pgent_lib.find_seeds(posts)
    assert seeds.select(distance_m(pl.col("lat"), pl.col("lon"), pl.lit(lat), pl.lit(lon)).min()).item() < 150


def test_most_busy_events_are_planted_ones_and_no_keyword_repeats_a_phrase(posts):
    busiest = [set(keywords) for keywords in pgent_lib.find_events(posts)["keywords"].head(10)]
    assert sum(not keywords.isdisjoint(synthetic.EVENTS) for keywords in busiest) >= 7
    for keywords in busiest:
        assert keywords.isdisjoint(word for phrase in keywords if " " in phrase for word in phrase.split())


def test_missing_positions_may_be_nan_or_zero_and_ids_numbers(posts):
    untidy = posts.with_columns(pl.col("post_id").cast(pl.Int64))
    expected = pgent_lib.geocode(posts).sort("post_id")
    assert len(expected) == posts["lat"].null_count()
    for missing in (float("nan"), 0.0):
        assert (
            pgent_lib.geocode(untidy.with_columns(pl.col("lat", "lon").fill_null(missing)))
            .sort("post_id")
            .equals(expected)
        )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda posts: posts.drop("text"), "no column text"),
        (lambda posts: posts.with_columns(pl.col("created_at").dt.replace_time_zone(None)), "time zone"),
        (lambda posts: pl.concat([posts, posts]), "own post_id"),
        (lambda posts: posts.with_columns(lat=None), "has a geotag"),
    ],
)
def test_a_bad_frame_is_refused_with_the_cause(posts, spoil, message):
    with pytest.raises(PgentError, match=message):
        pgent_lib.geocode(spoil(posts))


def test_overlapping_files_give_each_post_once(posts, tmp_path):
    posts.head(100).write_csv(tmp_path / "a.csv")
    posts[50:150].write_parquet(tmp_path / "b.parquet")
    assert pgent_lib.read_posts(tmp_path)["post_id"].to_list() == posts["post_id"].head(150).to_list()
