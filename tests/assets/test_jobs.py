"""The UI's jobs and catalog."""

import re
import shutil
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import dagster as dg
import pytest
import yaml

from pgent_assets.cli import pgent as command_line
from pgent_assets.definitions import build_definitions
from pgent_assets.home import limits
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.orchestration.graph import SPENDING
from pgent_assets.orchestration.instance import open_instance
from pgent_assets.orchestration.internals import RANGE, RESUMING
from pgent_assets.orchestration.ui_terms import JOB_OF_COMMAND, in_ui_terms
from pgent_assets.planning import products, stages
from pgent_assets.planning.stages import lineage
from pgent_lib import synthetic

MANUAL = (Path(__file__).parents[2] / "docs/operation.md").read_text()
CHECKED = dg.DagsterEventType.ASSET_CHECK_EVALUATION.value
TUESDAY = dict(zip(RANGE, ["2017-04-18-02:00", "2017-04-18-22:00"], strict=True))


@pytest.fixture(scope="module")
def definitions(unreleased):
    return build_definitions(Home(unreleased))


def launch(home, job, tags=None, own_assets=None, **config):
    """The run's log, after "ok" or the cause of its failure."""
    with open_instance(Home(home)) as instance:
        result = (
            build_definitions(Home(home), own_assets)
            .resolve_job_def(job)
            .execute_in_process(
                {"ops": {op: {"config": values} for op, values in config.items()}},
                instance,
                raise_on_error=False,
                tags=tags,
            )
        )
        log = "\n".join(event.user_message or event.message for event in instance.all_logs(result.run_id))
    causes = [event.step_failure_data.user_failure_data.description for event in result.get_step_failure_events()]
    return "\n".join([*(causes or ["ok"]), log])


def fields(job):
    return {
        name: field
        for op in job.graph.iterate_op_defs()
        for name, field in getattr(op.config_schema.config_type, "fields", {}).items()
    }


def test_each_job_is_documented_and_says_if_it_spends(definitions):
    jobs = [job for job in definitions.resolve_all_job_defs() if not job.name.startswith("__")]
    assert len(jobs) > 10
    for job in jobs:
        assert job.description and f"`{job.name}`" in MANUAL, job.name
        assert all(field.description for field in fields(job).values()), job.name
        assert all(yaml.safe_load(name) == name for name in fields(job)), job.name
        assets = {key.to_user_string() for key in job.asset_layer.executable_asset_keys}
        spends = job.name.endswith("_spends_budget")
        assert bool(assets & SPENDING) == ("`spend: true`" in job.description) == ("spend" in fields(job)) == spends
        assert not spends or fields(job)["spend"].default_value is False


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("count_by_area", "counts"),
        ("release_counts_spends_budget", "release counts"),
        ("evaluate", "evaluate"),
        ("write_report", "report"),
        ("export", "export"),
    ],
)
def test_a_jobs_defaults_are_its_commands(definitions, job, words):
    command = command_line
    for word in words.split():
        command = command.get_command(None, word)
    options = command.make_context(words, [], resilient_parsing=True).params
    own = {name: field for name, field in fields(definitions.resolve_job_def(job)).items() if name in options}
    assert own
    own.pop("table", None)  # the job's is the table that may be published
    for name, field in own.items():
        assert ((field.default_provided and field.default_value) or None) == (options[name] or None), name


def test_lineage_and_descriptions_come_from_the_declarations(definitions):
    graph = definitions.resolve_asset_graph()
    for declared in (*stages.STAGES, *products.PRODUCTS):
        asset = graph.get(dg.AssetKey(declared.name))
        assert {key.to_user_string() for key in asset.parent_keys} == set(lineage(declared))
    for key in graph.get_all_asset_keys():
        assert graph.get(key).is_materializable and graph.get(key).description, key
        assert ("`spend: true`" in graph.get(key).description) == (key.to_user_string() in SPENDING)


@pytest.mark.parametrize("job", ["add_places", "load_readings"])
def test_a_job_with_nothing_to_read_fails(fresh, job):
    assert re.match("No .* named. In the Launchpad", launch(fresh, job))


