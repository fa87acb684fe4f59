"""`pgent demo`."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pgent_assets.cli import options
from pgent_assets.cli.terminal import Workspace, say
from pgent_assets.home.paths import Home
from pgent_lib.core.drafts import replacing
from pgent_lib.core.errors import PgentError

if TYPE_CHECKING:
    from pgent_assets.home.store import Store

POSTS, PLACES, DISTRICTS = "synthetic_melbourne.parquet", "synthetic_places.geojson", "synthetic_districts.geojson"
STORM = "synthetic_cyclone.csv"
AUTHORS, GEOTAGGERS = 1500, 0.08  # so one post in twenty has a geotag, as in an ordinary archive


@click.command()
@click.option("--regional", is_flag=True, help="Take a made-up cyclone in Queensland, and map the places it names.")
@options.home
def demo(regional: bool, home: Home) -> None:
    """Do the whole job on a synthetic Melbourne: place its posts, count, release, evaluate and report."""
    from pgent_assets.views import advice, summary

    with Workspace(home).open(may_be_empty=True) as store:
        (_study_the_storm if regional else _study_the_city)(store)
        lines = [*summary.about_input(store), *summary.about_results(store), *summary.most_named(store)]
    steps = (
        ("export --table area_counts --out map.png", "the released counts, as a figure"),
        ("export --table mentions --out mentions.csv", "each name, with its place and confidence")
        if regional
        else ("evaluate", "how accurate it is, beside the baselines"),
        ("ui", "the assets in Dagster's web UI"),
    )
    subject = "cyclone in Queensland" if regional else "Melbourne"
    say(
        [f"This is a synthetic {subject}: every author, post and event is made up.", *lines],
        ["", f"Open the map in a browser: {home.report}", "Next:", *advice.listed(home, steps)],
        ["For a collection that covers a region: pgent demo --regional --home cyclone"] * (not regional),
        ["For your own archive: pgent run FILE... --home my_study"],
    )


def _study_the_storm(store: "Store") -> None:
    """Nothing is stated, so the run finds the region and the time zone."""
    from pgent_assets.orchestration import pipeline
    from pgent_assets.orchestration.launch import materialize
    from pgent_lib.counts.query import Query, ReleaseQuery
    from pgent_lib.synthetic_storm import make_storm

    _write_inputs(store, {STORM: lambda file: make_storm().write_csv(file)})
    pipeline.run(store, [store.home.path / STORM], release=False)
    pipeline.count(store, Query(by="town", period="day"))
    pipeline.release_counts(store, ReleaseQuery(by="town", period="all", epsilon=2), confirm=lambda preview: None)
    materialize(store, {"report": {}})


def _study_the_city(store: "Store") -> None:
    """Nobody is real, so no release waits for consent."""
    from pgent_assets.orchestration import pipeline
    from pgent_assets.orchestration.launch import materialize
    from pgent_assets.planning import products
    from pgent_assets.planning.timeline import Timeline
    from pgent_lib import synthetic
    from pgent_lib.counts.query import Query, ReleaseQuery

    def write_posts(file: Path) -> None:
        synthetic.make_city(authors=AUTHORS, geotaggers=GEOTAGGERS).drop("true_lat", "true_lon").write_parquet(file)

    _write_inputs(store, {POSTS: write_posts, PLACES: synthetic.write_gazetteer, DISTRICTS: synthetic.write_districts})
    folder = store.home.path
    pipeline.run(store, [folder / POSTS], places=[folder / PLACES], release=False)
    pipeline.count(store, Query(by=str(folder / DISTRICTS), period="day"))
    pipeline.release_counts(store, ReleaseQuery(by=str(folder / DISTRICTS), epsilon=2), confirm=lambda preview: None)
    pipeline.release_posts(store, Timeline(store).closed_slots(), confirm=lambda preview: None)
    evaluation: dict[str, dict] = {} if products.state(store, products.EVALUATION) == "done" else {"evaluation": {}}
    materialize(store, evaluation | {"report": {}})


def _write_inputs(store: "Store", writers: Mapping[str, Callable[[Path], object]]) -> None:
    folder = store.home.path
    is_used = store.value("SELECT EXISTS (FROM posts) OR EXISTS (FROM places)") or store.home.file("ledger").exists()
    if is_used and not any((folder / name).exists() for name in writers):
        raise PgentError(f"{folder} holds other data. Give the demo its own folder with --home.")
    store.set_meta("warehouse", "synthetic", "true")
    for name, write in writers.items():
        if not (folder / name).exists():
            with replacing(folder / name) as draft:
                write(draft)


def keep_apart_from_demo(home: Home, files: list[Path]) -> None:
    """The demo and a user's first own run would otherwise both land in the default home."""
    chosen = click.get_current_context().get_parameter_source("home") is not click.core.ParameterSource.DEFAULT
    has_demo = any((home.path / name).exists() for name in (POSTS, STORM))
    if files and has_demo and not (chosen or os.environ.get("PGENT_HOME")):
        raise PgentError(f"{home.path} holds the demo's synthetic posts. Give your archive its own folder with --home.")
