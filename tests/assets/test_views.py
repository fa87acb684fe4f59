"""`evaluate` and `explain`."""

import shutil

import pytest

from pgent_lib.core.errors import PgentError


@pytest.fixture(scope="module")
def evaluated(pgent, finished, tmp_path_factory):
    home = shutil.copytree(finished, tmp_path_factory.mktemp("evaluated") / "home")
    return home, pgent("evaluate", "--home", home)


def test_evaluate_stores_and_prints_scores_and_touches_no_release(evaluated, finished, query, stage_tables):
    home, printed = evaluated
    scores = query(home / "warehouse.duckdb", "FROM evaluation WHERE metric = 'hit_500m' AND author_group = 'all'")
    best = scores.sort("value").row(-1, named=True)
    assert (len(scores), best["method"]) == (7, "ranker")
    assert f"{best['value']:.3f}  {best['low']:.3f}-{best['high']:.3f}" in printed
    assert stage_tables(home) == stage_tables(finished)
    for name in ("ledger.duckdb", "public.duckdb"):
        assert (home / name).read_bytes() == (finished / name).read_bytes()


def test_evaluate_needs_only_posts(pgent, city_file, tmp_path):
    pgent("ingest", city_file, "--home", tmp_path)
    assert "neighbour_vote" in pgent("evaluate", "--home", tmp_path)
    pgent("report", "--home", tmp_path)
    assert "Pick a precision" in (tmp_path / "report.html").read_text()
    assert "changed since" not in (tmp_path / "report.html").read_text()
    pgent("ingest", city_file, "--set=clusters.eps_m=100", "--home", tmp_path)
    pgent("report", "--home", tmp_path)
    assert "changed since" in (tmp_path / "report.html").read_text()
    assert [path.name for path in tmp_path.glob("*.duckdb")] == ["warehouse.duckdb"]


def test_explain_shows_the_stored_guess_and_its_words(pgent, query, finished):
    sql = "FROM geocodes JOIN (SELECT post_id, text FROM posts) USING (post_id) WHERE text LIKE '%scoreboard%'"
    post = query(finished / "warehouse.duckdb", sql).sort("confidence").row(-1, named=True)
    printed = pgent("explain", post["post_id"], "--home", finished)
    assert f"1. {post['lat']:.5f}, {post['lon']:.5f}  probability {post['confidence']:.2f}" in printed
    assert "scoreboard" in printed


def test_explain_says_why_a_post_has_no_guess(pgent, finished, city):
    for post_id, cause in (("nonsense", "No post has"), (city.drop_nulls("lat")["post_id"][0], "has a geotag")):
        with pytest.raises(PgentError, match=cause):
            pgent("explain", post_id, "--home", finished)
