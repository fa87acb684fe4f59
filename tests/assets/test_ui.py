"""The real web server and daemon, driven by a real browser."""

import datetime as dt
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import polars as pl
import pytest
from filelock import FileLock
from playwright.sync_api import expect

from pgent_assets.home.paths import Home
from pgent_assets.orchestration.instance import open_instance

CHECKOUT = Path(__file__).parents[2]
JOBS = "/locations/pgent_assets.definitions/jobs"


def eventually(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := condition():
                return found
        time.sleep(0.3)
    pytest.fail(f"{condition.__code__} stayed false")


@contextmanager
def serving(*command, stop=signal.SIGTERM, **options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = [sys.executable, "-m", *map(str, command), "--port", str(port)]
    server = subprocess.Popen(arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **options)
    try:
        url = f"http://127.0.0.1:{port}"
        eventually(lambda: "geocodes" in graphql(url, "{ assetNodes { assetKey { path } } }"))
        yield url
    finally:
        server.send_signal(stop)
        assert server.wait(60) == 0


def graphql(url, query):
    request = urllib.request.Request(f"{url}/graphql", query.encode(), {"Content-Type": "application/graphql"})
    return urllib.request.urlopen(request, timeout=60).read().decode()


@pytest.fixture(scope="module")
def server(unreleased, tmp_path_factory):
    """One for all the tests, since it takes seconds to start. Each leaves the home up to date."""
    home = shutil.copytree(unreleased, tmp_path_factory.mktemp("ui") / "home")
    with serving("pgent_assets", "ui", "--home", home) as url:
        yield url, home


@pytest.fixture
def ui(server, page):
    url, home = server
    page.route(lambda address: not address.startswith(url), lambda route: route.abort())
    page.set_default_timeout(120_000)

    def launch(job, slots):
        page.goto(f"{url}{JOBS}/{job}")
        page.get_by_role("button", name="Materialize").first.click()
        page.get_by_placeholder("ex: 2017").fill(slots)
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Launch").click()

    with open_instance(Home(home)) as instance:
        earlier = instance.get_run_ids()

        def runs(job, *statuses):
            chosen = dg.RunsFilter(job_name=job, statuses=[dg.DagsterRunStatus[name] for name in statuses])
            return [run for run in instance.get_runs(chosen) if run.run_id not in earlier]

        def check(asset, name):
            found = instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(dg.AssetKey(asset), name))
            return found.status.name

        def sees(path, text):
            page.goto(url + path)
            page.get_by_text(text).first.wait_for()

        yield SimpleNamespace(url=url, home=home, instance=instance, launch=launch, runs=runs, check=check, sees=sees)


def test_a_changed_setting_then_a_cancelled_backfill_and_its_retry(ui, page, pgent):
    settings = ui.home / "pgent.toml"
    before, section, after = settings.read_text().partition("[matching]")
    settings.write_text(before + section + after.replace("history_days = ", "history_days = 5 # was ", 1))
    eventually(lambda: ui.check("geocodes", "up_to_date") == "FAILED")
    ui.sees("/assets/geocodes?view=partitions&partition=2017-04-18-10:00", "Unsynced")
    ui.sees("/assets/geocodes?view=checks&checkDetail=up_to_date", "0 done, 59 stale, 0 missing")

    with FileLock(Home(ui.home).lock):  # so that the run cannot finish before it is cancelled
        ui.launch("backfill", "[2017-04-10-06:00...2017-04-19-22:00]")
        (run,) = eventually(lambda: ui.runs("backfill", "STARTED"))
        backfill = run.tags["dagster/backfill"]
        page.goto(f"{ui.url}/runs/b/{backfill}")
        page.get_by_role("button", name="expand_more").last.click()
        page.get_by_text("Cancel backfill").click()
        page.get_by_role("button", name="Cancel backfill").click()
        eventually(lambda: ui.instance.get_backfill(backfill).status.name == "CANCELED")
    assert ui.runs("backfill", "CANCELED")

    page.reload()
    page.get_by_role("button", name="expand_more").last.click()
    page.get_by_text("Re-execute from failure").click()
    (retry,) = eventually(lambda: ui.runs("backfill", "SUCCESS", "FAILURE"))
    assert retry.is_success and retry.tags["dagster/parent_backfill_id"] == backfill
    ui.sees("/assets/geocodes?view=checks&checkDetail=up_to_date", "59 done, 0 stale, 0 missing")
    assert "Nothing to do" in pgent("run", "--home", ui.home)


def test_a_bad_inbox_file_fails_and_a_good_one_adds_slots(ui, city):
    later = city.tail(50).with_columns(pl.col("post_id") + "b", pl.col("created_at") + dt.timedelta(days=1))
    later.write_parquet(ui.home / "inbox/later.parquet")
    (ui.home / "inbox/notes.csv").write_text("colour,shape\nred,round\n")
    (run,) = eventually(lambda: ui.runs("catch_up", "FAILURE"))
    ui.sees(f"/runs/{run.run_id}", "notes.csv")
    ui.sees("/assets/posts?view=checks&checkDetail=inbox_files_read", "notes.csv")
    stats = '{ assetNodeOrError(assetKey: {path: ["geocodes"]}) { ... on AssetNode { partitionStats {'
    stats += "numMaterialized numPartitions } } } }"
    eventually(lambda: graphql(ui.url, stats).count(":65") == 2)


def test_a_click_previews_its_link_releases_and_a_retry_does_not(ui, page, released_rows):
    job = "release_posts_spends_budget"
    ui.launch(job, "[2017-04-18-02:00...2017-04-18-22:00]")
    (preview,) = eventually(lambda: ui.runs(job, "SUCCESS", "FAILURE"))
    page.goto(f"{ui.url}/runs/{preview.run_id}")
    expect(page.get_by_text("About to release, into restricted.duckdb")).to_be_in_viewport(timeout=120_000)
    assert preview.is_success and not (ui.home / "restricted.duckdb").exists()

    page.goto(ui.url + page.get_by_role("link", name="playground/setup").get_attribute("href"))
    page.get_by_role("button", name="Launch Run").click()
    real, _ = eventually(lambda: ui.runs(job, "SUCCESS")[1:] and ui.runs(job, "SUCCESS"))
    ui.sees("/assets/sanitized_geocodes?view=partitions", "Materialized (6)")
    assert {row[1].date() for row in released_rows(ui.home)} == {dt.date(2017, 4, 18)}

    page.goto(f"{ui.url}/runs/{real.run_id}")
    page.get_by_role("button", name="Re-execute all").click()
    page.get_by_text("A preview, because this is a retry").wait_for()


def test_a_run_whose_process_is_killed_is_marked_as_failed(server):
    url, home = server
    selector = 'repositoryLocationName: "pgent_assets.definitions", repositoryName: "__repository__"'
    launch = f'mutation {{ launchRun(executionParams: {{selector: {{{selector}, jobName: "find_events"}}}})'
    with FileLock(Home(home).lock), open_instance(Home(home)) as instance:
        run = json.loads(graphql(url, launch + "{ ... on LaunchRunSuccess { run { id } } } }"))["data"]["launchRun"]
        run = run["run"]["id"]
        eventually(lambda: instance.get_run_by_id(run).status.name == "STARTED")
        (start,) = instance.all_logs(run, dg.DagsterEventType.RUN_START)
        os.kill(start.dagster_event.pid, signal.SIGKILL)
        eventually(lambda: instance.get_run_by_id(run).is_failure)


def test_dagster_dev_works_from_the_checkout(tmp_path):
    config = (CHECKOUT / "dagster_home/dagster.yaml").read_text()
    assert config == (CHECKOUT / "pgent_assets/orchestration/dagster.yaml").read_text()
    (tmp_path / "dagster.yaml").write_text(config)
    environment = os.environ | {"DAGSTER_HOME": str(tmp_path), "PGENT_HOME": str(tmp_path / "empty")}
    with serving("dagster", "dev", stop=signal.SIGINT, cwd=CHECKOUT, env=environment) as url:
        assert '"backfill"' in graphql(url, "{ assetNodes { jobNames } }")
