"""`pgent demo`."""

import os
import shlex
from pathlib import Path

import click

from pgent_assets.cli.common import home_option, say, working_in
from pgent_assets.home.paths import Home
from pgent_lib.core.errors import PgentError

DEMO_FILE = "synthetic_melbourne.parquet"


@click.command()
@home_option
def demo(home: Home) -> None:
    """Do the whole job on a synthetic Melbourne."""
    from pgent_assets.home.paths import replacing
    from pgent_assets.insight import summary
    from pgent_assets.orchestration import pipeline, releasing
    from pgent_assets.planning.timeline import Timeline
    from pgent_lib import synthetic

    file = home.path / DEMO_FILE
    with working_in(home) as store:
        if not file.exists():
            if store.value("SELECT count(*) FROM posts") or home.file("ledger").exists():
                raise PgentError(f"{home.path} holds other data. Give the demo its own folder with --home.")
            with replacing(file) as draft:
                synthetic.make_city().drop("true_lat", "true_lon").write_parquet(draft)
        store.set_meta("warehouse", "synthetic", "true")
        pipeline.run(store, [file], release=False)
        releasing.release_posts(store, Timeline(store).closed_slots(), confirm=lambda preview: None)
        lines = [*summary.about_posts(store), *summary.about_city(store), *summary.about_results(store)]
    where = "" if home == Home.locate() else f" --home {shlex.quote(str(home.path))}"
    say(
        ["This is a synthetic Melbourne: every author, post and event is made up.", *lines, "", "Try next:"],
        (
            f"  {f'pgent {command}{where}':<{len(where) + 18}}{purpose}"
            for command, purpose in (
                ("evaluate", "how accurate it is, beside the baselines"),
                ("report", "a map of the results, as one HTML page"),
                ("ui", "the assets in Dagster's web UI"),
            )
        ),
        ["For your own archive: pgent run FILE... --home my_city"],
    )


def keep_apart_from_demo(home: Home, files: list[Path]) -> None:
    """The demo and a user's first own run would otherwise both land in the default home."""
    chosen = click.get_current_context().get_parameter_source("home") is not click.core.ParameterSource.DEFAULT
    if files and (home.path / DEMO_FILE).exists() and not (chosen or os.environ.get("PGENT_HOME")):
        raise PgentError(f"{home.path} holds the demo's synthetic city. Give your archive its own folder with --home.")
