import datetime as dt

import numpy as np
import polars as pl
import pytest

from pgent_lib import synthetic
from pgent_lib.core.geometry import distance_m
from pgent_lib.core.posts import geotagged, prepare_posts
from pgent_lib.core.slots import SLOT
from pgent_lib.events.slot_events import find_slot_events
from pgent_lib.privacy.draws import choose_labels
from pgent_lib.privacy.menu import choose_menus
from pgent_lib.settings import Settings

SETTINGS = Settings(city={"timezone": synthetic.ZONE, "bbox": synthetic.BOX})
EVENING = dt.datetime(2017, 4, 18, 18)
FIELD = -37.65, 145.15  # far from every venue


@pytest.fixture(scope="module")
def geotags():
    return geotagged(prepare_posts(synthetic.make_city(days=10, authors=300), synthetic.ZONE))


def with_crowd(geotags, authors, posts_each):
    size = authors * posts_each
    crowd = pl.DataFrame(
        {
            "post_id": [f"crowd{n}" for n in range(size)],
            "user_id": [f"fan{n % authors}" for n in range(size)],
            "created_at": [dt.datetime(2017, 4, 18, 9, n % 10, tzinfo=dt.UTC) for n in range(size)],
            "text": "concert",
            "lat": FIELD[0] + np.random.default_rng(0).normal(0, 0.0001, size),
            "lon": FIELD[1],
        }
    )
    return geotagged(pl.concat([geotags, prepare_posts(crowd, synthetic.ZONE)]))


def menus_of(geotags, slots, settings=SETTINGS):
    return choose_menus(geotags, find_slot_events(geotags, slots, settings).clusters, slots, settings)


def near(frame, lat, lon, metres):
    return frame.filter(distance_m(pl.col("lat"), pl.col("lon"), pl.lit(lat), pl.lit(lon)) <= metres)


def test_every_place_is_on_the_grid_and_had_five_authors_by_then(geotags):
    menus = menus_of(geotags, geotags["slot"].unique().sort().to_list()[::4])
    assert menus.group_by("slot").len()["len"].max() == 14
    for slot, _, lat, lon in menus.rows():
        assert (lat, lon) == (round(lat, 3), round(lon, 3))
        assert near(geotags.filter(pl.col("slot") <= slot), lat, lon, 100.001)["user_id"].n_unique() >= 5


@pytest.mark.parametrize(("authors", "listed"), [(4, 0), (5, 1)])
def test_a_place_needs_five_authors_however_many_posts_it_has(geotags, authors, listed):
    roomy = Settings(city=SETTINGS.city, privacy={"menu_places": 1000})
    assert len(near(menus_of(with_crowd(geotags, authors, 300), [EVENING], roomy), *FIELD, 2000)) == listed


def test_a_concert_is_on_a_short_menu_while_it_lasts(geotags):
    short = Settings(city=SETTINGS.city, privacy={"menu_places": 3})
    menus = menus_of(with_crowd(geotags, 25, 1), [EVENING - SLOT, EVENING, EVENING + SLOT], short)
    assert near(menus, *FIELD, 200)["slot"].to_list() == [EVENING]


def test_a_menu_ignores_other_slots_later_posts_and_row_order(geotags):
    together = menus_of(geotags, geotags["slot"].unique().sort().to_list()).filter(slot=EVENING)
    earlier = geotags.filter(pl.col("slot") <= EVENING)
    clusters = find_slot_events(earlier, [EVENING], SETTINGS).clusters
    assert choose_menus(earlier.sample(fraction=1, shuffle=True, seed=1), clusters, [EVENING], SETTINGS).equals(
        together
    )


def test_no_geotags_give_an_empty_menu(geotags):
    assert menus_of(geotags.clear(), [EVENING]).is_empty()


def test_the_label_is_the_likeliest_place_and_not_the_nearest_to_the_best_guess():
    menus = pl.DataFrame({"slot": EVENING, "place": [1, 2], "lat": [-37.80, -37.90], "lon": 145.0})
    candidates = {
        "beside place 1, but likelier at place 2": [([-37.81, -37.90], [0.5, 0.4])],
        "two posts outvote a surer one": [([-37.90], [0.9]), ([-37.80], [0.6]), ([-37.80], [0.6])],
        "unsure": [([-37.80], [0.2])],
    }
    geocodes = pl.DataFrame(
        [(EVENING, user, lats, [145.0] * len(lats), ps) for user, posts in candidates.items() for lats, ps in posts],
        ["slot", "user_id", "candidate_lats", "candidate_lons", "candidate_probabilities"],
        orient="row",
    )
    assert choose_labels(geocodes, menus, SETTINGS).sort("user_id")["place"].to_list() == [2, 1, 0]
