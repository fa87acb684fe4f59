"""The ledger and the public file."""

import csv
import json
import shutil
import stat

import polars as pl
import pytest

from pgent_lib.core.errors import PgentError

SECRET = "qzxsecretqzx"


def most_spent(query, home, account="user_id, week"):
    sql = f"SELECT max(spent) / 1e6 FROM (SELECT sum(cost) AS spent FROM charges GROUP BY {account})"
    return query(home / "ledger.duckdb", sql).item()


def run_on(pgent, posts, home, *options):
    posts.write_parquet(home.with_suffix(".parquet"))
    return pgent("run", home.with_suffix(".parquet"), *options, "--home", home)


def test_each_authors_first_three_slots_of_the_week_are_released_with_one_draw_each(finished, query):
    posts = query(finished / "warehouse.duckdb", "SELECT post_id, user_id, slot FROM posts WHERE lat IS NULL")
    rows = query(finished / "public.duckdb", "FROM sanitized_geocodes")
    with_menu = query(finished / "public.duckdb", "SELECT slot FROM releases")
    turn = pl.col("slot").rank("dense").over("user_id", pl.col("slot").dt.week())
    assert set(rows["post_id"]) == set(posts.filter(turn <= 3).join(with_menu, on="slot")["post_id"])
    assert rows.join(posts, on="post_id").group_by("user_id", "slot").n_unique()["lat"].max() == 1
    assert rows.equals(rows.sort("slot", "post_id"))
    assert most_spent(query, finished) == 15


def test_only_the_public_file_can_be_read_by_others(finished):
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in finished.iterdir()}
    assert [modes[name] for name in ("warehouse.duckdb", "ledger.duckdb", "dagster")] == [0o600, 0o600, 0o700]
    assert modes["public.duckdb"] == 0o644


def test_two_fresh_homes_give_different_draws(pgent, city, city_options, finished, public_rows, tmp_path):
    run_on(pgent, city, tmp_path / "other", *city_options)
    assert public_rows(tmp_path / "other") != public_rows(finished)


def test_rewriting_every_text_changes_no_menu_and_no_rows_existence(
    pgent, query, city, city_options, finished, tmp_path
):
    texts = pl.Series(["", "RT @someone: a repost", "giraffes at Melbourne Zoo", "long " * 9000])
    rewritten = pl.when(pl.col("lat").is_null()).then(texts[[n % 4 for n in range(len(city))]]).otherwise("text")
    run_on(pgent, city.with_columns(text=rewritten), tmp_path / "other", *city_options)
    for sql in ("FROM menus", "FROM releases", "SELECT post_id, slot, epsilon FROM sanitized_geocodes"):
        assert query(tmp_path / "other/public.duckdb", sql).equals(query(finished / "public.duckdb", sql))


def test_a_deleted_warehouse_and_other_settings_publish_nothing_new(pgent, home, city_file, public_rows):
    before = public_rows(home)
    for name in ("warehouse.duckdb", "public.duckdb"):
        (home / name).unlink()
    pgent("run", city_file, "--set=privacy.epsilon=1", "--set=matching.method=paper", "--home", home)
    assert public_rows(home) == before


def test_late_posts_reuse_the_draw_and_late_authors_use_the_frozen_menu(pgent, query, home, city, public_rows):
    before, menus = public_rows(home), query(home / "public.duckdb", "FROM menus")
    posts = city.filter(pl.col("post_id").is_in([row[0] for row in before]))
    late = pl.concat(
        [
            posts.with_columns(post_id="same" + pl.col("post_id"), text=pl.lit("penguins")),
            posts.head(5).with_columns(post_id="new" + pl.col("post_id"), user_id="new" + pl.col("post_id")),
            city.drop_nulls("lat").with_columns(post_id="tag" + pl.col("post_id"), lat=pl.col("lat") + 0.02),
        ]
    )
    run_on(pgent, late, home, "--set=privacy.epsilon=2")
    added = public_rows(home) - before
    assert before <= public_rows(home)
    assert {row for row in added if row[0].startswith("same")} == {("same" + row[0], *row[1:]) for row in before}
    assert [row[4] for row in added if row[0].startswith("new")] == [5] * 5
    assert query(home / "public.duckdb", "FROM menus").equals(menus)


