"""Archives with few geotags or none: place names, tags, profiles, apps and the author's other posts."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from pgent_lib.core.posts import geotagged, prepare_posts, untagged
from pgent_lib.core.slots import SLOT, week_of
from pgent_lib.filters.not_place_detection import filter_geotags
from pgent_lib.matching.explanation import explain, in_words
from pgent_lib.matching.geocoding import query_runs
from pgent_lib.synthetic import ZONE
from tests.lib.matching.archives import (
    ABROAD,
    BEACH,
    HOME,
    ZOO,
    answer,
    city_with_bot,
    configured,
    crowd,
    inputs,
    is_at,
    run,
    table,
)
from tests.sketch import make_places

PLACES = make_places()
RICHMOND, SYDNEY = (-37.82, 144.995), (-33.87, 151.2)


def gazetteer(*rows):
    extra = pl.DataFrame([(name, kind, *at) for name, kind, at in rows], ["name", "kind", "lat", "lon"], orient="row")
    return pl.concat([PLACES, extra], how="diagonal")


def having(posts, author, **columns):
    """Give one author's posts some columns' values."""
    theirs = pl.col("user_id") == author
    return posts.with_columns(
        pl.when(theirs).then(pl.lit(value, posts.schema[name])).otherwise(name).alias(name)
        for name, value in columns.items()
    )


def tag(kind, around, degrees=0.003, name="Somewhere"):
    lat, lon = around
    box = {"west": lon - degrees, "south": lat - degrees, "east": lon + degrees, "north": lat + degrees}
    return {"tag_kind": kind, "tag_name": name} | {f"tag_{edge}": value for edge, value in box.items()}


def explained(posts, author, places=PLACES):
    post, settings = posts.filter(user_id=author)[-1], configured()
    given = inputs(posts, post["slot"].to_list(), settings, places)
    return explain(post["post_id"][0], *given, settings, places).to_dicts()


@pytest.fixture(scope="module", params=[0, 0.1], ids=["bare", "thin"])
def archive(request):
    """Five weeks, so that an author's old posts expire, with every kind of field that the ranker reads."""
    city = city_with_bot(days=36, authors=40, geotaggers=request.param)
    digit, author = (pl.col(name).str.tail(1).cast(int) for name in ("post_id", "user_id"))
    edges = {"west": ("lon", -0.004), "south": ("lat", -0.01), "east": ("lon", 0.01), "north": ("lat", 0.004)}
    city = city.with_columns(
        *(pl.when(digit == 3).then(pl.col(f"true_{of}") + by).alias(f"tag_{edge}") for edge, (of, by) in edges.items()),
        tag_kind=pl.when(digit == 3).then(pl.lit("district")),
        tag_name=pl.when(digit == 5).then(pl.lit("Sydney, Australia")),
        profile_location=author.replace_strict({1: "Carlton", 2: "London", 6: "Carlton"}, default=None),
        app=pl.format("app {}", author % 3),
    )
    posts = prepare_posts(city, ZONE)
    return city, posts, run(posts, places=PLACES)


def test_later_posts_row_order_and_the_split_of_the_range_change_nothing(archive):
    _, posts, expected = archive
    monday, slots = week_of(posts["slot"].max()), posts["slot"].unique().sort().to_list()
    for part in ([monday + 3 * SLOT], [*slots[60:65], *slots[95::19]]):
        known = posts.filter(pl.col("slot") <= part[-1]).sample(fraction=1, shuffle=True, seed=1)
        wanted = expected.filter(pl.col("slot").is_in(part))
        assert len(wanted) > 2
        assert_frame_equal(run(known, part, PLACES.reverse()), wanted, check_exact=True)