def test_a_release_job_logs_the_commands_preview_and_refuses_its_mistakes(pgent, fresh, query):
    def release(**config):
        return launch(fresh, "release_posts_spends_budget", TUESDAY, sanitized_geocodes=config | {"spend": True})

    printed = pgent("release", "posts", "--from=2017-04-18", "--to=2017-04-18", "--dry-run", "--home", fresh)
    preview = re.search("About to release.*keep it private", printed, re.DOTALL)[0]
    dry = release(dry_run=True)
    assert dry.startswith("ok") and "because `dry_run` is set" in dry and preview in dry
    assert re.match("ok.*would be refused. Unknown setting", release(dry_run=True, settings={"a.b": 1}), re.DOTALL)
    assert release(settings={"privacy.epsilon": 19}).startswith("Nothing was released. Nobody can pay")
    assert query(fresh / "ledger.duckdb", "FROM charges").is_empty()


@pytest.mark.parametrize(
    ("job", "asset", "config", "tags"),
    [
        ("release_posts_spends_budget", "sanitized_geocodes", {}, {"dagster/partition": "2017-04-18-18:00"}),
        ("release_counts_spends_budget", "area_counts", {"by": "h3:6", "epsilon": 2, "name": "a&b: 'é' #1"}, {}),
        ("release_maps_spends_budget", "heatmaps", {"kind": "crowd"}, {}),
    ],
)
def test_a_preview_changes_nothing_and_its_link_releases_the_same(fresh, job, asset, config, tags):
    config, settings = config | {"settings": {"privacy.epsilon": 5}}, (fresh / "pgent.toml").read_text()
    assert "because `spend` is off" in launch(fresh, job, tags, **{asset: config})
    assert not (fresh / "ledger.duckdb").exists() and (fresh / "pgent.toml").read_text() == settings
    with open_instance(Home(fresh)) as instance:
        assert not instance.get_latest_materialization_event(dg.AssetKey(asset))
        log = instance.all_logs(instance.get_runs()[0].run_id)
    events = [entry.dagster_event for entry in log if entry.is_dagster_event]
    assert [event.event_specific_data.passed for event in events if event.event_type_value == CHECKED] == [True]

    shown = events[-3]  # after it, Dagster only says that the steps and the run have ended
    link = urlsplit(shown.engine_event_data.metadata["Release it"].url)
    (_, text), *pairs = parse_qsl(link.query)
    values = [value for _, value in pairs]
    assert f"/jobs/{job}/" in link.path and dict(zip(values[::2], values[1::2], strict=True)) == tags
    assert yaml.safe_load(text) == {"ops": {asset: {"config": config | {"spend": True}}}}
    real = launch(fresh, job, tags, **{asset: config | {"spend": True}})
    assert real.startswith("ok") and shown.message.partition("\n")[2] in real
    assert (fresh / "ledger.duckdb").exists() and "epsilon = 5" in (fresh / "pgent.toml").read_text()


def test_no_selection_retry_or_ordinary_job_spends(fresh):
    assert "does not change privacy" in launch(
        fresh, "catch_up", ingest_and_materialize={"settings": {"privacy.release": True}}
    )
    job = build_definitions(Home(fresh)).resolve_implicit_global_asset_job_def()
    with open_instance(Home(fresh)) as instance:
        lineage = [dg.AssetKey("geocodes"), dg.AssetKey("sanitized_geocodes")]
        assert job.execute_in_process(instance=instance, asset_selection=lineage, tags=TUESDAY).success
    retried = TUESDAY | {"dagster/parent_backfill_id": "earlier"}
    log = launch(fresh, "release_posts_spends_budget", retried, sanitized_geocodes={"spend": True})
    assert log.startswith("ok") and "because this is a retry" in log
    assert not (fresh / "ledger.duckdb").exists()


def test_a_backfill_recomputes_its_slots_unless_it_resumes_a_failed_one(fresh, monkeypatch):
    computed = []
    monkeypatch.setattr("pgent_assets.assets.stages.compute_slots", lambda *given: computed.append(len(given[2])))
    job = build_definitions(Home(fresh)).resolve_job_def("backfill")
    with open_instance(Home(fresh)) as instance:
        for tags in (TUESDAY, TUESDAY | {RESUMING: "true"}):
            job.execute_in_process(instance=instance, asset_selection=[dg.AssetKey("seeds")], tags=tags)
    assert computed == [6, 0]


