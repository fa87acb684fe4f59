import datetime as dt
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import shapely

from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.change import STANDS_OUT
from pgent_lib.counts.periods import asked_periods, with_neighbours
from pgent_lib.reading.labels import Labels

WEEKS = [range(at, at + 42) for at in range(0, 42 * 30, 42)]


def together(*parts):
    return pl.concat(map(pl.DataFrame, parts), how="diagonal_relaxed")


def test_where_everybody_geotags_the_counts_are_exact(evidence_of, town, counted):
    people = town(geotags=1)
    rows = counted(evidence_of(people)).drop_nulls("area")
    truth = people.group_by("slot", "true").len().sort("slot", "true")["len"].to_list()
    for column in ("authors", "located", "low", "high"):
        assert rows[column].to_list() == truth


def test_the_unplaced_are_spread_by_the_prior_and_the_interval_holds_the_truth(
    evidence_of, town, counted, released, seeded_noise
):
    people = town()
    evidence, truth = evidence_of(people), people.group_by("slot", "true").len().sort("slot", "true")["len"]
    for rows in (counted(evidence), released(evidence)):
        assert rows.group_by("start").agg(pl.sum("authors"))["authors"].to_numpy() == pytest.approx(400, abs=15)
        rows = rows.drop_nulls("area")
        assert rows["located"].sum() / rows["authors"].sum() == pytest.approx(0.2, abs=0.02)
        assert (rows["authors"] - truth).abs().sum() / truth.sum() < 0.1
        assert truth.is_between(rows["low"], rows["high"]).mean() >= 0.9


def test_a_crowd_stands_out_and_neither_quiet_weeks_nor_a_busy_one_do(
    evidence_of, town, counted, released, seeded_noise
):
    crowd = [{"user_id": 10**6 + n, "slot": 420, "guesses": [[0.9, 0.8]] if n % 5 == 0 else None} for n in range(200)]
    again = town().filter(pl.col("slot").is_in([0, 42])).with_columns(pl.col("user_id") + 10**7, slot=840)
    evidence = evidence_of(together(town(), crowd, again))
    for rows in (counted(evidence), released(evidence)):
        unusual = rows.filter(pl.col("change_score").abs() >= STANDS_OUT)
        assert unusual["area", "start"].rows() == [("d", slots.ORIGIN + 420 * slots.SLOT)]
        assert unusual["change"].item() == pytest.approx(36, abs=8)


def test_a_district_that_stands_out_gets_no_more_of_the_unplaced(evidence_of, town, counted):
    """Ten authors place themselves in the quietest strip, and the 200 others who write of the flood do not."""
    flood = [
        {"user_id": -1 - n, "slot": 420, "text": "flood", "guesses": [[0.9, 1]] if n < 10 else None} for n in range(210)
    ]
    for periods in (WEEKS[10:11], [range(WEEKS[-1].stop)]):
        row = counted(evidence_of(together(town(), flood), topic=["flood"]), periods).filter(area="d")
        assert row["located"].item() == 10
        assert row["authors"].item() == pytest.approx(10 + 200 * 0.05, abs=3)


@pytest.mark.parametrize("seed", range(3))
def test_an_area_s_count_is_the_sum_of_its_parts(evidence_of, counted, seed):
    rng = np.random.default_rng(seed)
    rows = [
        {"user_id": rng.integers(150), "slot": rng.integers(5 * 42), "text": rng.choice(["flood", "tea"])}
        | [{}, {"lon": rng.random() ** 2}, {"guesses": rng.random((3, 2)).tolist()}][rng.integers(3)]
        for _ in range(1500)
    ]
    cuts = np.array([0, *np.sort(rng.random(5)), 1])
    parts = Areas("parts", list("abcdef"), shapely.box(cuts[:-1], 0, cuts[1:], 1))
    whole = Areas("whole", ["west"], shapely.box([0], 0, cuts[4], 1))
    evidence, columns = evidence_of(rows, topic=["flood"]), ("authors", "located", "everyone")
    summed = (
        counted(evidence, WEEKS[:5], areas=parts).filter(pl.col("area") < "e").group_by("start").agg(pl.sum(columns))
    )
    as_one = counted(evidence, WEEKS[:5], areas=whole).drop_nulls("area")
    assert summed.sort("start")[columns].to_numpy() == pytest.approx(as_one[columns].to_numpy(), abs=0.003)