def test_other_authors_untagged_posts_change_nothing(archive):
    _, posts, expected = archive
    others = pl.col("lat").is_null() & pl.col("user_id").str.contains("[0-5]$")
    rewritten = {"text": "at Federation Square @synthetic_7", "profile_location": "Fitzroy", "app": "app 0"}
    changed = posts.filter(~(others & pl.col("post_id").str.contains("[0-2]$"))).with_columns(
        pl.when(others).then(pl.lit(value)).otherwise(name).alias(name) for name, value in rewritten.items()
    )
    mine = pl.col("post_id").is_in(posts.filter(~others)["post_id"].implode())
    got = run(changed, places=PLACES)
    assert len(got.filter(mine)) > 100 and not got.filter(~mine).equals(expected.filter(~mine))
    assert_frame_equal(got.filter(mine), expected.filter(mine), check_exact=True)


def test_a_district_tag_bounds_every_candidate(archive):
    _, posts, geocodes = archive
    tagged = geocodes.join(posts.filter(tag_kind="district"), on="post_id").explode("candidate_lats", "candidate_lons")
    assert len(tagged) > 100
    assert tagged["candidate_lats"].is_between(tagged["tag_south"] - 0.001, tagged["tag_north"] + 0.001).all()
    assert tagged["candidate_lons"].is_between(tagged["tag_west"] - 0.001, tagged["tag_east"] + 0.001).all()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Quokka Wharf Brewery", "Great night at Quokka Wharf Brewery"),
        ("Quokka Wharf Brewery", "cheers @ Quokka Wharf Brewery https://example.org/a"),
        ("Jardí de Vilapicína", "quina tarda en Jardi de Vilapicina https://example.org/a"),
        ("鹦鹉洲灯塔公园", "我在鹦鹉洲灯塔公园看日落"),
        ("Маяк Корабелка", "Мы в Маяк Корабелка"),
    ],
)
def test_a_name_places_a_post_where_nobody_ever_geotagged(name, text):
    places = gazetteer((name, "venue", HOME))
    posts = table(("named", 0, text, None), ("blank", 0, "so tired", None))
    geocodes = run(posts, places=places)
    named, blank = answer(geocodes, "named"), answer(geocodes, "blank")
    assert is_at(named, HOME) and named["place_name"] == name
    assert named["confidence"] > 0.3 > blank["confidence"] and blank["place_name"]
    assert name in dict(in_words(explained(posts, "named", places)[0]))["names"]


def test_a_tag_without_a_position_is_looked_up():
    posts = having(table(("me", 0, "hello", None)), "me", tag_kind="venue", tag_name="Quokka Wharf Brewery")
    assert is_at(answer(run(posts, places=gazetteer(("Quokka Wharf Brewery", "venue", HOME))), "me"), HOME)


def test_a_district_tag_overrules_the_words_and_a_town_tag_does_not():
    posts = table(*crowd("giraffes", ZOO), *((who, 0, "giraffes", None) for who in ("district", "town", "none")))
    geocodes = run(having(having(posts, "district", **tag("district", HOME)), "town", **tag("town", HOME)))
    assert is_at(answer(geocodes, "district"), HOME) and answer(geocodes, "district")["confidence"] > 0.7
    assert is_at(answer(geocodes, "town"), ZOO)
    assert answer(geocodes, "town")["confidence"] == answer(geocodes, "none")["confidence"]


def test_a_district_tag_that_is_only_a_point_is_not_taken_for_exact():
    guess = answer(run(having(table(("me", 0, "hello", None)), "me", **tag("district", HOME, 0))), "me")
    assert guess["confidence"] < 0.4 and abs(guess["lat"] - HOME[0]) < 0.015


