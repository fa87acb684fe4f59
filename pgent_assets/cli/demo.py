"""`pgent demo`."""

import os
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
AUTHORS, GEOTAGGERS = 1500, 0.08  # so one post in twenty has a geotag, as in an ordinary archive


@click.command()
@options.home
def demo(home: Home) -> None:
    """Do the whole job on a synthetic Melbourne: place its posts, count, release, evaluate and report."""
    from pgent_assets.views import advice, summary

    with Workspace(home).open(may_be_empty=True) as store:
        _write_inputs(store)
        _do_the_job(store)
        lines = [*summary.about_input(store), *summary.about_results(store)]
    steps = (
        ("export --table area_counts --out map.png", "the released counts, as a figure"),
        ("evaluate", "how accurate it is, beside the baselines"),
        ("ui", "the assets in Dagster's web UI"),
    )
    say(
        ["This is a synthetic Melbourne: every author, post and event is made up.", *lines],
        ["", f"Open the map in a browser: {home.report}", "Next:", *advice.listed(home, steps)],
        ["For your own archive: pgent run FILE... --home my_city"],
    )


def _do_the_job(store: "Store") -> None:
    """Nobody is real, so no release waits for consent."""
    from pgent_assets.orchestration import pipeline
    from pgent_assets.orchestration.launch import materialize
    from pgent_assets.planning import products
    from pgent_assets.planning.timeline import Timeline
    from pgent_lib.counts.query import Query, ReleaseQuery

    folder = store.home.path
    pipeline.run(store, [folder / POSTS], places=[folder / PLACES], release=False)
    pipeline.count(store, Query(by=str(folder / DISTRICTS), period="day"))
    pipeline.release_counts(store, ReleaseQuery(by=str(folder / DISTRICTS), epsilon=2), confirm=lambda preview: None)
    pipeline.release_posts(store, Timeline(store).closed_slots(), confirm=lambda preview: None)
    evaluation: dict[str, dict] = {} if products.state(store, products.EVALUATION) == "done" else {"evaluation": {}}
    materialize(store, evaluation | {"report": {}})


def _write_inputs(store: "Store") -> None:
    from pgent_lib import synthetic

    def write_posts(file: Path) -> None:
        synthetic.make_city(authors=AUTHORS, geotaggers=GEOTAGGERS).drop("true_lat", "true_lon").write_parquet(file)

    folder = store.home.path
    is_used = store.value("SELECT EXISTS (FROM posts) OR EXISTS (FROM places)") or store.home.file("ledger").exists()
    if is_used and not (folder / POSTS).exists():
        raise PgentError(f"{folder} holds other data. Give the demo its own folder with --home.")
    store.set_meta("warehouse", "synthetic", "true")
    for name, write in (
        (POSTS, write_posts),
        (PLACES, synthetic.write_gazetteer),
        (DISTRICTS, synthetic.write_districts),
    ):
        if not (folder / name).exists():
            with replacing(folder / name) as draft:
                write(draft)


def keep_apart_from_demo(home: Home, files: list[Path]) -> None:
    """The demo and a user's first own run would otherwise both land in the default home."""
    chosen = click.get_current_context().get_parameter_source("home") is not click.core.ParameterSource.DEFAULT
    if files and (home.path / POSTS).exists() and not (chosen or os.environ.get("PGENT_HOME")):
        raise PgentError(f"{home.path} holds the demo's synthetic city. Give your archive its own folder with --home.")