def test_shares_and_rates_by_label(evidence_of, counted, strips):
    rows = [{"user_id": n, "lon": 0.1 if n < 10 else 0.3} for n in range(14)]
    table = pl.DataFrame({"user_id": ["0", "1", "2", "3", "10"], "label": ["a", "a", "a", "b", "b"]})
    evidence = evidence_of(rows, labels=Labels("label", "user_id", table, 0))
    areas = replace(strips, numbers={"Residents": np.array([500, 0, np.nan, 10])})
    found = counted(evidence, WEEKS[:1], areas=areas, per="residents").filter(pl.col("area") < "d")
    assert found["label", "area", "authors", "share", "share_low", "share_high", "rate"].rows() == [
        ("a", "a", 3, 0.3, 0.3, 0.3, 6),
        ("a", "b", 0, 0, 0, 0, None),
        ("a", "c", 0, None, None, None, None),
        ("b", "a", 1, 0.1, 0.1, 0.1, 2),
        ("b", "b", 1, 0.25, 0.25, 0.25, None),
        ("b", "c", 0, None, None, None, None),
    ]


def test_the_interval_of_a_share_holds_the_truth(evidence_of, town, counted):
    people = town()
    people = people.with_columns(text=np.where(np.random.default_rng(1).random(len(people)) < 0.3, "flood", "tea"))
    truth = people.group_by("slot", "true").agg((pl.col("text") == "flood").mean()).sort("slot", "true")["text"]
    rows = counted(evidence_of(people, topic=["flood"])).drop_nulls("area")
    assert truth.is_between(rows["share_low"], rows["share_high"]).mean() >= 0.9
    assert (rows["share_high"] - rows["share_low"]).filter(rows["area"] == "a").mean() < 0.2


def test_an_area_that_encloses_others_is_named_and_has_their_authors_too(evidence_of, counted, strips):
    shapes = np.append(strips.shapes, shapely.box(0, 0, 0.5, 1))
    areas = Areas("nested", [*strips.names, "west"], shapes)
    rows = counted(evidence_of([{"user_id": n, "lon": n / 10 + 0.01} for n in range(9)]), WEEKS[:1], areas=areas)
    assert rows["authors", "with_enclosed"].rows() == [(3, None), (2, None), (3, None), (1, None), (0, 5), (0, None)]
    assert "west" in areas.about_overlaps()
    assert strips.about_overlaps() is None


def test_dates_choose_rows_and_change_none(evidence_of, town, counted):
    evidence = evidence_of(town())
    assert counted(evidence, WEEKS[3:5]).equals(counted(evidence)[15:25])


def test_a_day_is_compared_with_the_same_weekday(evidence_of, counted):
    rows = [{"user_id": n, "slot": day * 6, "lon": 0.1} for day in range(35) for n in range(60 if day % 7 == 5 else 5)]
    own = counted(evidence_of(rows), [range(at, at + 6) for at in range(0, 210, 6)], range(210)).filter(area="a")
    assert own["baseline"].equals(own["located"])


def test_a_week_that_the_archive_covers_in_part_is_marked_and_is_nobody_s_baseline(evidence_of, counted):
    rows = [{"user_id": f"{day} {n}", "slot": day * 6, "lon": 0.1} for day in range(6, 21) for n in range(10)]
    own = counted(evidence_of(rows), WEEKS[:3], range(36, 126)).filter(area="a")
    assert own["partial", "located", "baseline"].rows() == [(True, 10, 70), (False, 70, 70), (False, 70, 70)]
    assert abs(own["change_score"][0]) < STANDS_OUT


def test_periods_are_whole_and_a_run_of_days_has_the_same_days_of_other_weeks():
    monday = slots.number_of(dt.datetime(2024, 1, 1, 2))
    archive, wednesday, friday = range(monday + 3, monday + 100), dt.date(2024, 1, 10), dt.date(2024, 1, 12)
    assert asked_periods("week", wednesday, friday, archive) == [range(monday + 42, monday + 84)]
    assert asked_periods("all", None, None, archive) == [range(monday, monday + 102)]
    around = with_neighbours(asked_periods("all", wednesday, friday, archive), archive, most=9)
    assert [(period.start - monday, len(period)) for period in around] == [(12, 18), (54, 18), (96, 18)]
    with pytest.raises(PgentError, match="covers 1 Jan 2024 to 17 Jan 2024"):
        asked_periods("day", dt.date(2025, 1, 1), None, archive)