def test_a_cancelled_backfill_leaves_no_slot_upstream_as_failed(fresh, monkeypatch):
    with open_store(Home(fresh)) as store:
        limits.set_settings(store, {"seeds.history_days": 5})
    definitions = build_definitions(Home(fresh))
    with open_instance(Home(fresh)) as instance:

        def cancel(*_):
            instance.report_run_canceling(instance.get_runs(limit=2)[1])
            raise dg.DagsterExecutionInterruptedError  # as Dagster's handler of the signal does

        monkeypatch.setattr("pgent_assets.assets.stages.compute_slots", cancel)
        definitions.resolve_job_def("backfill").execute_in_process(
            instance=instance, asset_selection=[dg.AssetKey("geocodes")], tags=TUESDAY, raise_on_error=False
        )
        assert [run.status.name for run in instance.get_runs(limit=2)] == ["CANCELED"] * 2
        for stage in stages.ancestors(stages.GEOCODES):
            asset = definitions.resolve_asset_graph().get(dg.AssetKey(stage.name))
            shown = instance.get_status_by_partition(asset.key, list(TUESDAY.values()), asset.partitions_def)
            assert {status.name for status in shown.values()} == {"MATERIALIZED"}, stage.name


def test_the_job_that_counts_computes_missing_slots(ingested_home, tmp_path, query):
    home = shutil.copytree(ingested_home, tmp_path / "home")
    day = {"by": "h3:6", "period": "day", "first_day": "2017-04-11", "last_day": "2017-04-11"}
    assert launch(home, "count_by_area", counts=day).startswith("ok")
    assert query(home / "warehouse.duckdb", "FROM counts")["located"].sum() > 0
    assert "Give `by` a file of polygons" in launch(home, "count_by_area", counts=day | {"by": "nowhere"})


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("Narrow --from and --to.", "Narrow `first_day` and `last_day`."),
        ("Use --set reading.quoting=doubled.", "Use the setting reading.quoting=doubled."),
        ("Give --city NAME or --bbox W,S,E,N.", "Give the setting city.name NAME or the setting city.bbox W,S,E,N."),
        ("Try `pgent places add FILE --name-column NAME`.", "Try the job add_places and `name_column` NAME."),
        ("Try `pgent places fetch` or `pgent run FILE...`.", "Try the job add_places and `fetch` or the job catch_up."),
        ("Use `pgent not-places --all` on a--b/--c.csv", "Use `pgent not-places --all` on a--b/--c.csv"),
    ],
)
def test_errors_name_fields_settings_and_jobs(definitions, said, shown):
    assert in_ui_terms(said) == shown
    assert in_ui_terms("Check --bbox.", ["bbox"]) == "Check `bbox`."
    assert set(JOB_OF_COMMAND.values()) <= {job.name for job in definitions.jobs}


def test_a_sensor_map_rests_on_todays_reading_settings(tmp_path, query):
    rows = [f"p{number},2024-01-01T03:00Z,0.05,10.05,1,2\n" for number in range(3)]
    (tmp_path / "air.csv").write_text("".join(["contributor,time,lat,lon,value,ozone\n", *rows]))
    home, box = tmp_path / "home", {"kind": "sensor", "bbox": [10, 0, 10.2, 0.2], "range": [0, 5], "epsilon": 1}
    assert launch(home, "load_readings", readings={"files": [str(tmp_path / "air.csv")]}).startswith("ok")
    for settings, value in (({"reading.value_column": "ozone"}, 2), ({}, 1)):
        assert "read again" in launch(home, "release_maps_spends_budget", heatmaps=box | {"settings": settings})
        assert query(home / "warehouse.duckdb", "FROM readings")["value"].to_list() == [value] * 3


def test_from_districts_to_files_by_jobs_alone(fresh):
    by = str(synthetic.write_districts(fresh / "districts.geojson"))
    release = {"by": by, "epsilon": 2, "spend": True}
    assert launch(fresh, "count_by_area", counts={"by": by}).startswith("ok")
    assert launch(fresh, "release_counts_spends_budget", area_counts=release).startswith("ok")
    assert "may be published" in launch(fresh, "export", export_table={"out": "counts.csv"})
    assert launch(fresh, "write_release_sheet").startswith("ok")
    assert (fresh / "counts.csv").exists() and (fresh / "release_sheet.html").exists()


def test_the_manuals_own_asset_reads_ours_through_the_resource(fresh, query):
    (fresh / "my_assets.py").write_text(re.search("```python\n(.*?)```", MANUAL, re.DOTALL)[1])
    definitions, key = build_definitions(Home(fresh), str(fresh / "my_assets.py")), dg.AssetKey("placed_by_hour")
    assert definitions.resolve_asset_graph().get(key).parent_keys == {dg.AssetKey("geocodes")}
    with open_instance(Home(fresh)) as instance:
        definitions.resolve_implicit_global_asset_job_def().execute_in_process(instance=instance, asset_selection=[key])
    confident = len(query(fresh / "warehouse.duckdb", "FROM confident_geocodes"))
    assert query(fresh / "warehouse.duckdb", "FROM placed_by_hour")["posts"].sum() == confident > 0
