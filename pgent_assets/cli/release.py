"""The commands that spend budget on counts and posts, and the sheet: `release` and `release-again`."""

import datetime as dt
import shlex
from pathlib import Path
from typing import Any

import click

from pgent_assets.cli import options
from pgent_assets.cli.terminal import Consent, Workspace, reading, say
from pgent_assets.home.paths import Home


@click.group()
def release() -> None:
    """Release counts or posts under differential privacy. Each shows a preview first."""


@release.command()
@options.query
@click.option("--epsilon", type=float, required=True, help="Privacy loss of the whole release, for each author.")
@click.option("--name", help="Name of a new series.  [default: from its areas, period and topic]")
@options.consent
@options.workspace
def counts(consent: Consent, workspace: Workspace, **stated: Any) -> None:
    """Release the counts of `pgent counts`, with noise, into public.duckdb. They may be published.

    Its epsilon counts against privacy.public_budget. The areas, region, topic and label values are published too.
    """
    from pgent_assets.orchestration import pipeline
    from pgent_assets.views.advice import command
    from pgent_lib.counts.query import ReleaseQuery

    query = ReleaseQuery.parse(stated, "the counts")
    with workspace.open(dry_run=consent.dry_run) as store:
        proposal, _, preview = pipeline.release_counts(store, query, consent)
    name = shlex.quote(proposal.series)
    if preview:
        done = f"Periods released as {name} at epsilon {query.epsilon:g}: {len(preview.periods):,}."
    else:
        done = f"Every period of {name} that has ended is released already. Each is released once, at any epsilon."
    say([done, f"Next: {command(workspace.home, f'export --table area_counts --name {name} --out map.png')}"])


@release.command()
@options.days()
@options.consent
@options.workspace
def posts(first_day: dt.date | None, last_day: dt.date | None, consent: Consent, workspace: Workspace) -> None:
    """Draw a noisy place for each post, into restricted.duckdb. It is for people under a data agreement.

    An author's draws go to their earliest slots among those asked for.
    """
    release_posts(workspace, consent, first_day, last_day, again=False)


@release.command()
@click.option("--out", type=options.OUT_FILE, help="The page.  [default: release_sheet.html in the home]")
@options.home
def sheet(out: Path | None, home: Home) -> None:
    """Write one page for an ethics board on all that was released. It spends nothing."""
    from pgent_assets.release.summary import write_sheet

    with reading(home) as store:
        out = write_sheet(store, out)
    say([f"The release sheet, which names no post and no person: {out}"])


def release_posts(
    workspace: Workspace, consent: Consent, first_day: dt.date | None, last_day: dt.date | None, *, again: bool
) -> None:
    from pgent_assets.orchestration import pipeline
    from pgent_assets.planning.timeline import Timeline
    from pgent_assets.release import summary
    from pgent_assets.release.posts import about_empty_menus

    with workspace.open(dry_run=consent.dry_run) as store:
        pipeline.read_city(store, by="A release of posts")
        pipeline.run(store, [], first_day, last_day, release=False)
        timeline = Timeline(store)
        slots = timeline.closed_slots(first_day, last_day)
        bill = pipeline.release_posts(store, slots, consent, again=again)
        lines = [f"New draws: {len(bill.paid):,}."] * bool(bill.preview)
        if slots and not again:
            lines += about_empty_menus(store, timeline.name(slots[0]), timeline.name(slots[-1]))
        lines += [*summary.about_releases(store), *summary.about_budget(store)]
    say(lines)


@click.command("release-again")
@options.days(required=True)
@options.consent
@options.workspace
def release_again(first_day: dt.date, last_day: dt.date, consent: Consent, workspace: Workspace) -> None:
    """Draw anew for released slots, and charge their authors again.

    Authors who have no budget or draw left keep their old rows. A slot that was drawn again is not drawn a third time
    until its geocodes or epsilon have changed.
    """
    release_posts(workspace, consent, first_day, last_day, again=True)
