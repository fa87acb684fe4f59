"""Finding a gazetteer's names in text."""

import numpy as np
import polars as pl
import pytest
import shapely

from pgent_lib.core.geometry import Plane
from pgent_lib.geoparsing.city.name_matcher import name_matcher_for
from pgent_lib.geoparsing.matcher.word_rarity import UNKNOWN_RARITY, rarity_of
from pgent_lib.text.vocabulary import hash_terms

BOX = (1, 40, 3, 42)
PLANE = Plane.around(BOX)


def matcher(*rows, **columns):
    """Places as (name, kind, metres east, metres north)."""
    names, kinds, x, y = zip(*rows, strict=True)
    lat, lon = PLANE.to_degrees(x, y)
    return name_matcher_for(pl.DataFrame({"name": names, "kind": kinds, "lat": lat, "lon": lon, **columns}), BOX)


def candidates(matcher, *texts):
    found, features = matcher.match(pl.Series(texts, dtype=pl.String))
    return pl.DataFrame(found | features).with_columns(name=matcher.sites.own_names.gather(found["site"]))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Park Güell", "sunset at park guell"),
        ("Park Güell", "#ParkGuell"),
        ("Park Güell", "Parc Güell!"),
        ("Vilapicina", "#ilovevilapicina"),
        ("Palau de la Música", "#palaudelamusica"),
        ("Palau de la Música", "@ Palau Musica"),
        ("L'Aquàrium", "at the Aquarium"),
        ("Northwest 42nd Avenue", "crash on NW 42 Ave"),
        ("Fifth Avenue", "walking down 5th Av."),
        ("Basílica de Santa Eulàlia de Vilapicina", "@ Basílica de Santa Eulàlia… https://example.org"),
        ("Galata Kulesi", "Bugün Galata Kulesi'ndeyim"),
        ("Kadıköy", "kahve için Kadıköy'de."),
        ("경복궁", "오늘 경복궁에서 산책"),
        ("الدرعية", "اليوم بالدرعية"),
        ("黄鹤楼", "今天去黄鹤楼玩"),
        ("วัดพระแก้ว", "ไปเที่ยววัดพระแก้วกัน"),
        ("برج المملكة", "انا في برج المملكه"),
    ],
)
def test_a_name_is_found_however_it_is_written(name, text):
    assert name in candidates(matcher((name, "venue", 0, 0), ("Other Place", "venue", 900, 0)), text)["name"]


def test_everyday_words_and_other_texts_match_nothing():
    city = matcher(("The Good Morning Cafe", "venue", 0, 0), ("Home", "venue", 0, 900), ("Vilapicina", "town", 900, 0))
    assert candidates(city, "good to be home", "", "vila", "the", "https://example.org/Vilapicina").is_empty()
    assert candidates(city).is_empty()


@pytest.mark.parametrize("seed", range(3))
def test_whole_names_are_found_as_by_a_plain_search(seed):
    rng = np.random.default_rng(seed)
    words = ["".join(rng.choice(list("qxzjv"), 7)) for _ in range(12)]
    names = sorted({" ".join(rng.choice(words, 2, replace=False)) for _ in range(30)})
    texts = [" ".join(rng.choice(words, rng.integers(6))) for _ in range(200)]
    city = matcher(*((name, "venue", 1000 * n, 0) for n, name in enumerate(names)))
    expected = {(row, name) for row, text in enumerate(texts) for name in names if name in text}
    assert len(expected) > 30
    assert set(candidates(city, *texts).filter("whole")["row", "name"].rows()) == expected


def test_two_streets_meet_at_their_corner():
    lines = [((-4000, 1500), (4000, 1500)), ((2500, -4000), (2500, 4000))]
    shapes = [shapely.LineString(np.column_stack(PLANE.to_degrees(*np.transpose(ends))[::-1])).wkb for ends in lines]
    city = matcher(("Kimathi Street", "street", 0, 1500), ("Muindi Avenue", "street", 2500, 0), shape=shapes)
    best = candidates(city, "fire at Kimathi St & Muindi Ave").filter(rank=0)
    assert len(best) >= 2 and (np.hypot(best["x"] - 2500, best["y"] - 1500) < 300).all()
    assert candidates(city, "fire at Kimathi St")["lead"].max() < 0.3 < best["lead"].min()


def test_a_neighbourhood_picks_the_branch_of_a_chain():
    branches = [("Kaldis Coffee", "venue", 9000 * n, 0) for n in range(-2, 3)]
    city = matcher(*branches, ("Vilapicina", "neighbourhood", 9300, 200))
    best = candidates(city, "Kaldis Coffee in Vilapicina").filter(name="Kaldis Coffee", rank=0)
    assert (best["x"].round() == 9000).all() and len(best)


def test_alternate_names_count_and_places_outside_the_box_do_not():
    others = [["Tour Vilapicina"], ["Far Kimathi"]]
    city = matcher(("Kaldis Tower", "venue", 0, 0), ("Muindi", "venue", 200_000, 0), other_names=others)
    assert set(candidates(city, "at Tour Vilapicina", "at Muindi", "at Far Kimathi")["row"]) == {0}
    assert not matcher(("Muindi", "venue", 200_000, 0)) and not name_matcher_for(None, BOX)


def test_density_peaks_where_venues_gather():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.uniform(-9000, 9000, (200, 2)), rng.normal((3000, -2000), 200, (60, 2))])
    x, y, height = matcher(*((f"v{n}", "venue", *point) for n, point in enumerate(points))).density.peaks
    assert np.hypot(x[0] - 3000, y[0] + 2000) < 400 and height[0] == 1 and (np.diff(height) <= 0).all()


def test_rarity_is_that_in_the_language_which_uses_a_word_most():
    rarity = rarity_of(hash_terms(pl.Series(["the", "que", "playa", "basílica", "qxzjvq"]), accents=False))
    assert rarity[:2].max() < 0.5 < rarity[2] < rarity[3] < rarity[4] == np.float32(UNKNOWN_RARITY)


@pytest.mark.parametrize("apart", [102_400, 819_200])
def test_places_far_apart_share_neither_their_density_nor_a_location(apart):
    x = np.array([*[100] * 50, apart + 100]) - apart / 2
    lat, lon = PLANE.to_degrees(x, np.full(len(x), 100))
    names = [*(f"v{n}" for n in range(49)), "Vilapicina", "Vilapicina"]
    wide = name_matcher_for(pl.DataFrame({"name": names, "kind": "venue", "lat": lat, "lon": lon}), (-6, 38, 10, 44))
    busy, lonely, *nowhere = wide.density.at(x[0] + apart * np.array([0, 1, 0.5, -1, 2]), np.full(5, 100.0)).T
    assert busy[0] == 1 and lonely == pytest.approx(busy / np.sqrt(50), abs=1e-4)
    assert not np.any(nowhere)
    assert sorted(candidates(wide, "at Vilapicina")["x"]) == pytest.approx(x[-2:], abs=1)
