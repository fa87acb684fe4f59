"""The release of posts, and the two released files."""

import datetime as dt
import os
import pty
import stat
import subprocess
import sys
from dataclasses import replace

import duckdb
import numpy as np
import polars as pl
import pytest

from pgent_assets.home import publishing
from pgent_lib.catalog import tables_in
from pgent_lib.core.errors import PgentError

SECRET = "qzxsecretqzx"


def most_spent(query, home, account="user_id, week"):
    sql = f"SELECT max(spent) / 1e6 FROM (SELECT sum(cost) AS spent FROM charges GROUP BY {account})"
    return query(home / "ledger.duckdb", sql).item()


@pytest.fixture
def release(pgent):
    return lambda home, *options: pgent("release", "posts", *options, "--home", home)


@pytest.fixture
def release_from(pgent, release):
    def ingest_and_release(posts, home, *options):
        posts.write_parquet(home.with_suffix(".parquet"))
        pgent("ingest", home.with_suffix(".parquet"), "--home", home)
        return release(home, *options)

    return ingest_and_release


def test_a_run_and_a_dry_run_spend_publish_and_save_nothing(release, fresh):
    settings = (fresh / "pgent.toml").read_text()
    printed = release(fresh, "--dry-run", "--set=privacy.weekly_budget=20")
    for fact in ("2017-04-10 to 2017-04-19", "Australia/Melbourne", "charged", "20 in one week", "Error"):
        assert fact in printed
    assert [path.name for path in fresh.glob("*.duckdb")] == ["warehouse.duckdb"]
    assert (fresh / "pgent.toml").read_text() == settings


def test_a_run_releases_when_the_setting_says_so(pgent, fresh, query):
    assert "About to release" in pgent("run", "--to=2017-04-11", "--set=privacy.release=true", "--home", fresh)
    assert query(fresh / "restricted.duckdb", "SELECT max(slot)::DATE FROM sanitized_geocodes").item().day == 11


def test_a_terminal_is_asked(fresh):
    for answer, is_released in ((b"n\n", False), (b"y\n", True)):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        command = [sys.executable, "-m", "pgent_assets", "release", "posts", "--to=2017-04-10", "--home", fresh]
        done = subprocess.run(command, stdin=terminal, capture_output=True, text=True)
        assert "Release it?" in done.stdout
        assert (done.returncode == 0) == (fresh / "ledger.duckdb").exists() == is_released


@pytest.mark.parametrize(("first_day", "most_draws"), [(10, 9), (14, 4)])
def test_draws_go_to_the_earliest_slots_that_are_asked_for(release, fresh, query, first_day, most_draws):
    release(fresh, f"--from=2017-04-{first_day}", f"--set=privacy.draws_per_author={most_draws}")
    posts = query(fresh / "warehouse.duckdb", "SELECT post_id, user_id, slot FROM posts WHERE lat IS NULL")
    rows = query(fresh / "restricted.duckdb", "FROM sanitized_geocodes")
    with_menu = posts.join(query(fresh / "restricted.duckdb", "SELECT slot FROM releases"), on="slot")
    turn = pl.col("slot").rank("dense")
    due = with_menu.filter(turn.over("user_id", pl.col("slot").dt.week()) <= 3).filter(
        turn.over("user_id") <= most_draws
    )
    assert set(rows["post_id"]) == set(due["post_id"])
    assert rows["slot"].min().day == first_day
    assert rows.join(posts, on="post_id").group_by("user_id", "slot").n_unique()["lat"].max() == 1
    assert (most_spent(query, fresh), most_spent(query, fresh, "user_id")) == (15, 5 * min(most_draws, 6))


def test_repeating_a_release_draws_nothing(release, home, released_rows):
    before = released_rows(home), (home / "public.duckdb").read_bytes()
    assert "nothing new to draw" in release(home)
    assert (released_rows(home), (home / "public.duckdb").read_bytes()) == before


