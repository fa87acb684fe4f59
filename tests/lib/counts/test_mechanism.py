"""The release's sensitivity, its noise, and what is made of the noisy statistics."""

import datetime as dt
from collections import Counter

import numpy as np
import polars as pl
import pytest
import shapely

import pgent_lib
from pgent_lib import synthetic
from pgent_lib.core import slots
from pgent_lib.core.posts import prepare_posts, slot_number
from pgent_lib.counts.areas import Areas, hexagons
from pgent_lib.counts.contributions import contributions_of
from pgent_lib.counts.evidence import from_mentions, from_own_posts, select_posts
from pgent_lib.counts.mechanism import CAP, UNIT, Plan, exact_statistics
from pgent_lib.counts.names import read_names
from pgent_lib.counts.periods import period_of, periods_between
from pgent_lib.counts.units import cells_of_region, units_of_region
from pgent_lib.privacy.noise import draws_in, noise_threshold
from pgent_lib.reading.label_files import Labels

DAYS = [range(at, at + 6) for at in range(0, 6 * 28, 6)]
SETTINGS = pgent_lib.Settings(city={"timezone": synthetic.ZONE, "bbox": synthetic.BOX})


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    return pgent_lib.read_places(synthetic.write_gazetteer(tmp_path_factory.mktemp("places") / "places.geojson"))


def any_author(rng, city, places):
    """Posts that copy, geotag or name whatever the others do, on any dates, with any tag and profile."""
    size, names = rng.choice([1, 3, 20, 150]), places["name"].to_list()
    west, south, east, north = synthetic.BOX

    def post(number):
        lon, lat, name = rng.uniform(west, east), rng.uniform(south, north), rng.choice(names)
        texts = f"coffee at {name}", "@ Qzorble Hall", f"@ {name}, Victoria", rng.choice(city["text"]), "@ Melbourne"
        own = {
            "post_id": f"new{number}",
            "text": str(rng.choice(texts)),
            "profile_location": rng.choice([name, "Paris"]),
        }
        own["created_at"] = city["created_at"].min() + dt.timedelta(days=rng.uniform(-3, 14))
        tag = {"tag_kind": rng.choice(["district", "town", "venue"]), "tag_name": name, "tag_west": lon}
        tag |= {"tag_south": lat, "tag_east": lon + 0.02, "tag_north": lat + 0.02}
        pile = city.drop_nulls("lat")["lat", "lon"].row(int(rng.integers(50)), named=True)
        return own | [{}, {"lat": lat, "lon": lon}, pile, tag, {"lat": 48.8, "lon": 2.3}][rng.integers(5)]

    return pl.DataFrame(map(post, range(size)), infer_schema_length=None).with_columns(user_id=pl.lit("new"))


@pytest.mark.parametrize("seed", range(12))
def test_one_more_author_moves_each_statistic_by_at_most_its_sensitivity(city, places, seed):
    rng = np.random.default_rng(seed)
    periods = periods_between(["day", "slot", "week", "all"][seed % 4], dt.date(2017, 4, 10), dt.date(2017, 4, 18))
    others = city.with_columns(pl.col("text") + pl.Series(rng.choice(["", " @ Qzorble Hall"], len(city))))
    both = pl.concat([others, any_author(rng, city, places)], how="diagonal_relaxed").sort("created_at")
    table = both.select("post_id", label=rng.choice(["a", "b", "c"], len(both)))
    options = [([], None), (["coffee"], None), (["coffee"], Labels("label", "post_id", table, 0), ["a", "b"])][seed % 3]
    areas = hexagons(7, synthetic.BOX)

    def statistics(posts):
        posts = prepare_posts(posts, synthetic.ZONE)
        posts = posts.filter(period_of(posts.select(slot_number()).to_series(), periods) >= 0)
        evidence = from_own_posts(posts, posts["user_id"], select_posts(posts, *options), places, SETTINGS)
        plan = Plan(1, len(periods), evidence.selection.groups)
        return exact_statistics(evidence, contributions_of(evidence, areas, periods), plan), plan

    assert_bounded(statistics, both)


