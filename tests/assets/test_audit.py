"""A black-box audit: thousands of clones of neighbouring authors go through the real pipeline.

The observer reads the restricted file before and after a recomputation. "No row" is an outcome like any other.
"""

import datetime as dt
import shutil

import polars as pl
import pytest

from pgent_assets.release import posts as releasing
from pgent_lib.privacy.draws import choose_labels
from tests.audit import loss_lower_bound

CLONES = 15_000
START = dt.datetime(2024, 1, 3, 10, 30, tzinfo=dt.UTC)
VENUES = {"giraffes": (48.10, 11.55), "penguins": (48.20, 11.65)}
# The same author, had they written something else. The last has no geocode at all.
NEIGHBOURS = {"a": "giraffes", "b": "penguins", "c": "RT @someone: giraffes"}


@pytest.fixture(scope="module")
def unreleased(pgent, tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    visitors = [
        (f"{word}{day}-{n}", f"{word}{day}-{n}", START - dt.timedelta(days=day, seconds=n), word, *position)
        for word, position in VENUES.items()
        for day in (0, 1)
        for n in range(30)
    ]
    clones = [(f"{k}{n}", f"{k}{n}", START, text, None, None) for k, text in NEIGHBOURS.items() for n in range(CLONES)]
    columns = ["post_id", "user_id", "created_at", "text", "lat", "lon"]
    pl.DataFrame(visitors + clones, columns, orient="row").write_parquet(folder / "posts.parquet")
    pgent("run", folder / "posts.parquet", "--timezone=UTC", "--bbox=11.4,48,11.8,48.3", "--home", folder / "home")
    return folder / "home"


@pytest.fixture
def home(unreleased, tmp_path):
    return shutil.copytree(unreleased, tmp_path / "home")


@pytest.fixture
def observe(pgent, query, home):
    def run_twice(epsilon):
        for change in (f"privacy.epsilon={epsilon}", "matching.history_days=20"):
            pgent("release", "posts", "--yes", f"--set={change}", "--home", home)
            yield query(home / "restricted.duckdb", "FROM sanitized_geocodes")

    return lambda epsilon: list(run_twice(epsilon))


def audited_loss(observations):
    clones = pl.DataFrame(
        [(k, f"{k}{n}") for k in NEIGHBOURS for n in range(CLONES)], ["kind", "post_id"], orient="row"
    )
    outcome = pl.format("{},{}", "lat", "lon").fill_null("unknown")
    for number, rows in enumerate(observations):
        clones = clones.join(rows.select("post_id", outcome.alias(f"seen{number}")), on="post_id", how="left")
    seen = clones.fill_null("no row").select("kind", outcome=pl.concat_str(pl.col("^seen.*$"), separator=" then "))
    counts = seen.group_by("kind", "outcome").len().pivot("kind", index="outcome").fill_null(0)
    return max(loss_lower_bound(counts["a"], counts[other]) for other in "bc")


@pytest.mark.parametrize("epsilon", [0.5, 2, 5])
def test_the_release_passes_and_the_audit_is_tight(observe, epsilon):
    assert 0.6 * epsilon < audited_loss(observe(epsilon)) <= epsilon


def test_it_catches_the_papers_mechanism(pgent, query, home):
    pgent("run", "--set=matching.method=paper", "--set=paper.epsilon=5", "--home", home)
    draws = query(home / "warehouse.duckdb", "FROM alpha_set_geocodes")
    assert len(draws) == 2 * CLONES
    # Clone c takes a's rows, so that only the draws, and not a missing row, can give the mechanism away.
    twins = draws.filter(pl.col("post_id").str.starts_with("a")).with_columns(pl.col("post_id").str.replace("a", "c"))
    assert audited_loss([pl.concat([draws, twins])]) > 5


def test_it_catches_abstaining_outside_the_mechanism(observe, monkeypatch):
    draw_labels = releasing.draw_labels

    def only_the_placed(due, geocodes, menus, settings):
        placed = choose_labels(geocodes, menus, settings).filter(pl.col("place") > 0)
        return draw_labels(due.join(placed, on=["slot", "user_id"], how="semi"), geocodes, menus, settings)

    monkeypatch.setattr(releasing, "draw_labels", only_the_placed)
    assert audited_loss(observe(5)) > 5


def test_it_catches_a_second_draw_on_recompute(observe, monkeypatch):
    propose, is_again = releasing.propose, iter([False, True])
    monkeypatch.setattr(releasing, "propose", lambda *arguments, again: propose(*arguments, again=next(is_again)))
    assert audited_loss(observe(5)) > 5


def test_place_counts_estimate_the_true_labels_with_the_right_standard_error(observe, query, home):
    rows = observe(1)[0]
    counts = query(home / "restricted.duckdb", "FROM place_counts")
    assert len(counts) == 2
    assert ((counts["authors"] - CLONES).abs() < 5 * counts["standard_error"]).all()
    keep, other = 0.5761, 0.2119  # e / (e + 2) and 1 / (e + 2)
    variance = CLONES * keep * (1 - keep) + 2 * CLONES * other * (1 - other)
    assert counts["standard_error"].to_list() == pytest.approx([variance**0.5 / (keep - other)] * 2, rel=0.02)
    assert len(rows) == 3 * CLONES