def test_slots_without_a_crowded_place_are_counted_and_cost_nothing(release, fresh, query):
    printed = release(fresh, "--set=privacy.min_place_authors=5000")
    slots = query(fresh / "warehouse.duckdb", "SELECT count(DISTINCT slot) FROM posts WHERE lat IS NULL").item()
    assert f"Slots that cannot be released, for lack of a menu: {slots}." in printed
    assert "already" not in printed
    assert "Nothing is released, and no budget is spent" in printed


def test_only_the_public_file_can_be_read_by_others(finished):
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in finished.iterdir()}
    assert [modes[f"{name}.duckdb"] for name in ("warehouse", "ledger", "restricted", "public")] == [0o600] * 3 + [
        0o644
    ]
    assert modes["dagster"] == 0o700


def test_the_public_file_names_no_post_and_no_person(finished, files_with, released_rows):
    assert not any(table.is_personal for table in tables_in("public"))
    assert files_with(finished, min(released_rows(finished))[0]) >= {"restricted.duckdb", "ledger.duckdb"}
    for name in (min(released_rows(finished))[0], "synthetic_1"):
        assert "public.duckdb" not in files_with(finished, name)


@pytest.mark.parametrize(
    ("database", "leak"),
    [
        ("restricted", "geocodes"),
        ("restricted", "warehouse.geocodes"),
        ("restricted", "read_text('HOME/pgent.toml')"),
        ("public", "ledger.draws"),
    ],
)
def test_no_declaration_can_publish_a_private_table(pgent, home, monkeypatch, database, leak):
    def leaky(name):
        source = f"SELECT t::VARCHAR AS statement FROM {leak.replace('HOME', str(home))} AS t"
        return [
            replace(table, source=source) if str(table) == f"{database}.guarantee" else table
            for table in tables_in(name)
        ]

    monkeypatch.setattr(publishing, "tables_in", leaky)
    (home / f"{database}.duckdb").unlink()
    with pytest.raises((duckdb.CatalogException, duckdb.BinderException, duckdb.PermissionException)):
        pgent("run", "--home", home)
    assert not (home / f"{database}.duckdb").exists()


def test_two_homes_give_different_draws(release, fresh, finished, released_rows):
    release(fresh)
    assert released_rows(fresh) != released_rows(finished)


def test_rewriting_every_text_changes_no_menu_and_no_rows_existence(
    pgent, release, query, city, city_options, finished, tmp_path
):
    texts = pl.Series(["", "RT @someone: a repost", "giraffes at Melbourne Zoo", "long " * 9000])
    rewritten = pl.when(pl.col("lat").is_null()).then(texts[[n % 4 for n in range(len(city))]]).otherwise("text")
    city.with_columns(text=rewritten).write_parquet(tmp_path / "other.parquet")
    pgent("run", tmp_path / "other.parquet", *city_options, "--home", tmp_path / "other")
    release(tmp_path / "other")
    for sql in ("FROM menus", "FROM releases", "SELECT post_id, slot, epsilon FROM sanitized_geocodes"):
        assert query(tmp_path / "other/restricted.duckdb", sql).equals(query(finished / "restricted.duckdb", sql))


def test_a_deleted_warehouse_and_other_settings_release_nothing_new(release_from, home, city, released_rows):
    before = released_rows(home)
    for name in ("warehouse.duckdb", "restricted.duckdb", "public.duckdb"):
        (home / name).unlink()
    release_from(city, home, "--set=privacy.epsilon=1", "--set=matching.method=paper")
    assert released_rows(home) == before


