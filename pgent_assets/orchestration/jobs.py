"""The named jobs. A command's run bears the name of the job that does the same in the UI."""

from collections.abc import Collection
from typing import NamedTuple

from pgent_assets.orchestration.graph import SPENDING
from pgent_assets.planning import products, stages

_PRIVATE_STAGES = tuple(stage.name for stage in stages.STAGES if stage.name not in SPENDING)
SPENDS = (
    "With `spend: true` in its configuration, a run releases for good and charges the privacy budget. "
    "Any other run, and every retry, is a free preview."
)


class Job(NamedTuple):
    name: str
    assets: tuple[str, ...]  # each with the others that are written with it
    description: str


JOBS = (
    Job("ingest", ("posts",), "`pgent ingest`: reads files of posts."),
    Job("add_places", ("places",), "`pgent places`: reads a gazetteer."),
    Job("find_events", (products.EVENTS.name,), "Joins the clusters of all slots into named events."),
    Job(
        "backfill",
        (products.NOT_PLACES.name, *_PRIVATE_STAGES, products.EVENTS.name),
        "The private stages of `pgent run`, for the slots that you choose. It spends nothing.",
    ),
    Job("count_by_area", (products.COUNTS.name,), "`pgent counts`: private counts of authors by area."),
    Job("write_report", (products.REPORT.name,), "`pgent report`: the private page, or the public one."),
    Job("evaluate", (products.EVALUATION.name, products.REPORT.name), "`pgent evaluate`, then `pgent report`."),
    Job("load_readings", ("readings",), "Reads the sensor readings for a map. It spends nothing."),
    Job("release_posts_spends_budget", ("sanitized_geocodes",), f"`pgent release posts`. {SPENDS}"),
    Job("release_counts_spends_budget", ("area_counts",), f"`pgent release counts`. {SPENDS}"),
    Job("release_maps_spends_budget", ("heatmaps",), f"`pgent heatmap release` and `pgent heatmap crowd`. {SPENDS}"),
)


def job_for(assets: Collection[str]) -> str:
    """The first job that has them all, or else the one that has those that spend."""
    for wanted in (set(assets), SPENDING.intersection(assets)):
        for job in JOBS:
            if wanted and wanted.issubset(job.assets):
                return job.name
    return "_and_".join(assets)
