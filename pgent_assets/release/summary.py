"""Describe what was released and spent: for the terminal, and as one page for an ethics board."""

import datetime as dt
import itertools
from collections.abc import Iterator
from pathlib import Path

from pgent_assets.home.paths import output
from pgent_assets.home.publishing import terms_of
from pgent_assets.home.store import Store
from pgent_lib.catalog.table import MICRO
from pgent_lib.privacy.terms import belief_after


def about_releases(store: Store) -> list[str]:
    lines, restricted = [], store.home.file("restricted")
    if rows := store.value("SELECT count(*) FROM ledger.released_posts"):
        lines.append(f"Restricted, not for publication: {rows:,} sanitized geocodes in {restricted}")
    if series := store.value("SELECT count(DISTINCT name) FROM ledger.withdrawn_count_releases"):
        lines.append(f"Withdrawn, since they can show geotags: {series} series that 0.2.0 released, in {restricted}")
    public = [release for release in terms_of(store).releases if release.file == "public"]
    if public:
        is_weaker = any(release.guarantee == "period" for release in public)
        audience = "with maps of an earlier version that can show geotags" if is_weaker else "safe to publish"
        if terms_of(store).covers_only_posts("author") and not is_weaker:
            audience = "but it protects single posts and not people"
        lines += [f"Public, {audience}: {store.home.file('public')}"]
        lines += dict.fromkeys(f"  {release.subject}" for release in public)
    return lines or ["Nothing is released, and no budget is spent."]


def about_budget(store: Store) -> list[str]:
    """The public file's own terms, and what single people were charged, which is private."""
    privacy, terms = store.settings.privacy, terms_of(store)
    lines = [f"Public budget spent: {terms.public_epsilon:g} of {privacy.public_budget:g}."]
    lines += (f"  {statement}" for statement in terms.protection())
    if not store.rows("FROM ledger.charges LIMIT 1"):
        return lines
    from pgent_assets.release import accounts  # loads Polars

    charges = accounts.charges(store)
    limit = "no lifetime budget" if privacy.lifetime_budget is None else f"lifetime budget {privacy.lifetime_budget:g}"
    most = accounts.most(charges, "account") + terms.public_epsilon
    return [
        *lines,
        f"Weekly budget spent by {charges['account'].n_unique():,} people, of {privacy.weekly_budget:g} a week:",
        *_bands(accounts.weekly(charges)["cost"].value_counts().sort("cost").rows()),
        f"  most in all weeks together, the public total included: {most:g} ({limit})",
    ]


def _bands(weeks: list[tuple]) -> Iterator[str]:
    """Group the amounts that author-weeks were charged, each with its number of them, into at most five bands."""
    for _, band in itertools.groupby(weeks, lambda week: -(-5 * week[0] // weeks[-1][0])):
        spent, counts = zip(*band, strict=True)
        amounts = " to ".join(f"{amount / MICRO:g}" for amount in sorted({spent[0], spent[-1]}))
        yield f"  epsilon {amounts:<12}{sum(counts):>9,} author-weeks"


def write_sheet(store: Store, out: Path | None = None) -> Path:
    """Write the release sheet. It may be handed out, so it holds the terms alone, and no charge or withdrawal."""
    import jinja2  # `pgent status` starts quicker without it

    out, terms = out or store.home.path / "release_sheet.html", terms_of(store)
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    # Each public release spends again. Repeats of the others depend on who posted late, so they are listed once.
    releases = {
        number if release.guarantee == "author" else (release.subject, release.cost): release
        for number, release in enumerate(terms.releases)
    }
    page = pages.get_template("sheet.html").render(
        today=dt.date.today(),
        city=store.meta("ledger", "city"),
        terms=terms,
        releases=list(releases.values()),
        micro=MICRO,
        belief_after=belief_after,
    )
    with output(store.home, out, [".html"], public=True) as draft:
        draft.write_text(page, encoding="utf-8")
    return out
