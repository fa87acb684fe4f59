"""A real two-worker cluster on loopback."""

import os
import signal

import pytest

from pgent_assets.planning import computing
from pgent_lib import synthetic
from pgent_lib.core.errors import PgentError

distributed = pytest.importorskip("distributed", reason="needs the dask extra")


def test_workers_give_the_same_tables_even_if_one_is_killed(
    pgent, city_file, city_options, fresh, stage_tables, query, tmp_path, monkeypatch
):
    places = "--places", synthetic.write_gazetteer(tmp_path / "places.geojson")
    pgent("run", *places, "--home", fresh)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        victims = list(client.run(os.getpid).values())[:1]
        replace = computing._replace

        def kill_a_worker_midway(batch, *arguments):
            if batch.stage.name == "geocodes" and victims:
                os.kill(victims.pop(), signal.SIGKILL)
            replace(batch, *arguments)

        monkeypatch.setattr(computing, "_replace", kill_a_worker_midway)
        remote = f"--set=compute.dask_scheduler={cluster.scheduler_address}", "--set=compute.batch_posts=400"
        pgent("run", city_file, *city_options, *places, *remote, "--home", tmp_path)
        assert not victims
        assert cluster.scheduler.n_tasks > 10
    assert stage_tables(tmp_path) == stage_tables(fresh)
    assert len(query(tmp_path / "warehouse.duckdb", "FROM geocodes SEMI JOIN places ON place_name = name"))


def test_a_wrong_address_is_named(pgent, home):
    with pytest.raises(PgentError, match="No Dask scheduler answers at nonsense://"):
        pgent("run", "--set=compute.dask_scheduler=nonsense://", "--set=seeds.history_days=5", "--home", home)