def test_late_posts_reuse_the_draw_and_late_authors_use_the_frozen_menu(release_from, query, home, city, released_rows):
    before, menus = released_rows(home), query(home / "restricted.duckdb", "FROM menus")
    posts = city.filter(pl.col("post_id").is_in([row[0] for row in before]))
    late = pl.concat(
        [
            posts.with_columns(post_id="same" + pl.col("post_id"), text=pl.lit("penguins")),
            posts.head(5).with_columns(post_id="new" + pl.col("post_id"), user_id="new" + pl.col("post_id")),
            city.drop_nulls("lat").with_columns(post_id="tag" + pl.col("post_id"), lat=pl.col("lat") + 0.02),
        ]
    )
    release_from(late, home, "--set=privacy.epsilon=2")
    added = released_rows(home) - before
    assert before <= released_rows(home)
    assert {row for row in added if row[0].startswith("same")} == {("same" + row[0], *row[1:]) for row in before}
    assert [row[4] for row in added if row[0].startswith("new")] == [5] * 5
    assert query(home / "restricted.duckdb", "FROM menus").equals(menus)


def test_late_earlier_slots_exceed_no_budget(release, query, fresh):
    release(fresh, "--from=2017-04-14", "--set=privacy.lifetime_budget=25")
    release(fresh)
    assert (most_spent(query, fresh), most_spent(query, fresh, "user_id")) == (15, 25)


def test_an_epsilon_that_nobody_can_pay_is_refused_and_freezes_nothing(release, fresh, finished, released_rows):
    with pytest.raises(PgentError, match="more than the budget of 15"):
        release(fresh, "--set=privacy.epsilon=16")
    release(fresh, "--yes")
    release(fresh, "--set=privacy.epsilon=5")
    assert len(released_rows(fresh)) == len(released_rows(finished))


def test_a_wrong_time_zone_is_refused_and_can_be_mended(pgent, release, fresh, released_rows):
    with pytest.raises(PgentError, match="America/New_York is 14 hours from the area's"):
        pgent("run", "--timezone=America/New_York", "--set=privacy.release=true", "--home", fresh)
    pgent("run", "--timezone=Australia/Melbourne", "--home", fresh)
    assert released_rows(fresh)


def test_releasing_again_is_charged_once_even_if_it_is_cut_short(pgent, cut_short, query, home, released_rows):
    before, charges = released_rows(home), len(query(home / "ledger.duckdb", "FROM charges"))
    again = "release-again", "--from=2017-04-18", "--to=2017-04-18", "--home", home
    assert cut_short("COMMIT", 1, *again)
    assert "nothing new to draw" in pgent(*again)
    assert not list(home.glob("*.wal"))
    assert {(row[1].day, *row[4:]) for row in released_rows(home) - before} == {(18, 10, 2)}
    assert any(row[1].day == 18 for row in released_rows(home) & before)
    assert {row[0] for row in released_rows(home)} == {row[0] for row in before}
    new_draws = query(home / "ledger.duckdb", "FROM draws WHERE edition = 2")
    assert len(query(home / "ledger.duckdb", "FROM charges")) == charges + len(new_draws)
    assert most_spent(query, home) == 15
    pgent(*again, "--set=privacy.epsilon=2")
    assert query(home / "ledger.duckdb", "SELECT max(edition) FROM draws").item() == 3


def test_one_person_under_an_id_and_a_handle_has_one_budget(pgent, release_from, query, city, tmp_path):
    home, posts = tmp_path / "home", city.filter(pl.col("created_at") < dt.datetime(2017, 4, 16, tzinfo=dt.UTC))
    numbered = posts.with_columns(user_name="user_id", user_id=pl.col("user_id").str.replace("synthetic_", "900"))
    release_from(numbered[::2], home)
    (home / "warehouse.duckdb").unlink()
    release_from(posts[1::2].with_columns(pl.col("user_id").str.to_uppercase()), home)
    charges = query(home / "ledger.duckdb", "FROM charges")
    assert charges["user_id"].str.starts_with("SYNTHETIC").any()
    person = pl.col("user_id").str.replace("SYNTHETIC_", "900")
    assert charges.group_by(person, "week").agg(pl.sum("cost"))["cost"].max() == 15_000_000


