"""One page for an ethics board, from the ledger alone."""

import datetime as dt
from pathlib import Path

import jinja2

from pgent_assets.home.paths import output
from pgent_assets.home.store import Store
from pgent_assets.release.summary import TOTAL_SPENDING, WEEKLY_SPENDING
from pgent_lib.catalog.table import MICRO
from pgent_lib.privacy.odds import belief_after

_RELEASES = f"""SELECT subject, file, protects, cost / {MICRO} AS epsilon,
        min(first_slot) AS first, max(last_slot) AS last, min(released_at)::DATE AS made
    FROM ledger.disclosures GROUP BY subject, file, protects, cost ORDER BY made NULLS FIRST, subject"""


def write_sheet(store: Store, out: Path | None = None) -> Path:
    out = out or store.home.path / "release_sheet.html"
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    weekly, total = (
        (store.value(f"SELECT max(spent) FROM ({spending})") or 0) / MICRO
        for spending in (WEEKLY_SPENDING, TOTAL_SPENDING)
    )
    draws = "SELECT max(n) FROM (SELECT count(*) AS n FROM ledger.draws GROUP BY user_id)"
    page = pages.get_template("sheet.html").render(
        today=dt.date.today(),
        revision=store.revision("ledger"),
        zone=store.meta("ledger", "timezone"),
        releases=store.frame(_RELEASES).to_dicts(),
        limits=store.settings.privacy,
        weekly=weekly,
        total=total,
        draws=store.value(draws),
        withdrawals=store.value("SELECT count(*) FROM ledger.tombstones"),
        belief_after=belief_after,
    )
    with output(store.home, out, [".html"], public=True) as draft:
        draft.write_text(page, encoding="utf-8")
    return out