@pytest.mark.parametrize("seed", range(6))
def test_one_more_author_who_names_places_moves_each_statistic_by_at_most_its_sensitivity(seed):
    rng, of = np.random.default_rng(seed), ["mentioned", "profile"][seed % 2]
    names = ["Houston", "Texas", "Houston, Texas", "Harris County", "Paris", "Dallas and Austin", "the USA", "Qzorble"]
    authors = [*map(str, rng.integers(300, size=600)), *["new"] * rng.choice([1, 3, 150])]
    texts = [f"{rng.choice(['rain', 'coffee'])} in {' '.join(rng.choice(names, rng.integers(4)))}" for _ in authors]
    both = pl.DataFrame({"user_id": authors, "text": texts, "profile_location": rng.choice(names, len(authors))})
    days = pl.Series(rng.integers(9, size=len(both))) * dt.timedelta(1)
    both = both.with_columns(post_id=pl.int_range(pl.len()).cast(pl.String), slot=pl.lit(slots.ORIGIN) + days)
    both = both.sample(fraction=1, shuffle=True, seed=seed)
    labels = Labels("label", "post_id", both.select("post_id", label=rng.choice(["a", "b", "c"], len(both))), 0)
    options = [([], None), (["coffee"], None), (["coffee"], labels, ["a", "b"])][seed % 3]
    areas = cells_of_region(3, ["Texas"]) if seed < 2 else units_of_region(["region", "town"][seed // 4], ["Texas"])

    def statistics(posts):
        mentions = read_names(posts, of, ["Texas"], None, None)
        evidence = from_mentions(posts, select_posts(posts, *options), of, mentions, None)
        plan = Plan(1, 9, evidence.selection.groups)
        return exact_statistics(evidence, contributions_of(evidence, areas, DAYS[:9]), plan), plan

    assert_bounded(statistics, both)


def assert_bounded(statistics, both):
    (without, plan), (with_them, _) = statistics(both.remove(user_id="new")), statistics(both)
    assert sum(plan.epsilons) == 1
    assert without.sums[..., :-2].sum() > 50 * UNIT
    for before, after, most in zip(without, with_them, plan.sensitivities, strict=True):
        assert (after - before).min() >= 0, "it took from somebody else's weights"
        assert (after - before).sum() <= most * UNIT
    assert (with_them.sums - without.sums).sum(axis=(1, 2)).max() <= UNIT


def test_the_statistics_are_those_of_a_plain_loop(evidence_of, strips):
    rng = np.random.default_rng(0)
    posts = [(who, day, rng.random() < 0.2) for who in range(40) for day in range(28) if rng.random() < who / 40]
    rows = [{"user_id": who, "slot": 6 * day, "text": "flood" * on, "lon": 0.1} for who, day, on in posts]
    evidence, plan = evidence_of(rows, topic=["flood"]), Plan(1, len(DAYS), 2)
    found = exact_statistics(evidence, contributions_of(evidence, strips, DAYS), plan)

    expected, days = np.zeros((28, 2)), Counter((who, on) for who, _, on in posts)
    for who, day, on in posts:
        room = CAP if on else max(CAP - days[who, True], 0)
        expected[day, 1 - on] += min(room / days[who, on], 1)
    assert found.sums[..., 0] / UNIT == pytest.approx(expected, abs=1e-4)
    assert found.totals.sum(axis=0).tolist() == found.sums.sum(axis=(0, 1)).tolist()
    assert found.activity @ plan.knots / UNIT == pytest.approx([len(posts), sum(on for *_, on in posts)], abs=0.01)


def test_every_area_gets_noise_of_the_stated_size(evidence_of, released):
    rows = released(evidence_of([{"user_id": "x"}]), [range(at, at + 1) for at in range(600)])
    assert rows.filter(area="a")["standard_error"].to_numpy() == pytest.approx(2**0.5 * 2 / 1.2, abs=1e-3)
    assert (rows["measured"] / rows["standard_error"]).std() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("areas", [2, 40, 1000])
def test_an_empty_area_escapes_the_hatching_on_at_most_one_map_in_twenty(evidence_of, released, seeded_noise, areas):
    west = np.arange(areas) / areas
    strips = Areas(
        "strips", [f"{n:04}" for n in range(areas)], shapely.box(west, 0, west + 1 / areas, 1), are_cells=True
    )
    maps = 200_000 // max(areas, 200)
    rows = released(evidence_of([{"user_id": "x"}]), [range(at, at + 1) for at in range(maps)], areas=strips)
    assert 0.015 < rows.drop_nulls("area").remove("within_noise")["start"].n_unique() / maps <= 0.05


def regulars(lon_on):
    return [{"user_id": n, "slot": day * 6, "lon": lon_on(day)} for n in range(300) for day in range(28)]


def test_releases_with_different_caps_agree_also_where_the_regulars_move(evidence_of, released, seeded_noise):
    evidence = evidence_of(regulars(lambda day: 0.9 if day == 10 else 0.1))
    for periods in (DAYS, DAYS[8:13], DAYS[10:11]):
        rows = released(evidence, periods, epsilon=10)
        assert rows.filter(pl.col("authors") > 30)["authors"].to_numpy() == pytest.approx([300] * len(periods), rel=0.1)
        assert rows["measured"].sum() == pytest.approx(300 * min(CAP, len(periods)), abs=15)


def test_a_crowd_of_newcomers_is_not_multiplied_by_what_the_regulars_lost(evidence_of, released, seeded_noise):
    crowd = [{"user_id": -1 - n, "slot": 60, "lon": 0.9} for n in range(100)]
    day = released(evidence_of(regulars(lambda day: 0.1) + crowd), DAYS, epsilon=10)[50:55]
    assert day["authors"].to_list() == pytest.approx([300, 0, 0, 100, 0], abs=50)


def test_a_share_is_corrected_for_the_cap_that_the_topic_takes_first(evidence_of, released, seeded_noise):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(regulars(lambda day: 0.1)).filter(rng.random(300 * 28) < 0.4)
    rows = rows.with_columns(text=pl.when(pl.col("user_id") < 100, slot=60).then(pl.lit("flood")).otherwise(pl.lit("")))
    on_topic, day = len(rows.filter(text="flood")), released(evidence_of(rows, topic=["flood"]), DAYS, epsilon=10)[50]
    assert day["measured"].item() == pytest.approx(on_topic, abs=3)
    assert day["share"].item() == pytest.approx(on_topic / len(rows.filter(slot=60)), abs=0.05)


def test_earlier_releases_are_the_baseline_of_later_ones(evidence_of, town, released, no_noise):
    weeks = [range(at, at + 42) for at in range(0, 42 * 30, 42)]
    evidence = evidence_of(town(geotags=1))
    assert released(evidence, weeks[-1:])["baseline"].count() == 0
    later = released(evidence, weeks[-1:], earlier=released(evidence, weeks[:-1]))
    assert later["baseline"].to_list() == pytest.approx([200, 120, 60, 20, 0], abs=10)


@pytest.mark.parametrize("scales", [[1], [1] * 2, [1] * 8, [1] * 50, [1, 1, 1, 0.5, 0.5], [3, 1, 1, 1]])
def test_noise_alone_passes_the_threshold_on_under_one_map_in_twenty_and_no_more_seldom_than_need_be(scales):
    areas, errors, rng = 40, 2**0.5 * np.array(scales), np.random.default_rng(0)
    sums = sum(rng.laplace(0, scale, (8000, areas)) for scale in scales)
    passed = (sums.max(axis=1) >= noise_threshold(areas, draws_in(errors)) * np.hypot.reduce(errors)).mean()
    assert (0.03 if len(set(scales)) == 1 else 0.01) < passed < 0.05
