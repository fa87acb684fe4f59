"""The real web server and daemon, driven by a real browser."""

import datetime as dt
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
import polars as pl
import pytest

from pgent_assets.definitions import build_definitions
from pgent_assets.home.paths import Home
from pgent_assets.orchestration.instance import open_instance
from pgent_assets.planning import stages

CHECKOUT = Path(__file__).parents[2]
WEEK = "slot >= '2017-04-11' AND slot < '2017-04-18'"


def eventually(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if condition():
                return
        time.sleep(0.5)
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


def test_a_backfill_by_clicking_and_then_a_file_in_the_inbox(
    page, pgent, query, city, city_options, finished, stage_tables, released_rows, tmp_path
):
    last_day = pl.col("created_at") >= dt.datetime(2017, 4, 18, 16, tzinfo=dt.UTC)
    city.filter(~last_day).write_parquet(tmp_path / "archive.parquet")
    pgent("ingest", tmp_path / "archive.parquet", f"--set=city.bbox={city_options[3]}", "--home", tmp_path)
    with serving("pgent_assets", "ui", "--home", tmp_path) as url, open_instance(Home(tmp_path)) as instance:
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page.set_default_timeout(120_000)
        page.goto(f"{url}/locations/pgent_assets.definitions/jobs/backfill")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_placeholder("ex: 2017").fill("[2017-04-11-02:00...2017-04-17-22:00]")
        page.keyboard.press("Enter")
        page.get_by_text("42 partitions").first.wait_for()
        page.get_by_role("button", name="Launch").click()
        eventually(lambda: [run.is_success for run in instance.get_runs(limit=2)] == [True, True])
        page.goto(f"{url}/assets/sanitized_geocodes?view=partitions")
        page.get_by_text("Materialized (42)").wait_for()
        assert stage_tables(tmp_path) == stage_tables(finished, WEEK)

        city.filter(last_day).write_parquet(tmp_path / "inbox/new.parquet")
        eventually(lambda: any(run.is_success for run in instance.get_runs(dg.RunsFilter(job_name="catch_up"))))
        assert {row[0] for row in released_rows(tmp_path)} == {row[0] for row in released_rows(finished)}
        partitions = '{ assetNodeOrError(assetKey: {path: ["geocodes"]}) { ... on AssetNode { partitionKeys } } }'
        eventually(lambda: "2017-04-19-18:00" in graphql(url, partitions))


def test_dagster_dev_works_from_the_checkout(tmp_path):
    config = (CHECKOUT / "dagster_home/dagster.yaml").read_text()
    assert config == (CHECKOUT / "pgent_assets/orchestration/dagster.yaml").read_text()
    (tmp_path / "dagster.yaml").write_text(config)
    environment = os.environ | {"DAGSTER_HOME": str(tmp_path), "PGENT_HOME": str(tmp_path / "empty")}
    with serving("dagster", "dev", stop=signal.SIGINT, cwd=CHECKOUT, env=environment) as url:
        assert '"backfill"' in graphql(url, "{ assetNodes { jobNames } }")


def test_every_table_asset_is_described_with_its_columns(finished):
    graph = build_definitions(Home(finished)).resolve_asset_graph()
    for stage in stages.STAGES:
        asset = graph.get(dg.AssetKey(stage.name))
        assert asset.description == stage.table.description
        assert asset.metadata["dagster/column_schema"].columns[0].description
        assert {key.to_user_string() for key in asset.parent_keys} == {"posts", *(up.name for up in stage.upstream)}


def test_the_schedule_processes_recent_slots_and_leaves_old_archives_alone(pgent, city, finished, query, tmp_path):
    now = dt.datetime.now(dt.UTC)
    live = city.head(500).with_columns(pl.col("created_at") + (now - pl.col("created_at").max()))
    live.write_parquet(tmp_path / "live.parquet")
    pgent("ingest", tmp_path / "live.parquet", "--home", tmp_path)

    def tick(home):
        definitions = build_definitions(Home(home))
        context = dg.build_schedule_context(scheduled_execution_time=now)
        return definitions, definitions.get_schedule_def("closed_slot").evaluate_tick(context).run_requests

    assert not tick(finished)[1]
    definitions, (request,) = tick(tmp_path)
    definitions.get_job_def("catch_up").execute_in_process(request.run_config)
    assert len(query(tmp_path / "public.duckdb", "FROM sanitized_geocodes"))