def test_scaled_counts_stay_level_while_budgets_run_out(pgent, release, query, tmp_path):
    """Each evening for four weeks, 600 of 1,500 authors post from one of two venues."""
    rng, start = np.random.default_rng(0), dt.datetime(2024, 1, 1, 19, tzinfo=dt.UTC)
    venues, habit = [("giraffes", 48.1, 11.55), ("penguins", 48.2, 11.65)], rng.lognormal(0, 0.7, 1500)
    rows = []
    for day in range(28):
        time = start + dt.timedelta(days=day)
        rows += [(f"guide{word}{day}-{n}", time, word, lat, lon) for word, lat, lon in venues for n in range(10)]
        authors = rng.choice(1500, 600, replace=False, p=habit / habit.sum())
        rows += [(f"author{n}", time + dt.timedelta(hours=1), venues[n % 2][0], None, None) for n in authors]
    posts = pl.DataFrame(rows, ["user_id", "created_at", "text", "lat", "lon"], orient="row")
    posts.with_row_index("post_id").write_parquet(tmp_path / "posts.parquet")
    pgent("run", tmp_path / "posts.parquet", "--timezone=UTC", "--home", tmp_path)
    release(tmp_path)
    days = "SELECT slot, sum(authors) AS raw, sum(scaled_authors) AS scaled FROM place_counts GROUP BY slot"
    days = query(tmp_path / "restricted.duckdb", days)
    assert len(days) == 28
    for part in (pl.col("slot").dt.weekday(), pl.col("slot").dt.week()):
        means = days.group_by(part).agg(pl.mean("raw", "scaled"))
        assert means["raw"].min() < 0.6 * means["raw"].max()
        assert means["scaled"].to_list() == pytest.approx([600] * len(means), rel=0.05)


def test_a_planted_string_reaches_no_released_byte_output_or_log(pgent, release, files_with, city, tmp_path, capfd):
    home = tmp_path / "home"
    planted = city.with_columns(user_id=SECRET + pl.col("user_id"), text=pl.col("text") + f" #{SECRET}")
    planted.with_columns(created_at=pl.col("created_at").cast(pl.String).shift(1, fill_value=SECRET)).write_csv(
        tmp_path / "posts.csv"
    )
    printed = pgent("run", tmp_path / "posts.csv", "--home", home) + release(home) + pgent("status", "--home", home)
    assert "Rejected rows: 1 " in printed
    printed += pgent("export", "--out", home / "export.csv", "--home", home) + pgent("release", "sheet", "--home", home)
    assert SECRET not in printed + "".join(capfd.readouterr())
    assert files_with(home, SECRET) == {"warehouse.duckdb", "ledger.duckdb"}


def test_an_unexpected_error_does_not_quote_data(pgent, files_with, home, monkeypatch):
    monkeypatch.setattr("pgent_assets.assets.stages.find_seeds", lambda *_: int(SECRET))
    with pytest.raises(PgentError, match="Unexpected ValueError") as failure:
        pgent("run", "--set=seeds.history_days=5", "--home", home)
    assert SECRET not in str(failure.value)
    assert not files_with(home, SECRET)


def test_the_sheet_needs_only_the_ledger_and_keeps_names_as_text(pgent, home):
    pgent("heatmap", "crowd", "--name=<b>crowd", "--epsilon=0.5", "--home", home)
    for name in ("warehouse", "restricted", "public"):
        (home / f"{name}.duckdb").unlink()
    pgent("release", "sheet", "--home", home)
    page = (home / "release_sheet.html").read_text()
    assert "&lt;b&gt;crowd" in page
    assert "<td>One person, all releases</td><td>45.5</td>" in page  # nine draws at 5, which nobody need have had
    assert "<td>1.6%</td><td>62.2%</td>" in page  # e^0.5 / (e^0.5 + 99) and e^0.5 / (e^0.5 + 1)
    with pytest.raises(PgentError, match="home's own files"):
        pgent("release", "sheet", "--out", home / "ledger.duckdb", "--home", home)
