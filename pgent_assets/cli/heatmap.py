"""`pgent heatmap`: `release` and `crowd` for the collector, `draw` for the recipient."""

import shlex
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pgent_assets.cli import options
from pgent_assets.cli.terminal import Consent, Workspace, say, warn
from pgent_assets.home.paths import Home
from pgent_lib.core.errors import PgentError
from pgent_lib.reading.files import find_files

if TYPE_CHECKING:
    from pgent_assets.home.store import Store
    from pgent_assets.release.proposal import Proposal

FEW_PEOPLE = 200  # on a map


def collector_options(command: Callable) -> Callable:
    for option in (
        options.workspace,
        options.consent,
        click.option("--cells", type=int, help="Cells along a side.  [default: to suit the epsilon]"),
        click.option("--name", help="Name of the series. Under a new name, periods are released and charged again."),
        options.days(),
    ):
        command = option(command)
    return command


@click.group()
def heatmap() -> None:
    """Release private maps of sensor readings or crowds, and draw them."""


@heatmap.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--bbox", metavar="W,S,E,N", required=True, help="The map's edges in degrees. Published.")
@click.option("--range", metavar="LOW,HIGH", required=True, help="Values are clamped to it. Published.")
@click.option("--epsilon", type=float, required=True, help="Privacy loss for each contributor and map.")
@click.option("--period", type=options.PERIOD, default="slot", show_default=True, help="The time that one map covers.")
@click.option("--row-is-person", is_flag=True, help="There is no contributor column: each row is a different person.")
@click.option("--method", type=click.Choice(["grid", "tree"]), help="tree: the paper's index.  [default: grid]")
@click.option("--tree", metavar="KEY=VALUE", multiple=True, help="depth, alpha, beta, max_fan_out or min_people.")
@options.timezone
@collector_options
def release(
    files: tuple[str, ...],
    row_is_person: bool,
    tree: tuple[str, ...],
    consent: Consent,
    workspace: Workspace,
    **stated: Any,
) -> None:
    """Release maps of readings: lat, lon, value, time and contributor.

    State --from and --to, or the first and last map will tell that someone contributed then.
    """
    from pgent_assets.orchestration.launch import materialize
    from pgent_assets.release import sensor_maps
    from pgent_lib.catalog.posts import rejected_from
    from pgent_lib.heatmap.series import Series

    if tree and stated["method"] != "tree":
        raise PgentError("--tree shapes the paper's index. Add --method tree, or leave it out.")
    readings = {"files": [str(file.resolve()) for file in find_files(files)], "row_is_person": row_is_person}
    with workspace.open(dry_run=consent.dry_run, may_be_empty=True) as store:
        series = Series.parse(stated | {"tree": options.key_values(tree, "--tree")}, "the heatmap")
        materialize(store, {"readings": readings})
        theirs = f"SELECT count(*) FROM rejected_rows, unnest($files) AS files(path) WHERE {rejected_from('path')}"
        count, rejected = store.value("SELECT count(*) FROM readings"), store.value(theirs, files=readings["files"])
        say([f"Readings: {count:,}. Rows rejected (see rejected_rows): {rejected:,}."])
        lines = _collect(store, series.config() | {"kind": "sensor"}, sensor_maps.propose(store, series), consent)
    say(lines)


@heatmap.command()
@click.option("--topic", metavar="WORDS", multiple=True, help="Map the share who mention one of these. Published.")
@click.option("--bbox", metavar="W,S,E,N", help="The map's edges in degrees.  [default: the city's busy part]")
@click.option("--epsilon", type=float, default=1.0, show_default=True, help="Privacy loss of all the maps together.")
@click.option("--period", type=options.PERIOD, default="week", show_default=True, help="The time that one map covers.")
@collector_options
def crowd(consent: Consent, workspace: Workspace, **stated: Any) -> None:
    """Release maps of how many authors were where, as `pgent release counts` does, but on a grid.

    Its epsilon counts against privacy.public_budget.
    """
    from pgent_assets.orchestration import pipeline
    from pgent_assets.release.counts import propose_map
    from pgent_lib.heatmap.series import CrowdSeries

    series = CrowdSeries.parse(stated, "the heatmap")
    with workspace.open(dry_run=consent.dry_run) as store:
        pipeline.read_city(store, by="A crowd map")
        lines = _collect(store, series.config() | {"kind": "crowd"}, propose_map(store, series), consent)
    say(lines)


