"""Counts of what is mentioned, and of profiles, from mentions that are made by hand."""

import datetime as dt
from collections import defaultdict
from functools import cache

import numpy as np
import polars as pl
import pytest
import shapely

from pgent_lib.catalog.places import PLACES
from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.counts import units
from pgent_lib.counts.areas import Areas, hexagons
from pgent_lib.counts.contributions import contributions_of
from pgent_lib.counts.denoising import PublicInputs, released_counts
from pgent_lib.counts.evidence import from_mentions, select_posts
from pgent_lib.counts.exact import count_authors
from pgent_lib.counts.mechanism import Plan, add_noise, exact_statistics
from pgent_lib.counts.names import FIELDS, Mentions
from pgent_lib.counts.periods import bounds_of
from pgent_lib.counts.scale import COARSER, OUTSIDE, PLACE_COLUMNS, areas_of, with_radii
from pgent_lib.places.world import world

USA = -125, 25, -67, 49
DAYS = [range(at, at + 6) for at in range(0, 48, 6)]
HOUSTON = (-95.8, 29.5, -95.0, 30.1)


@cache
def place(name):
    """The most populous of that name, as the geoparser would give it. `Name/kind` chooses the kind."""
    name, _, kind = name.partition("/")
    rows = world().filter(pl.col("kind") == kind if kind else True, name=name).top_k(1, by="population")
    return rows.with_columns(town_id=pl.when(kind="town").then("place_id")).select(PLACE_COLUMNS).collect()


def where(areas, *names, places=None, gazetteer=None):
    found = areas_of(with_radii(pl.concat(map(place, names)) if names else places, gazetteer), areas)
    return [{COARSER: "coarser", OUTSIDE: "outside"}.get(area) or areas.names[area] for area in found]


def boxes(**named):
    return Areas("boxes", list(named), np.array([shapely.box(*box) for box in named.values()]))


def grid(box, side):
    west, south, east, north = box
    x, y = (own.ravel() for own in np.meshgrid(np.arange(west, east, side), np.arange(south, north, side)))
    return Areas("grid", [f"{n:04}" for n in range(len(x))], shapely.box(x, y, x + side, y + side), are_cells=True)


def evidence(posts, of="mentioned", topic=()):
    """From rows of author, day, a dictionary of the names' confidences, and perhaps a text."""
    rows = [(str(n), str(row[0]), slots.ORIGIN + dt.timedelta(row[1]), "".join(row[3:])) for n, row in enumerate(posts)]
    table = pl.DataFrame(rows, ["post_id", "user_id", "slot", "text"], orient="row")
    named = [(str(n), name, sure) for n, row in enumerate(posts) for name, sure in row[2].items()]
    named = pl.DataFrame(named, ["post_id", "key", "confidence"], orient="row")
    known = pl.concat(place(key).with_columns(key=pl.lit(key)) for key in named["key"].unique())
    mentions = Mentions.of(named.join(known, "key").with_columns(field=pl.lit(FIELDS[of])), FIELDS[of])
    return from_mentions(table, select_posts(table, list(topic)), of, mentions, None)


def counted(posts, by, **options):
    found = evidence(posts, **options)
    areas = units.units_named(by, found.names.places) if isinstance(by, str) else by
    return count_authors(found, None, areas, None, DAYS[:1], range(6), range(6), "UTC")


def authors(rows):
    return {area: count for area, count in rows["area", "authors"].rows() if count}


COUNTIES = boxes(
    harris=(-95.85, 29.55, -95.0, 30.15),
    middle=(-99.9, 30.9, -98.9, 31.8),  # holds the point of Texas
    peninsula=(-122.52, 37.71, -122.38, 37.81),
    shore=(-95.3, 29.1, -94.82, 29.55),  # Galveston lies just off it
)


def test_each_name_counts_at_its_own_scale():
    names = "Houston", "Harris County", "Texas", "United States", "Gulf of Mexico", "Dallas"
    assert COUNTIES.locate(*place("Texas")["lat", "lon"]).tolist() == [1]
    assert where(COUNTIES, *names) == ["harris", "harris", "coarser", "coarser", "coarser", "outside"]
    assert where(grid(HOUSTON, 0.15), *names) == ["coarser"] * 6
    states = units.units_of_region("region", ["Texas"])
    own = Areas("states", states.names, states.shapes)
    for areas in (states, own):
        assert where(areas, *names) == ["Texas", "Texas", "Texas", "coarser", "coarser", "Texas"]
    assert where(units.units_of_region("country", []), *names) == ["United States"] * 4 + ["coarser", "United States"]
    assert where(hexagons(7, HOUSTON), "Houston") == ["coarser"]
    assert where(hexagons(4, HOUSTON), "Houston", "Texas")[1:] == ["coarser"] != where(hexagons(4, HOUSTON), "Houston")