def test_late_earlier_slots_do_not_exceed_the_budget(pgent, query, city, city_options, tmp_path):
    for part in (city[len(city) // 3 :], city):
        run_on(pgent, part, tmp_path / "home", *city_options)
    assert most_spent(query, tmp_path / "home") == 15


def test_the_lifetime_budget_stops_releases(pgent, query, city, city_options, tmp_path):
    run_on(pgent, city, tmp_path / "home", *city_options, "--set=privacy.lifetime_budget=20")
    assert most_spent(query, tmp_path / "home", "user_id") == 20


def test_tuning_without_releasing_leaves_no_ledger(pgent, city, tmp_path):
    assert "privacy.release is false" in run_on(pgent, city, tmp_path / "home", "--set=privacy.release=false")
    assert [path.name for path in (tmp_path / "home").glob("*.duckdb")] == ["warehouse.duckdb"]


def test_releasing_again_is_charged_and_spares_those_without_budget(pgent, query, home, public_rows):
    before = public_rows(home)
    charges = len(query(home / "ledger.duckdb", "FROM charges"))
    pgent("release-again", "--from=2017-04-18", "--to=2017-04-18", "--home", home)
    redrawn = public_rows(home) - before
    assert {(row[1].day, *row[4:]) for row in redrawn} == {(18, 10, 2)}
    assert any(row[1].day == 18 for row in public_rows(home) & before)
    assert {row[0] for row in public_rows(home)} == {row[0] for row in before}
    new_draws = query(home / "ledger.duckdb", "FROM draws WHERE edition = 2")
    assert len(query(home / "ledger.duckdb", "FROM charges")) == charges + len(new_draws)
    assert most_spent(query, home) == 15


def test_a_public_file_without_its_ledger_is_a_refusal(pgent, home, city, tmp_path):
    backup = shutil.copy(home / "ledger.duckdb", tmp_path)
    pgent("forget", city["user_id"][0], "--home", home)
    for damage in (lambda: shutil.copy(backup, home), (home / "ledger.duckdb").unlink):
        damage()
        with pytest.raises(PgentError, match="Restore the latest ledger"):
            pgent("run", "--home", home)


def test_the_time_zone_is_frozen_by_a_release(pgent, home):
    settings = (home / "pgent.toml").read_text()
    with pytest.raises(PgentError, match="Keep Australia/Melbourne"):
        pgent("run", "--timezone", "Asia/Tokyo", "--home", home)
    assert (home / "pgent.toml").read_text() == settings
    (home / "pgent.toml").write_text(settings.replace("Australia/Melbourne", "Asia/Tokyo"))
    with pytest.raises(PgentError, match="Keep Australia/Melbourne"):
        pgent("run", "--home", home)


def test_a_planted_string_reaches_no_public_byte_output_or_log(pgent, city, tmp_path, capfd):
    home = tmp_path / "home"
    planted = city.with_columns(user_id=SECRET + pl.col("user_id"), text=pl.col("text") + f" #{SECRET}")
    planted.with_columns(created_at=pl.col("created_at").cast(pl.String).shift(1, fill_value=SECRET)).write_csv(
        tmp_path / "posts.csv"
    )
    printed = pgent("run", tmp_path / "posts.csv", "--home", home) + pgent("status", "--home", home)
    assert "Rejected rows: 1 " in printed
    assert SECRET.encode() in (home / "ledger.duckdb").read_bytes()  # the search can find it
    for suffix in ("csv", "parquet", "geojson"):
        printed += pgent("export", "--out", home / f"export.{suffix}", "--home", home)
    assert SECRET not in printed + "".join(capfd.readouterr())
    for file in home.rglob("*"):
        if file.is_file() and file.name not in ("warehouse.duckdb", "ledger.duckdb"):
            assert SECRET.encode() not in file.read_bytes(), file


def test_an_unexpected_error_does_not_quote_data(pgent, home, monkeypatch):
    monkeypatch.setattr("pgent_assets.assets.events.find_seeds", lambda *_: int(SECRET))
    with pytest.raises(PgentError, match="Unexpected ValueError") as failure:
        pgent("run", "--set=seeds.history_days=5", "--home", home)
    assert SECRET not in str(failure.value)
    assert not any(SECRET.encode() in file.read_bytes() for file in (home / "dagster").rglob("*") if file.is_file())


def test_exports_hold_the_public_rows_and_keep_ids_as_text(pgent, query, city, tmp_path):
    home = tmp_path / "home"
    run_on(pgent, city.head(800).with_columns(post_id="=1+" + pl.col("post_id")), home)
    rows = query(home / "public.duckdb", "FROM sanitized_geocodes")
    for suffix in ("csv", "parquet", "geojson"):
        pgent("export", "--out", tmp_path / f"out.{suffix}", "--home", home)
    assert pl.read_parquet(tmp_path / "out.parquet").equals(rows.sort("post_id"))
    cells = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert {row["post_id"] for row in cells} == set("'" + rows["post_id"])
    features = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert {f["properties"]["post_id"]: f["geometry"] and f["geometry"]["coordinates"] for f in features} == {
        post_id: lat and [lon, lat] for post_id, _, lat, lon, *_ in rows.rows()
    }


def test_a_plain_run_never_finishes_a_release_again(pgent, home, public_rows):
    pgent("release-again", "--from=2017-04-10", "--to=2017-04-13", "--home", home)
    before = public_rows(home)
    pgent("run", "--set=privacy.weekly_budget=30", "--home", home)
    assert before < public_rows(home)


def test_an_epsilon_beyond_the_budget_freezes_nothing(pgent, city, city_options, finished, public_rows, tmp_path):
    assert "more than the budget" in run_on(pgent, city, tmp_path / "home", *city_options, "--set=privacy.epsilon=16")
    assert not public_rows(tmp_path / "home")
    pgent("run", "--set=privacy.epsilon=5", "--home", tmp_path / "home")
    assert len(public_rows(tmp_path / "home")) == len(public_rows(finished))


def test_the_budget_is_published_and_outlives_the_settings_file(pgent, query, city, public_rows, tmp_path):
    home = tmp_path / "home"
    run_on(pgent, city.head(900), home, "--set=privacy.weekly_budget=5")
    assert query(home / "public.duckdb", "FROM meta WHERE key = 'weekly_budget'")["value"].item() == "5"
    (home / "pgent.toml").unlink()
    pgent("run", "--home", home)
    assert most_spent(query, home) == 5


def test_an_export_that_renames_released_authors_is_refused(pgent, home, city, public_rows):
    before = public_rows(home)
    numbered = city.with_columns(user_name="user_id", user_id=pl.col("user_id").str.replace("synthetic_", "900"))
    with pytest.raises(PgentError, match="released under another author id"):
        run_on(pgent, numbered, home)
    run_on(pgent, numbered, home, "--set=reading.user_id_column=user_name")
    assert public_rows(home) == before


def test_an_author_is_forgotten_by_handle_in_every_kind_of_export(pgent, query, city, city_file, tmp_path):
    home, theirs = tmp_path / "home", set(city.filter(user_id="synthetic_7")["post_id"])
    numbered = city.with_columns(user_name="user_id", user_id=pl.col("user_id").str.replace("synthetic_", "900"))
    run_on(pgent, numbered, home, "--set=privacy.release=false")
    assert f"Erased {len(theirs)} posts" in pgent("forget", "@Synthetic_7", "--home", home)
    pgent("ingest", city_file, "--home", home)
    assert set(query(home / "warehouse.duckdb", "FROM posts")["post_id"]) == set(city["post_id"]) - theirs
    assert "Nothing is stored for argument 1" in pgent("forget", "nobody", "--home", home)
