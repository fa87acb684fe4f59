"""`evaluate`, `explain` and `report`."""

import shutil

import duckdb
import pytest

from pgent_lib.core.errors import PgentError

ATTACK = "<script>alert(1)</script><img src=x onerror=alert(2)>"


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
    assert "Precision against recall" in (tmp_path / "report.html").read_text()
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


def open_report(page, file):
    """Returns the list that gathers every error, dialog and request."""
    faults = []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
    page.goto(file.as_uri())
    page.wait_for_selector("body[data-ready]")
    return faults


def test_the_slider_moves_the_map_offline_and_keywords_stay_text(pgent, query, evaluated, page, tmp_path):
    home = shutil.copytree(evaluated[0], tmp_path / "home")
    with duckdb.connect(home / "warehouse.duckdb") as connection:
        connection.execute("UPDATE event_vectors SET keyword = ? || keyword", [ATTACK])
    pgent("heatmap", "crowd", "--set=privacy.weekly_budget=16", "--home", home)
    pgent("report", "--home", home)
    faults = open_report(page, home / "report.html")
    assert "Private" in page.inner_text(".badge")
    assert ATTACK in page.inner_text("#busiest")
    assert ATTACK in page.inner_text("#in-slot")

    events = query(home / "warehouse.duckdb", "SELECT slot, count(DISTINCT cluster_id) FROM event_vectors GROUP BY 1")
    slots = query(home / "warehouse.duckdb", "SELECT DISTINCT slot FROM progress ORDER BY slot")["slot"].to_list()
    shown = "Bokeh.documents.map(d => d.get_model_by_name('events filter')).find(Boolean).indices.length"
    for slot, count in events.sort("slot").head(4).rows():
        page.locator("#slot").fill(str(slots.index(slot)))
        assert f"{slot.day} Apr 2017, {slot:%H:%M}" in page.inner_text("#slot-label")
        assert page.evaluate(shown) == page.locator("#in-slot li").count() == count
    for part in ("#map", "#timeline", "#precision", "#calibration", "#utility"):
        assert page.locator(f"{part} canvas").count()
    assert page.locator("img").count() == 1
    assert not faults


def test_the_public_report_needs_the_public_file_alone(pgent, finished, page, tmp_path):
    shutil.copy(finished / "public.duckdb", tmp_path)
    pgent("report", "--public", "--out", tmp_path / "page.html", "--home", tmp_path)
    faults = open_report(page, tmp_path / "page.html")
    assert "Public" in page.inner_text(".badge")
    assert "authors" in page.inner_text("#in-slot")
    assert not faults