def test_a_dense_or_coastal_town_counts_where_its_county_does():
    assert where(COUNTIES, "San Francisco/town", "Galveston/town") == ["peninsula", "shore"]


def test_a_town_counts_for_the_area_of_its_name_though_it_seems_larger():
    outline = 2.08, 41.33, 2.22, 41.45
    assert where(boxes(BARCELONA=outline), "Barcelona/town") == ["BARCELONA"]
    assert where(boxes(Centre=outline), "Barcelona/town") == ["coarser"]


def test_a_county_without_a_site_counts_for_the_area_of_its_name_in_its_state():
    county = place("Texas").with_columns(place_id=None, name=pl.lit("Nowhere County"), kind=pl.lit("county"))
    county = county.cast({"place_id": pl.String}).with_columns(radius_m=470_000.0)
    near, far = (-96, 29, -95, 30), (-80, 40, -79, 41)
    assert areas_of(county, boxes(middle=(-100, 31, -99, 32), Nowhere=near)).tolist() == [1]
    assert areas_of(county, boxes(middle=(-100, 31, -99, 32), Nowhere=far)).tolist() == [COARSER]


def test_a_state_that_two_large_areas_share_counts_for_neither():
    assert where(boxes(north=(-120, 31, -80, 50), south=(-120, 10, -80, 31)), "Texas", "Ohio") == ["coarser", "north"]


def test_of_nested_areas_the_smallest_that_holds_a_place_takes_it():
    areas = boxes(centre=(-95.4, 29.7, -95.3, 29.8), harris=(-95.85, 29.55, -95.0, 30.15), state=(-107, 25, -93, 37))
    assert where(areas, "Houston", "Dallas", "Texas") == ["harris", "state", "state"]


def test_names_count_across_the_antimeridian():
    assert where(boxes(pacific=(176, -22, 190, -12)), "Suva", "Apia", "Fiji") == ["pacific"] * 3
    assert len(set(where(units.cells_of_region(2, ["Fiji"]), "Suva", "Labasa")) - {"outside", "coarser"})


def test_a_long_street_of_the_users_gazetteer_is_coarser_than_a_district():
    rows = [("Long Road", "street", 0.5, lon) for lon in (0.1, 0.9)] + [("Short Lane", "street", 0.5, 0.1)]
    gazetteer = PLACES.completed(pl.DataFrame(rows, ["name", "kind", "lat", "lon"], orient="row"))
    named = pl.concat([place("Texas").clear(), gazetteer[::2, :4]], how="diagonal_relaxed")
    assert where(boxes(west=(0, 0.4, 0.2, 0.6)), places=named, gazetteer=gazetteer) == ["coarser", "west"]


def test_a_town_and_its_state_are_one_place_at_every_scale():
    post = [("a", 0, {"Houston": 0.8, "Texas": 1, "United States": 0.9})]
    assert authors(counted(post, "town")) == {"Houston, Texas": 0.8, None: 0.2}
    assert authors(counted(post, COUNTIES)) == {"harris": 0.8, None: 0.2}
    assert authors(counted(post, "region")) == {"Texas": 1}
    assert authors(counted(post, "country")) == {"United States": 1}
    both = [("a", 0, {"Houston": 1, "Texas": 1, "Louisiana": 1})]
    assert authors(counted(both, "region")) == {"Texas": 0.5, "Louisiana": 0.5}


def test_an_author_is_split_over_the_posts_that_name_a_place_at_scale_and_nobody_is_spread():
    posts = [("a", 0, {"Houston": 1, "Dallas": 0.5}), ("a", 0, {"Houston": 1}), ("a", 0, {"Texas": 1}), ("a", 0, {})]
    posts += [("b", 0, {"Texas": 0.9}), ("b", 0, {}), ("c", 0, {})]
    rows = counted(posts, COUNTIES)
    assert authors(rows) == {"harris": 0.75, None: 2.25}
    assert rows["coarser"].to_list() == [None] * 4 + [0.9]
    assert rows["authors"].equals(rows["located"])
    assert authors(counted(posts, COUNTIES, of="profile"))["harris"] == 0.375


def test_the_posts_on_the_topic_come_before_those_that_name_a_place():
    posts = [("a", 0, {"Texas": 1}, "flood"), ("a", 0, {"Houston": 1}), ("b", 0, {"Houston": 1}, "flood")]
    rows = counted([*posts, ("c", 0, {"Houston": 1})], COUNTIES, topic=["flood"])
    assert rows["authors", "share"].row(0) == (1, 0.5)
    assert rows["coarser"][-1] == 1