def test_an_authors_named_places_and_profile_suggest_where_their_other_posts_are():
    check_in = "I'm at Quokka Wharf Brewery https://example.org/a"
    posts = table(
        *(("regular", 24 * day, check_in, None) for day in (3, 5, 9)),
        *(("lapsed", 24 * day, check_in, None) for day in (33, 35, 39)),
        *((who, 0, "so tired", None) for who in ("regular", "lapsed", "local", "nobody")),
    )
    places = gazetteer(("Quokka Wharf Brewery", "venue", HOME), ("Wombalano", "neighbourhood", BEACH))
    posts = having(posts, "local", profile_location="Wombalano, Melbourne")
    geocodes = run(posts, places=places)
    assert is_at(answer(geocodes, "regular"), HOME)
    assert answer(geocodes, "lapsed")["candidate_lats"] == answer(geocodes, "nobody")["candidate_lats"]
    assert [row["profile_names"] for row in explained(posts, "local", places) if is_at(row, BEACH)] == [["Wombalano"]]
    assert not any(is_at(row, BEACH) for row in explained(posts, "nobody", places))


@pytest.mark.parametrize(("column", "said"), [("app", "(the app)"), ("profile_location", "(the profile's location)")])
def test_geotags_teach_what_an_app_or_a_profile_says(column, said):
    posts = table(*crowd("hello", ZOO, size=20), *crowd("hello", BEACH), ("me", 0, "hello", None))
    posts = posts.with_columns(pl.when(pl.col("lat").ne_missing(BEACH[0])).then(pl.lit("Booth 9")).alias(column))
    assert is_at(answer(run(posts), "me"), ZOO) and said in explained(posts, "me", None)[0]["words"]
    assert is_at(answer(run(having(posts, "me", **{column: None})), "me"), BEACH)


def test_no_post_is_placed_whose_tag_profile_or_geotags_point_to_another_city():
    here = {
        "silent": {},
        "local_profile": {"profile_location": "Melbourne, Australia"},
        "vague_profile": {"profile_location": "in my head"},
        "country_tag": tag("region", (-25, 135), 25),
        "visitor_tagged": {"profile_location": "London"} | tag("town", ZOO, 0.2),
        "visitor_seen": {"profile_location": "London"},
        "returned": tag("town", ZOO, 0.2),
    }
    away = {
        "profile": {"profile_location": "London, UK"},
        "town_tag": tag("town", SYDNEY, 0.2),
        "district_tag": tag("district", SYDNEY),
        "bare_tag": {"tag_kind": "town", "tag_name": "Sydney, New South Wales"},
        "pacific_tag": tag("region", (-38, 180), 3) | {"tag_east": -177},
        "country_and_profile": {"profile_location": "Sydney"} | tag("region", (-25, 135), 25),
        "visitor_gone": {"profile_location": "London"},
        "never_here": {},
    }
    seen = [("visitor_seen", 5, "", ZOO), ("visitor_gone", 300, "", ZOO), ("never_here", 900, "", ABROAD)]
    posts = table(*seen, ("returned", 5, "", ABROAD), *((who, 0, "at Melbourne Zoo", None) for who in here | away))
    for author, columns in (here | away).items():
        posts = having(posts, author, **columns)

    def placed(**matching):
        return set(run(posts, places=PLACES, **matching).join(posts, on="post_id")["user_id"])

    assert placed() == {*here}
    assert placed(away_by_profile=False) == {*here, "profile", "country_and_profile", "visitor_gone"}
    assert explained(posts, "profile") == []


def test_geotags_of_years_ago_still_serve():
    geocodes = run(
        table(*crowd("giraffes", ZOO, 24 * 365 * 7), *crowd("waves", BEACH, 24 * 365 * 7), ("me", 0, "giraffes", None))
    )
    assert is_at(answer(geocodes, "me"), ZOO) and answer(geocodes, "me")["confidence"] > 0.7


def test_a_town_tag_stops_counting_once_it_is_known():
    middle = -37.814, 144.96332
    posts = table(
        *crowd("hello @ Melbourne, Australia", middle, 72), *crowd("waves", BEACH, 72), ("me", 0, "hello", None)
    )
    settings, slots = configured(detect=True), [posts["slot"].max()]
    [(_, _, history)] = query_runs(untagged(posts), filter_geotags(geotagged(posts), None, settings), slots, settings)
    assert set(history["lat"]) == {BEACH[0]}
