"""Real processes that are killed, starved of disk, interrupted, or made to share a home."""

import ctypes
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pytest
from dagster import AssetKey

from pgent_assets.home.database import Connection
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.orchestration.instance import open_instance

SABOTEUR = Path(__file__).parents[1] / "saboteur.py"


def start(*arguments, program=("-m", "pgent_assets"), **options):
    options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    command = [sys.executable, *program, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


@pytest.fixture
def run(city_file, city_options, tmp_path):
    return (
        "run",
        city_file,
        *city_options,
        "--set=compute.batch_posts=900",
        "--set=privacy.release=true",
        "--home",
        tmp_path,
    )


@pytest.fixture
def assert_recovers(pgent, query, run, finished, stage_tables, released_rows, tmp_path):
    def recover():
        for file in tmp_path.glob("[a-z]*.duckdb"):
            assert len(query(file, "FROM meta"))
        ledger = tmp_path / "ledger.duckdb"
        draws = set(query(ledger, "FROM draws").rows()) if ledger.exists() else set()
        pgent(*run)
        assert stage_tables(tmp_path) == stage_tables(finished)
        assert {row[0] for row in released_rows(tmp_path)} == {row[0] for row in released_rows(finished)}
        assert draws <= set(query(ledger, "FROM draws").rows())
        charges = "FROM charges ORDER BY ALL"
        assert query(ledger, charges).equals(query(finished / "ledger.duckdb", charges))
        with open_instance(Home(tmp_path)) as instance:
            assert all(run.is_finished for run in instance.get_runs())
            slots = len(query(ledger, "FROM progress"))
            assert len(instance.get_materialized_partitions(AssetKey("sanitized_geocodes"))) == slots

    return recover


def test_kill_9_at_every_kind_of_write(run, cut_short, assert_recovers):
    for marker, count in [
        ("ATTACH", 1),
        ("INSERT INTO posts", 1),
        ("INSERT INTO warehouse.geocodes", 2),
        ("INSERT INTO ledger.draws", 1),
        ("INSERT INTO restricted.sanitized_geocodes", 1),
    ]:
        assert cut_short(marker, count, *run), marker
    assert_recovers()


def test_ctrl_c(run, assert_recovers):
    process = start(int(signal.SIGINT), "INSERT INTO warehouse.geocodes", 2, *run, program=(SABOTEUR,))
    _, errors = process.communicate()
    assert process.returncode != 0
    assert "interrupted" in errors
    assert "Traceback" not in errors
    assert_recovers()


def test_ctrl_c_inside_duckdb_stops_the_whole_run(fresh, query):
    program = """if True:
        import os, signal, threading
        from pgent_assets.cli import main
        from pgent_assets.planning.batches import Batch

        def slow(batch):
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
            Batch.geotags = geotags
            batch.store.rows("SELECT sum(hash(range)) FROM range(200000000)")

        geotags, Batch.geotags = Batch.geotags, slow
        main()"""
    before = query(fresh / "warehouse.duckdb", "FROM progress ORDER BY ALL")
    _, errors = start("run", "--set=clusters.eps_m=300", "--home", fresh, program=("-c", program)).communicate()
    assert errors.splitlines()[1:] == [
        "Error: The run was interrupted. Finished slots are kept; run it again to go on."
    ]
    assert query(fresh / "warehouse.duckdb", "FROM progress ORDER BY ALL").equals(before)


def test_a_read_only_home_answers_and_refuses_to_run(home):
    def obey_permissions():
        ctypes.CDLL(None).prctl(24, 1)  # root gives up overriding them: PR_CAPBSET_DROP of CAP_DAC_OVERRIDE

    def attempt(*arguments):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(home / "cache")}
        return "".join(start(*arguments, "--home", home, preexec_fn=obey_permissions, env=environment).communicate())

    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    assert "59 done" in attempt("status")
    assert "is read-only" in attempt("run")


@pytest.mark.parametrize("kilobytes", [100, 1500])
def test_a_full_disk(run, assert_recovers, kilobytes):
    """A limit on file size makes writes fail as a full disk does, and needs no privileges."""
    process = start(*run, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (kilobytes * 1024,) * 2))
    _, errors = process.communicate()
    assert process.returncode != 0
    assert errors.splitlines()[-1].startswith("Error: The disk is full"), errors
    assert_recovers()


def test_the_builder_of_a_released_file_can_spill_first_and_leaves_nothing(tmp_path):
    home = Home(tmp_path)
    with open_store(home), duckdb.connect() as connection:
        builder = Connection(connection)
        builder.confine(home.spill / "restricted", 20)
        builder.execute("CREATE TABLE numbers AS SELECT hash(range) FROM range(5000000)")
        assert list((home.spill / "restricted").iterdir())
    assert not home.spill.exists()


def test_a_disk_with_no_room_for_a_geopackage_is_named(fresh, tmp_path):
    export = "export", "--table=geocodes", "--out", tmp_path / "g.gpkg", "--home", fresh
    program = "-B", "-m", "pgent_assets"  # or the limit would cut cached bytecode short
    process = start(
        *export, program=program, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000,) * 2)
    )
    assert "disk may be full" in process.communicate()[1]
    assert not (tmp_path / "g.gpkg").exists()


def test_a_refusal_inside_a_run_prints_only_its_message(tmp_path):
    (tmp_path / "notes.csv").write_text("colour,shape\nred,round\n")
    _, errors = start("ingest", tmp_path / "notes.csv", "--home", tmp_path).communicate()
    assert errors.startswith("Error: Cannot read") and len(errors.splitlines()) == 1


def test_two_runs_at_once_queue(run, assert_recovers):
    processes = [start(*run), start(*run)]
    outputs = ["".join(process.communicate()) for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert sorted("Nothing to do" in output and "Another run is working" in output for output in outputs) == [
        False,
        True,
    ]
    assert_recovers()


def test_an_analyst_in_the_warehouse_makes_the_run_wait_and_say_why(home):
    with duckdb.connect(home / "warehouse.duckdb", read_only=True):
        process = start("run", "--home", home)
        assert "warehouse.duckdb open. Waiting" in process.stderr.readline()
        time.sleep(0.5)
        assert process.poll() is None
    assert process.wait() == 0


@pytest.mark.parametrize("read_only", [True, False])
def test_an_analyst_in_a_released_file_blocks_nothing(home, released_rows, read_only):
    before = len(released_rows(home))
    with duckdb.connect(home / "restricted.duckdb", read_only=read_only) as analyst:
        process = start("release", "posts", "--set=privacy.weekly_budget=30", "--home", home)
        assert process.wait(120) == 0, process.stderr.read()
        assert analyst.sql("SELECT count(*) FROM sanitized_geocodes").fetchall() == [(before,)]
    assert len(released_rows(home)) > before


def test_help_and_status_import_nothing_heavy(finished):
    # Adding up a person's charges, over their ids, takes Polars.
    for arguments, needed in ((["--help"], set()), (["status", "--home", finished], {"polars"})):
        _, imports = start(*arguments, program=("-X", "importtime", "-m", "pgent_assets")).communicate()
        names = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
        assert "click" in names
        assert not names & {"dagster", "polars", "numba", "spacy", "pandas"} - needed