def test_the_counts_are_those_of_a_plain_loop():
    rng, states = np.random.default_rng(0), {"Houston": "Texas", "Dallas": "Texas", "Cleveland": "Ohio"}
    states |= {name: name for name in ("Texas", "Ohio")}
    choices = [*states, "United States"]
    posts = [
        (rng.integers(40), 0, {str(name): rng.uniform(0.1, 1) for name in rng.choice(choices, rng.integers(4))})
        for _ in range(150)
    ]
    naming, expected = defaultdict(list), defaultdict(float)
    for author, _, names in posts:
        towns = [name for name in names if states.get(name, name) != name]
        distinct = towns + [name for name in names if states.get(name) == name and name not in map(states.get, towns)]
        if distinct:
            naming[author].append([(states[name], max(names[name], names.get(states[name], 0))) for name in distinct])
    for own in naming.values():
        for places in own:
            for state, confidence in places:
                expected[state] += confidence / len(places) / len(own)
    assert authors(counted(posts, "region").drop_nulls("area")) == pytest.approx(expected, abs=1e-3)


def test_a_regions_units_come_from_the_gazetteer_with_a_floor_if_they_are_too_many():
    towns = units.units_of_region("town", ["Illinois"])
    assert towns.floor is None
    assert "Springfield, Illinois" in towns.names
    assert towns.denominators("population")[towns.names.index("Springfield, Illinois")] > 50_000
    everywhere = units.units_of_region("town", ["world"])
    assert len(everywhere) <= units.MOST_UNITS
    assert everywhere.numbers["population"].min() >= everywhere.floor > 50_000
    assert Areas.from_frame(towns.name, towns.to_frame()).place_ids == towns.place_ids
    with pytest.raises(PgentError, match="Nobody names a town"):
        units.units_named("town", place("Texas"))


def test_a_geotag_counts_for_the_unit_that_holds_it_or_the_nearest():
    points = [29.76, 29.2, 48.8], [-95.37, -94.8, 2.3]  # downtown, at sea, and far away
    for unit, name in (("region", "Texas"), ("country", "United States")):
        areas = units.units_of_box(unit, HOUSTON)
        assert [[*areas.names, None][area] for area in areas.locate(*points)] == [name, name, None]
    towns = units.units_of_box("town", HOUSTON)
    assert [[*towns.names, None][area] for area in towns.locate(*points)[::2]] == ["Houston, Texas", None]


@pytest.mark.parametrize("periods", [DAYS, [range(48)]])
def test_a_release_by_thousands_of_empty_areas_leaves_them_empty(seeded_noise, periods):
    for rows in releases({"Houston": 320, "Dallas": 80, "Texas": 400}, periods, 5):
        totals = rows.drop_nulls("area").group_by("area").agg(pl.sum("authors"))["authors"].sort(descending=True)
        assert totals[:2].to_list() == pytest.approx([320, 80], abs=25)
        assert totals[2:].sum() < 40
        assert rows["coarser"].sum() == pytest.approx(400, abs=30)
        assert rows["authors"].equals(rows["located"])


def test_a_small_town_that_twenty_authors_name_in_eight_days_mostly_shows(seeded_noise):
    areas, town = grid(USA, 0.7), place("Uvalde")
    its = areas.names[areas.locate(town["lat"], town["lon"])[0]]
    totals = [rows.filter(area=its)["authors"].sum() for rows in releases({"Houston": 320, "Uvalde": 20}, DAYS, 12)]
    assert sum(total > 10 for total in totals) >= 7


@pytest.mark.parametrize(("periods", "groups", "share"), [(8, 1, 0), (6, 2, 0), (7, 2, 0.3), (30, 1, 0.3)])
def test_totals_of_names_are_measured_only_where_the_sums_are_too_many_to_add(periods, groups, share):
    epsilons = Plan(2, periods, groups, of_names=True).epsilons
    assert sum(epsilons) == 2 and float(epsilons.totals) == 2 * share


def releases(sizes, periods, times):
    """At epsilon 2, by thousands of cells, of so many authors for each place."""
    areas = grid(USA, 0.7)
    found = evidence([(f"{name}{n}", n % 8, {name: 1}) for name, size in sizes.items() for n in range(size)])
    plan, whole = Plan(2, len(periods), 1, of_names=True), np.zeros(len(periods), bool)
    exact = exact_statistics(found, contributions_of(found, areas, periods), plan)
    inputs = PublicInputs(periods, whole, [None], areas, None, None, "UTC", units.strata_of(areas, ["Texas"]))
    columns = {"partial": False, "posted": 0.0, "located": 0.0, "label": pl.lit(None, pl.String)}
    earlier = bounds_of(periods, "UTC").with_columns(**columns).clear()
    return [released_counts(add_noise(exact, plan), plan, inputs, earlier)[0] for _ in range(times)]
