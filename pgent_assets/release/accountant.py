"""The one place where budget is spent: price a proposal, get consent to its preview, then charge and record it."""

import datetime as dt
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from pgent_assets.home import limits
from pgent_assets.home.finishing import finish
from pgent_assets.home.settings_file import changed
from pgent_assets.home.store import Store
from pgent_assets.release import accounts
from pgent_assets.release.preview import Confirm, Preview, preview_of
from pgent_assets.release.proposal import Proposal
from pgent_lib.catalog import ledger
from pgent_lib.core import slots
from pgent_lib.privacy import budget


class Bill(NamedTuple):
    proposal: Proposal
    paid: pl.DataFrame  # the turns that their people can afford
    preview: Preview | None  # None if there is nothing new to draw


def price(store: Store, proposal: Proposal) -> Bill:
    """It changes nothing."""
    shared = accounts.shared(store)

    def by_account(sql: str) -> pl.DataFrame:
        return accounts.with_account(store.frame(sql), shared).drop("user_id")

    charges = by_account("SELECT user_id, week, weeks, sum(cost)::BIGINT AS cost FROM ledger.charges GROUP BY ALL")
    draws = by_account("SELECT user_id FROM ledger.draws") if proposal.is_draw else None
    turns = accounts.with_account(proposal.turns, shared)
    paid = budget.affordable(turns, charges, store.settings.privacy, draws)
    is_new = proposal.periods or len(paid)
    return Bill(proposal, paid, preview_of(proposal, turns, paid, charges, store.settings) if is_new else None)


def agree(store: Store, proposal: Proposal, confirm: Confirm) -> Bill:
    """Show the preview before the release's Dagster run starts, so that a refusal leaves no failed run behind."""
    bill = price(store, proposal)
    confirm(bill.preview)
    store.agreed = bill
    return bill


def settled(bill: Bill) -> Bill:
    """A bill of which nothing is left to record."""
    return Bill(replace(bill.proposal, has_free_rows=False), bill.paid.clear(), None)


def release(store: Store, propose: Callable[[], Proposal], confirm: Confirm) -> Bill:
    """Charge and record in one transaction, then build the released files. An agreed bill is not priced again."""
    bill: Bill = store.agreed or agree(store, propose(), confirm)
    store.agreed = None
    proposal, paid, preview = bill
    if preview or proposal.has_free_rows:
        with store.ledger_transaction():
            for table, rows in proposal.measure(paid):
                store.insert(table, rows)
            if preview:
                store.insert(ledger.CHARGES, paid.with_columns(purpose=pl.lit(proposal.purpose)))
                accounts.remember_handles(store)
                _record_terms(store, proposal, preview)
        store.change_settings(changed(store.settings, {"city.timezone": proposal.zone}))
        finish(store)
    return bill


def _record_terms(store: Store, proposal: Proposal, preview: Preview) -> None:
    privacy, zone = store.settings.privacy, proposal.zone
    limits.record(store, privacy)
    store.set_meta("ledger", "timezone", zone)  # slots and weeks must never shift afterwards
    if store.meta("warehouse", "synthetic"):
        store.set_meta("ledger", "synthetic", "true")
    for limit in ("weekly_budget", "draws_per_author"):
        highest = max(getattr(privacy, limit), float(store.meta("ledger", limit) or 0))
        store.set_meta("ledger", limit, f"{highest:.15g}")
    disclosure = {
        "released_at": dt.datetime.now(dt.UTC),
        "subject": proposal.subject,
        "file": proposal.file,
        "protects": proposal.protects,
        "first_slot": slots.name_of(preview.periods[0][0], zone),
        "last_slot": slots.name_of(preview.periods[-1][-1], zone),
        "periods": len(preview.periods),
        "cost": preview.cost,
    }
    store.insert(ledger.DISCLOSURES, pl.DataFrame([disclosure]))
