"""The real web server and daemon, driven by a real browser. Each run and reload costs seconds, so there are few."""

import datetime as dt
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress

import dagster as dg
import polars as pl
import pytest
from playwright.sync_api import expect

from pgent_assets.home.paths import Home
from pgent_assets.orchestration.instance import open_instance


def eventually(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := condition():
                return found
        time.sleep(1)
    pytest.fail(f"{condition.__code__} stayed false")


def graphql(url, query):
    request = urllib.request.Request(f"{url}/graphql", query.encode(), {"Content-Type": "application/graphql"})
    return urllib.request.urlopen(request, timeout=60).read().decode()


def ask(url, fields, asset="geocodes"):
    return graphql(
        url, f'{{ assetNodeOrError(assetKey: {{path: ["{asset}"]}}) {{ ... on AssetNode {{ {fields} }} }} }}'
    )


@pytest.fixture(scope="module")
def server(unreleased, tmp_path_factory):
    home = shutil.copytree(unreleased, tmp_path_factory.mktemp("ui") / "home")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = subprocess.Popen([sys.executable, "-m", "pgent_assets", "ui", "--home", home, "--port", str(port)])
    try:
        url = f"http://127.0.0.1:{port}"
        eventually(lambda: "geocodes" in graphql(url, "{ assetNodes { assetKey { path } } }"))
        yield url, home
    finally:
        process.terminate()
        assert process.wait(60) == 0


def test_a_click_previews_a_release_and_its_link_fills_in_the_launchpad(server, page):
    url, home = server
    page.route(lambda address: not address.startswith(url), lambda route: route.abort())
    page.set_default_timeout(120_000)
    page.goto(f"{url}/locations/pgent_assets.definitions/jobs/release_posts_spends_budget")
    page.get_by_role("button", name="Materialize").first.click()
    page.get_by_placeholder("ex: 2017").fill("[2017-04-18-02:00...2017-04-18-22:00]")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Launch").click()
    with open_instance(Home(home)) as instance:
        (run,) = eventually(lambda: instance.get_runs(dg.RunsFilter(job_name="release_posts_spends_budget")))
        page.goto(f"{url}/runs/{run.run_id}")
        expect(page.get_by_text("About to release, into restricted.duckdb")).to_be_in_viewport(timeout=120_000)
        eventually(lambda: instance.get_run_by_id(run.run_id).is_success)
    assert not (home / "restricted.duckdb").exists()
    assert ask(url, "partitionStats { numMaterialized numFailed }", "sanitized_geocodes").count(":0") == 2

    page.goto(url + page.get_by_role("link", name="playground/setup").get_attribute("href"))
    for text in ("spend: true", "range_start: 2017-04-18-02:00", "range_end: 2017-04-18-22:00", "No errors"):
        page.get_by_text(text).first.wait_for()


def test_the_server_follows_new_posts_and_an_edited_setting(server, pgent, city):
    url, home = server
    later = city.tail(50).with_columns(pl.col("post_id") + "b", pl.col("created_at") + dt.timedelta(days=1))
    later.write_parquet(home / "later.parquet")
    pgent("ingest", home / "later.parquet", "--home", home)
    eventually(lambda: ":65" in ask(url, "partitionStats { numPartitions }"))
    state, version = 'staleStatus(partition: "2017-04-18-10:00")', ask(url, "opVersion")
    assert "FRESH" in ask(url, state)

    before, section, after = (home / "pgent.toml").read_text().partition("[matching]")
    (home / "pgent.toml").write_text(before + section + after.replace("history_days = ", "history_days = 5 # was ", 1))
    eventually(lambda: ask(url, "opVersion") != version and "STALE" in ask(url, state))
    with open_instance(Home(home)) as instance:
        check = dg.AssetCheckKey(dg.AssetKey("geocodes"), "up_to_date")
        eventually(
            lambda: (
                "0 done, 59 stale" in instance.get_latest_asset_check_evaluation_record(check).evaluation.description
            )
        )
