"""The ledger's limits, and what happens when a file of the home is lost, restored or damaged."""

import shutil

import duckdb
import pytest

from pgent_lib.core.errors import PgentError

FILES = ("warehouse", "restricted", "public")


@pytest.mark.parametrize("accident", ["lost", "emptied", "reverted"])
def test_an_accident_to_the_settings_loosens_no_limit(pgent, query, fresh, accident):
    file = fresh / "pgent.toml"
    pgent("run", "--to=2017-04-10", "--set=privacy.release=true", "--set=privacy.epsilon=1", "--home", fresh)
    looser = file.read_text()
    pgent("run", "--set=privacy.release=false", "--set=privacy.lifetime_budget=2", "--home", fresh)
    file.unlink() if accident == "lost" else file.write_text(looser * (accident == "reverted"))
    spent = "SELECT sum(cost) / 1e6 AS spent FROM charges GROUP BY user_id ORDER BY spent"
    before = query(fresh / "ledger.duckdb", spent)

    pgent("run", "--home", fresh)
    assert query(fresh / "ledger.duckdb", spent).equals(before)
    pgent("release", "posts", "--from=2017-04-11", "--home", fresh)
    after = query(fresh / "ledger.duckdb", spent)["spent"]
    assert after.max() == max(2, before["spent"].max())
    assert len(after) > len(before)
    assert "lifetime_budget = 2" in file.read_text()


def test_the_file_can_tighten_a_limit_and_only_set_raises_it(pgent, query, home):
    file = home / "pgent.toml"
    for budget, in_force in ((10, 10), (40, 10)):
        file.write_text(f"format_version = 3\n[privacy]\nweekly_budget = {budget}\n")
        assert f"of {in_force} a week" in pgent("release", "posts", "--home", home)
    assert "of 20 a week" in pgent("release", "posts", "--set=privacy.weekly_budget=20", "--home", home)
    assert ("weekly_budget", "20") in query(home / "public.duckdb", "FROM meta").rows()


@pytest.mark.parametrize("witness", FILES)
def test_any_one_file_notices_an_older_or_missing_ledger(pgent, home, city, tmp_path, witness):
    backup = shutil.copy(home / "ledger.duckdb", tmp_path)
    pgent("release", "counts", "--by=h3:5", "--epsilon=1", "--home", home)
    for name in set(FILES) - {witness}:
        (home / f"{name}.duckdb").unlink()
    for damage in (lambda: shutil.copy(backup, home), (home / "ledger.duckdb").unlink):
        damage()
        with pytest.raises(PgentError, match=f"{witness}.duckdb knows.*Restore the latest ledger"):
            pgent("run", "--home", home)


def test_the_time_zone_is_frozen_by_a_release(pgent, home):
    settings = (home / "pgent.toml").read_text()
    with pytest.raises(PgentError, match="Keep Australia/Melbourne"):
        pgent("run", "--timezone", "Asia/Tokyo", "--home", home)
    assert (home / "pgent.toml").read_text() == settings
    (home / "pgent.toml").write_text(settings.replace("Australia/Melbourne", "Asia/Tokyo"))
    with pytest.raises(PgentError, match="Keep Australia/Melbourne"):
        pgent("run", "--home", home)


def test_a_truncated_released_file_is_built_again(pgent, query, home, released_rows):
    before = released_rows(home)
    for name in FILES[1:]:
        file = home / f"{name}.duckdb"
        file.write_bytes(file.read_bytes()[:20_000])
    pgent("run", "--home", home)
    assert released_rows(home) == before
    assert len(query(home / "public.duckdb", "FROM guarantee"))


@pytest.mark.parametrize("is_replayed", [False, True])
def test_what_a_reader_wrote_into_a_released_file_does_not_stay(pgent, query, home, is_replayed):
    file = home / "restricted.duckdb"
    with duckdb.connect(file) as reader:
        reader.execute("CREATE TABLE mine AS FROM sanitized_geocodes")
        reader.execute("" if is_replayed else "PRAGMA disable_checkpoint_on_shutdown")
    assert (home / "restricted.duckdb.wal").exists() != is_replayed
    pgent("run", "--home", home)
    assert "mine" not in query(file, "SHOW TABLES")["name"]
