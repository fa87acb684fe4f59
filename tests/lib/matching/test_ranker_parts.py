import datetime as dt
from collections import defaultdict

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from pgent_lib.core.geometry import Plane
from pgent_lib.core.posts import geotagged, prepare_posts
from pgent_lib.events.slot_events import find_slot_events
from pgent_lib.learning import network
from pgent_lib.learning.network import shapes
from pgent_lib.matching.holdout import hash_uniform, hold_out
from pgent_lib.matching.ranker.calibration import BIAS_PRIOR, PRIOR, refit_output_layer
from pgent_lib.matching.ranker.candidates import IS_COVER, PULLS, Layout
from pgent_lib.matching.ranker.evidence import KINDS
from pgent_lib.matching.ranker.evidence.base import Evidence, RankerInputs
from pgent_lib.matching.ranker.ranking import CandidateGenerator
from pgent_lib.matching.ranker.terms import spell_terms
from pgent_lib.matching.ranker.weights import Weights
from pgent_lib.settings import Settings
from pgent_lib.synthetic import ZONE, make_city

BOX = (144.5, -38.5, 145.5, -37.5)
SETTINGS = Settings(city={"timezone": ZONE, "bbox": BOX})
LAYOUT = Layout()
PLANE = Plane.around(BOX)
NOW = dt.datetime(2024, 1, 12, 1, tzinfo=dt.UTC)


class Compass(Evidence):
    """Votes 3 km east for each "east" in a post and west for each "west", with more weights than fit one pass."""

    name, max_points = "compass", 3
    point_features, candidate_features, context = tuple("abcdefghi"), ("x",), ("minus_length",)

    def prepare(self, posts, tokens):
        words = posts.with_row_index("row").select("row", word=pl.col("text").str.split(" ")).explode("word")
        side = pl.col("word").replace_strict({"east": 1, "west": -1}, default=None)
        weights = {name: side * n for n, name in enumerate(self.point_features)}
        votes = words.select("row", x=3000 * side, y=0, pull=0.25, source=0, **weights).drop_nulls()
        return self.points_from(votes.to_dict(), len(posts), {"minus_length": -1.0 * posts["text"].str.len_chars()})

    def measure(self, batch, prepared, places):
        return places[:1]


def generate(posts, geotags, events, layout=LAYOUT):
    """The shortlists and ballots of posts of one slot."""
    inputs = RankerInputs(geotags, events, None, SETTINGS)
    return CandidateGenerator(inputs, Weights(layout, {})).run(posts, lambda _, *results: results)[0]


def features_of(lists, candidate, layout=LAYOUT):
    roots = lists.features[:, candidate, 0]
    return dict(zip(layout.features, roots * abs(roots), strict=True))


def shortlist(rows, text, layout=LAYOUT):
    """The shortlist of author 0's post, given geotags as (author, hours earlier, text, x, y)."""
    authors, hours, texts, x, y = zip(*rows, (0, 0, text, np.nan, np.nan), strict=True)
    lat, lon = PLANE.to_degrees(x, y)
    times = [NOW - dt.timedelta(hours=int(hour)) for hour in hours]
    frame = {"post_id": range(len(x)), "user_id": authors, "created_at": times, "text": texts, "lat": lat, "lon": lon}
    posts = prepare_posts(pl.DataFrame(frame).fill_nan(None), ZONE)
    geotags, post = geotagged(posts), posts[-1].with_columns(wanted=True)
    events = find_slot_events(geotags, post["slot"].to_list(), SETTINGS)
    return generate(post, geotags, events, layout)


def near(points, x, y):
    return np.clip((580**2 - ((points - [x, y]) ** 2).sum(axis=-1)) / (580**2 - 420**2), 0, 1)