@heatmap.command()
@click.argument("public_db", type=click.Path(dir_okay=False, path_type=Path), required=False)
@click.option("--threshold", type=float, required=True, help="A value, people in a cell, or a share from 0 to 1.")
@click.option("--grid", type=int, default=64, show_default=True, help="Cells along each side.")
@click.option("--out", type=options.OUT_FILE, required=True, help=options.OUT_HELP)
@click.option("--name", help="Only this series.")
@click.option("--period", type=options.PERIOD, help="Only maps of this length.")
@options.days()
@click.option(
    "--vote",
    type=click.Choice(["ratio", "one", "two", "weighted"]),
    help="Use the paper's votes.  [default: two for a tree; a grid is smoothed]",
)
@options.figure
@options.home
def draw(
    public_db: Path | None,
    threshold: float,
    grid: int,
    out: Path,
    vote: str | None,
    title: str | None,
    credit: str | None,
    home: Home,
    **chosen: Any,
) -> None:
    """Draw released maps at any resolution and threshold. It reads the public file alone and costs no privacy."""
    from pgent_assets.views.exporting import read_maps
    from pgent_assets.views.outputs import Output
    from pgent_lib.heatmap.recipient import VERDICTS, Drawing, draw_maps, to_layers

    output = Output(home, out, title=title, credit=credit, source="public")
    maps, cells = read_maps(public_db or home.file("public"), **chosen)
    if len(names := sorted(set(maps["name"]))) > 1:
        warn(f"One threshold is applied to several series: {', '.join(names)}. Choose one with --name.")
    tally: Counter[str] = Counter()

    def counted(drawing: Drawing) -> Drawing:
        tally.update({verdict: (drawing.verdict == index).sum() for index, verdict in enumerate(VERDICTS)})
        tally["unsure"] += drawing.unsure.sum()
        return drawing

    drawings = map(counted, draw_maps(maps, cells, threshold=threshold, grid=grid, rule=vote))
    if output.is_figure:
        from pgent_lib.figures.heatmaps import pages

        say(output.draw(pages(list(drawings), output.wording)))
    else:
        say(output.write(to_layers(drawings), "heatmap"))
    shares = ", ".join(f"{tally[verdict] / len(maps) / grid**2:.1%} {verdict}" for verdict in reversed(VERDICTS))
    say([f"Maps drawn: {len(maps):,}. Cells: {shares}."])
    if known := tally["above"] + tally["below"]:
        say([f"Too close to call, within two standard errors: {tally['unsure'] / known:.0%} of the cells with data."])
    if 2 * tally["unsure"] >= known or cells.filter("is_leaf")["people"].sum() < FEW_PEOPLE * len(maps):
        say(["Little is known. More people, a longer period or a larger epsilon would tell more."])


def _collect(store: "Store", config: dict[str, Any], proposal: "Proposal", consent: Consent) -> list[str]:
    from pgent_assets.orchestration import pipeline

    preview = pipeline.release(store, proposal, consent, {"heatmaps": config}).preview
    if not preview:
        return ["A period is released once it has closed. Another --name releases it again, and charges again."]
    public, name = shlex.quote(str(store.home.file("public"))), shlex.quote(proposal.series)
    return [
        f"Maps released at epsilon {proposal.epsilon:g}: {len(preview.periods):,}.",
        f"Next: pgent heatmap draw {public} --name {name} --threshold T --out map.png",
    ]
