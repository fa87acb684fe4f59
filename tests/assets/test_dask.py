"""A real two-worker cluster on loopback."""

import shutil
import subprocess
import sys

import pytest

from pgent_assets.home import limits
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.ingestion.gazetteer_files import load_places
from pgent_assets.planning import batches
from pgent_lib import synthetic
from pgent_lib.core.errors import PgentError

distributed = pytest.importorskip("distributed", reason="needs the dask extra")


def test_workers_give_the_same_tables_even_if_one_is_killed(
    ingested_home, compute, stage_tables, query, tmp_path, monkeypatch
):
    local = shutil.copytree(ingested_home, tmp_path / "local")
    with open_store(Home(local)) as store:
        load_places(store, [synthetic.write_gazetteer(tmp_path / "places.geojson")])
        limits.set_settings(store, {"mentions.keep_fresh": True})
    remote = shutil.copytree(local, tmp_path / "remote")
    with open_store(Home(local)) as store:
        compute(store)

    # One worker is a thread, since a process takes seconds to import the library.
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        worker = "--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1", cluster.scheduler_address
        victim = subprocess.Popen([sys.executable, "-m", "distributed.cli.dask_worker", *worker])
        replace = batches._replace

        def kill_a_worker_midway(batch, *arguments):
            if batch.stage.name == "geocodes":
                victim.kill()
            replace(batch, *arguments)

        monkeypatch.setattr(batches, "_replace", kill_a_worker_midway)
        try:
            cluster.wait_for_workers(2, timeout=120)
            with open_store(Home(remote)) as store:
                limits.set_settings(
                    store, {"compute.dask_scheduler": cluster.scheduler_address, "compute.batch_posts": 400}
                )
                compute(store)
            assert victim.wait(60) < 0
        finally:
            victim.kill()
        assert cluster.scheduler.n_tasks > 10
    assert stage_tables(remote) == stage_tables(local)
    assert len(query(remote / "warehouse.duckdb", "FROM geocodes SEMI JOIN places ON place_name = name"))
    here, there = (query(home / "warehouse.duckdb", "FROM mentions ORDER BY ALL") for home in (local, remote))
    assert len(here) and here.equals(there)


def test_a_wrong_address_is_named(pgent, home):
    with pytest.raises(PgentError, match="No Dask scheduler answers at nonsense://"):
        pgent("run", "--set=compute.dask_scheduler=nonsense://", "--set=seeds.history_days=5", "--home", home)


def test_a_scheduler_without_workers_is_named_at_once_and_then_given_up(fresh, compute, monkeypatch):
    monkeypatch.setattr(batches, "WORKER_TIMEOUT_S", 0.2)
    options, told = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}, []
    with (
        distributed.LocalCluster(n_workers=0, **options) as cluster,
        open_store(Home(fresh), wait=told.append) as store,
    ):
        limits.set_settings(store, {"compute.dask_scheduler": cluster.scheduler_address, "seeds.history_days": 5})
        with pytest.raises(PgentError, match=r"has no workers\. Start one"):
            compute(store)
    assert "has no workers. Waiting" in told[0]