@pytest.mark.parametrize("seed", range(5))
def test_features_equal_their_plain_definitions(seed):
    rng = np.random.default_rng(seed)
    spots = 300.0 * rng.permutation([(x, y) for x in range(-4, 4) for y in range(-4, 4)])[:10]
    words = ["pier", "tram", "gelato"]
    uses = [(rng.integers(8), 4 * (n + 1), rng.integers(3), rng.integers(10)) for n in range(60)]
    uses = [(author, hours, words[word], spot % 3 + 3 * word) for author, hours, word, spot in uses]
    lists, found_by_kind = shortlist([(*use[:3], *spots[use[3]]) for use in uses], "pier, gelato")

    authors = defaultdict(set)
    for author, _, word, spot in uses:
        authors[word, spot].add(author)
    votes = np.array([[len(authors[word, spot]) for spot in range(10)] for word in ("pier", "gelato")])
    agreement = ((votes - 1).clip(0) / (votes.sum(axis=1, keepdims=True) + 2)).sum(axis=0)
    own = [(hours, spot) for author, hours, _, spot in uses if author == 0]
    hours, visited = np.array(own).T
    for candidate in range(lists.sizes[0]):
        (x, y), features = lists.places[:, candidate, 0], features_of(lists, candidate)
        assert features["words.other_votes"] == pytest.approx(agreement @ near(spots, x, y), abs=1e-3)
        assert features["history.close_in_time"] == pytest.approx(
            near(spots[visited], x, y) @ (1 / (1 + hours)), abs=1e-3
        )
        assert features["history.visits"] == pytest.approx(
            near(spots[visited], x, y).sum() / (len(own) + 0.5), abs=1e-3
        )
        expected = defaultdict(float)
        for kind, found in zip(KINDS, found_by_kind, strict=True):
            for point_record in found.points[slice(*found.spans[0])]:
                point = np.array([point_record["x"], point_record["y"]])
                rings = (max(1 - ((point - [x, y]) ** 2).sum() / radius**2, 0) for radius in (200, 2500))
                for ring, share in zip(PULLS, (near(point, x, y), *rings), strict=True):
                    expected[f"{kind.pool or kind.name}.{ring}"] += point_record["pull"] * share
                for weight in kind.point_features:
                    expected[f"{kind.name}.{weight}"] += point_record[weight] * near(point, x, y)
        assert len(expected) > 20
        assert {name: features[name] for name in expected} == pytest.approx(expected, abs=1e-3)


def test_a_new_kind_of_evidence_needs_no_geotag_and_keeps_its_signs():
    layout = Layout((*KINDS, Compass))
    lists, _ = shortlist([], "west east west west", layout)
    assert lists.places[0, : lists.sizes[0], 0].tolist() == [-3000, 3000]
    west = features_of(lists, 0, layout)
    assert [west[f"compass.{name}"] for name in Compass.point_features] == pytest.approx(-2 * np.arange(9), abs=1e-4)
    assert (west["compass.pull"], west["compass.x"]) == pytest.approx((0.5, -3000))
    assert lists.context[layout.context.index("compass.minus_length")] == -19
    assert shortlist([], "north", layout)[0].sizes == 0


def test_crowds_count_people_rather_than_posts_and_forget_yesterday():
    people = [(n, 48, "", 0, 0) for n in range(1, 31)]
    bot = [(99, n % 20, "", 5000, 0) for n in range(300)]
    lists, _ = shortlist(people + bot, "")
    square, station = (features_of(lists, abs(lists.places[0, :, 0] - x).argmin()) for x in (0, 5000))
    assert square["crowd.ever"] > 3 * station["crowd.ever"] > 0
    assert station["crowd.lately"] > square["crowd.lately"] == 0


def test_a_cover_reaches_two_places_that_no_peak_does():
    lists, _ = shortlist([(0, 4 * n + 4, "", 780 * (n % 2), 0) for n in range(10)], "")
    reach = near(np.array([[[0, 0]], [[780, 0]]]) - lists.places[..., 0].T, 0, 0).sum(axis=0)
    assert reach.max() == 2
    assert lists.features[IS_COVER, reach == 2].all()


