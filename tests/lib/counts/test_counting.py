import datetime as dt

import numpy as np
import polars as pl
import pytest
from pgent_lib.counts.counting import count_authors
from pgent_lib.counts.released import Released, release_counts

from pgent_lib.catalog.counts import RELEASED_COUNTS, RELEASED_PERIODS
from pgent_lib.catalog.places import PLACES
from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.counts.change import STANDS_OUT
from pgent_lib.counts.periods import asked_periods, with_neighbours
from pgent_lib.settings import CitySettings

CITY, NO_PLACES = CitySettings(bbox=(0, 0, 1, 1), timezone="UTC"), PLACES.schema().to_frame()
NOTHING = Released(RELEASED_PERIODS.schema().to_frame(), RELEASED_COUNTS.schema().to_frame())
WEEKS = [range(at, at + 42) for at in range(0, 42 * 30, 42)]
SHARES, MIDDLES = [0.5, 0.3, 0.15, 0.05], np.array([0.1, 0.35, 0.6, 0.9])


def town(authors=400, geotags=0.2):
    """Each week's authors are new, and post once."""
    rng, size = np.random.default_rng(0), authors * len(WEEKS)
    area = rng.choice(4, size, p=SHARES)
    lon = pl.Series(np.where(rng.random(size) < geotags, MIDDLES[area], np.nan), nan_to_null=True)
    return pl.DataFrame({"user_id": range(size), "slot": np.arange(size) // authors * 42, "lon": lon, "true": area})


def counted(posts, strips, asked=WEEKS):
    return count_authors(posts, NO_PLACES, strips, asked, range(WEEKS[-1].stop), CITY)


def released(posts, strips, periods=WEEKS, earlier=NOTHING, paid=None):
    paid = posts.posters(periods) if paid is None else paid
    return release_counts(posts, paid, NO_PLACES, strips, periods, 2, earlier, CITY)


def test_where_everybody_geotags_the_counts_are_exact(gathered, strips):
    people = town(geotags=1)
    rows = counted(gathered(people), strips).drop_nulls("area")
    truth = people.group_by("slot", "true").len().sort("slot", "true")["len"].to_list()
    for column in ("authors", "located", "low", "high"):
        assert rows[column].to_list() == truth


def test_the_unplaced_are_spread_by_the_pattern_and_the_interval_holds_the_truth(gathered, strips, seeded_noise):
    people = town()
    posts, truth = gathered(people), people.group_by("slot", "true").len().sort("slot", "true")["len"]
    for rows in (counted(posts, strips), released(posts, strips).counts):
        assert rows.group_by("start").agg(pl.sum("authors"))["authors"].to_numpy() == pytest.approx(400, abs=15)
        rows = rows.drop_nulls("area")
        assert rows["located"].sum() / rows["authors"].sum() == pytest.approx(0.2, abs=0.02)
        assert (rows["authors"] - truth).abs().sum() / truth.sum() < 0.1
        assert truth.is_between(rows["low"], rows["high"]).mean() >= 0.9


def test_a_crowd_stands_out_and_neither_quiet_weeks_nor_a_busy_one_do(gathered, strips, seeded_noise):
    crowd = [{"user_id": 10**6 + n, "slot": 420, "guesses": [[0.9, 0.8]] if n % 5 == 0 else None} for n in range(200)]
    again = town().filter(pl.col("slot").is_in([0, 42])).with_columns(pl.col("user_id") + 10**7, slot=840)
    posts = gathered(pl.concat([town(), pl.DataFrame(crowd), again], how="diagonal_relaxed"))
    for rows in (counted(posts, strips), released(posts, strips).counts):
        unusual = rows.filter(pl.col("change_score").abs() >= STANDS_OUT)
        assert unusual["area", "start"].rows() == [("d", slots.ORIGIN + 420 * slots.SLOT)]
        assert unusual["change"].item() == pytest.approx(36, abs=8)
        assert unusual["low"].item() < 220 < unusual["high"].item(), "the silent part of the crowd was put elsewhere"


def test_those_who_mention_a_topic_are_spread_like_those_of_them_who_are_located(gathered, strips):
    flooded = [{"user_id": -1 - n, "slot": 420, "text": "flood", "lon": 0.9 if n % 2 else None} for n in range(120)]
    posts = gathered(pl.concat([town(), pl.DataFrame(flooded)], how="diagonal_relaxed"), topic=["flood"])
    assert counted(posts, strips, WEEKS[10:11]).filter(area="d")["authors"].item() == pytest.approx(120)
    at_once = counted(posts, strips, [range(WEEKS[-1].stop)]).filter(area="d")
    assert 85 < at_once["authors"].item() < 120


def test_dates_choose_rows_and_change_none(gathered, strips):
    posts = gathered(town())
    assert counted(posts, strips, WEEKS[3:5]).equals(counted(posts, strips)[15:25])


def test_a_day_is_compared_with_the_same_weekday(gathered, strips):
    rows = [{"user_id": n, "slot": day * 6, "lon": 0.1} for day in range(35) for n in range(60 if day % 7 == 5 else 5)]
    days = [range(at, at + 6) for at in range(0, 210, 6)]
    own = count_authors(gathered(rows), NO_PLACES, strips, days, range(210), CITY).filter(area="a")
    assert own["baseline"].equals(own["located"])


def test_periods_are_whole_and_a_run_of_days_has_the_same_days_of_other_weeks():
    monday = slots.number_of(dt.datetime(2024, 1, 1, 2))
    archive, wednesday, friday = range(monday + 3, monday + 100), dt.date(2024, 1, 10), dt.date(2024, 1, 12)
    assert asked_periods("week", wednesday, friday, archive) == [range(monday + 42, monday + 84)]
    assert asked_periods("all", None, None, archive) == [range(monday, monday + 102)]
    around = with_neighbours(asked_periods("all", wednesday, friday, archive), archive, most=9)
    assert [(period.start - monday, len(period)) for period in around] == [(12, 18), (54, 18), (96, 18)]
    with pytest.raises(PgentError, match="covers 1 Jan 2024 to 17 Jan 2024"):
        asked_periods("day", dt.date(2025, 1, 1), None, archive)


def test_every_area_gets_noise_of_the_stated_size(gathered, strips):
    slots_ = [range(at, at + 1) for at in range(600)]
    rows = released(gathered([{"user_id": "x"}]), strips, slots_).counts.filter(pl.col("start") > slots.ORIGIN)
    assert rows.filter(area="a")["standard_error"].to_numpy() == pytest.approx(2**0.5, rel=1e-3)
    assert (rows["measured"] / rows["standard_error"]).std() == pytest.approx(1, abs=0.1)
    assert rows["within_noise"].mean() > 0.98


def test_estimates_follow_from_the_noisy_sums_and_public_facts_alone(gathered, strips, monkeypatch):
    from pgent_lib.privacy import noise

    monkeypatch.setattr(noise, "_discrete_laplace", lambda scale: lambda sums: [n * 977 for n in range(len(sums))])
    people = town(authors=30)
    guessed = people.with_columns(guesses=pl.when(pl.col("lon").is_null()).then(pl.lit([[0.9, 0.9]])), text=pl.lit("a"))
    one, other = (released(gathered(posts, topic=["a"]), strips) for posts in (people, guessed))
    assert one.counts.equals(other.counts)
    assert one.terms.equals(other.terms)


def test_those_who_cannot_pay_are_left_out_and_made_up_for(gathered, strips, no_noise):
    posts = gathered(town(geotags=1))
    terms, rows = released(posts, strips, WEEKS[:1], paid=posts.posters(WEEKS[:1]).head(100))
    assert (terms["released_share"].item(), rows["measured"].sum()) == (0.25, 100)
    assert rows["authors"].sum() == pytest.approx(400, rel=0.02)


def test_earlier_releases_are_the_baseline_of_later_ones(gathered, strips, no_noise):
    posts = gathered(town())
    assert released(posts, strips, WEEKS[-1:]).counts["baseline"].count() == 0
    later = released(posts, strips, WEEKS[-1:], earlier=released(posts, strips, WEEKS[:-1]))
    assert later.counts.equals(released(posts, strips).counts.tail(5))