def test_seeds_and_events_are_candidates_of_a_post_with_no_other_tie_to_them():
    posts = prepare_posts(make_city(days=9, authors=60), ZONE)
    post, geotags = posts[-1].with_columns(text=pl.lit(""), user_id=pl.lit("new"), wanted=True), geotagged(posts)
    events = find_slot_events(geotags, post["slot"].to_list(), SETTINGS)
    lat, lon = geotags["lat"][-1], geotags["lon"][-1]
    seeds = events.seeds[:1].with_columns(lat=lat + 0.1, lon=lon)
    clusters = pl.DataFrame(
        [{"slot": post["slot"][0], "authors": 9, "lat": lat - 0.1, "lon": lon}], events.clusters.schema
    )
    events = events._replace(seeds=seeds, clusters=clusters, vectors=events.vectors.clear())
    places = generate(post, geotags[-1], events)[0].places
    assert {round(north - lat, 3) for north in PLANE.to_degrees(*places[..., 0])[0]} >= {-0.1, 0.1}


def test_terms_of_a_post():
    post = pl.DataFrame({"user_id": "a", "user_name": None, "text": "Tea, tea @ Old Town Hall http://x.y 北京站"})
    words = ["tea", "tea tea", "@", "tea @", "old", "@ old", "town", "old town", "hall", "town hall", "old town hall"]
    post = post.with_columns(profile_location=None, app=None)
    assert spell_terms(post)[1:] == [*words, "北", "hall 北", "京", "北京", "站", "京站", "北京站"]


@pytest.mark.parametrize("sizes", [(36, 20, 32, 16), (46, 21, 7, 5), (1, 3, 2, 1)])
def test_the_network_equals_plain_algebra_at_any_size_and_ignores_the_batch(sizes):
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.3, shape).astype(np.float32) for name, shape in shapes(*sizes).items()}
    features, context = (rng.standard_normal(shape, np.float32) for shape in ((sizes[0], 8, 77), (sizes[1], 77)))

    def chances(posts):
        hidden = network.hidden_units(weights, features[..., posts].copy(), context[:, posts].copy())
        return network.probability(network.logits(weights["output"], hidden))

    def layer(name, own, shared):
        return (own @ weights[name].T + weights[f"{name}_shared"] @ shared + weights[f"{name}_bias"]).clip(0)

    together = chances(slice(None))
    for post in range(77):
        first = layer("first", features[..., post].T, context[:, post])
        logits = layer("second", first, first.max(axis=0)) @ weights["output"][:-1] + weights["output"][-1]
        assert together[:, post] == pytest.approx(1 / (1 + np.exp(-logits.astype(float))), abs=1e-4)
        assert (together[:, [post]] == chances([post])).all()


def test_adapting_is_ridge_logistic_regression_around_the_prior():
    rng = np.random.default_rng(0)
    activations = rng.random((3, 5000))
    hits = rng.random(5000) < activations[0] * activations[1]
    peer = LogisticRegression(C=1 / PRIOR, fit_intercept=False, tol=1e-8)
    scale = np.array([1, 1, 1, np.sqrt(PRIOR / BIAS_PRIOR)])
    counts = rng.random(5000)
    peer.fit(np.column_stack([activations.T, np.ones(5000)]) * scale, hits, sample_weight=counts)
    assert refit_output_layer(np.zeros(4), activations, hits, counts) == pytest.approx(peer.coef_[0] * scale, abs=1e-3)
    assert refit_output_layer(np.arange(4.0), activations[:, :0], hits[:0], counts[:0]).tolist() == [0, 1, 2, 3]


def test_hiding_takes_whole_authors_and_whole_days_whatever_else_is_there():
    geotags = geotagged(prepare_posts(make_city(days=8, authors=1500), ZONE))
    kept, hidden = hold_out(geotags, "a")
    assert len(kept) + len(hidden) == len(geotags)
    assert hidden["lat"].count() == hidden["true_lat"].null_count() == 0
    assert hidden.filter("stranger").join(kept, on="user_id").is_empty()
    assert hidden.join(kept, on=["user_id", "slot"]).is_empty()
    assert hidden.filter("stranger")["user_id"].n_unique() / geotags["user_id"].n_unique() == pytest.approx(0.15, 0.3)
    assert len(hidden.filter(~pl.col("stranger"))) / len(kept) == pytest.approx(0.15 / 0.85, 0.3)
    assert hold_out(geotags[::3], "a")[1].equals(hidden.join(geotags[::3], on="post_id", how="semi"))
    assert not hold_out(geotags, "b")[1].equals(hidden)
    assert hash_uniform(pl.Series([], dtype=pl.String), "a").dtype == float
