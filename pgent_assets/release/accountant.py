"""The one place where budget is spent: price a proposal, get consent to its preview, then charge and record it."""

import datetime as dt
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from pgent_assets.home import input_state, limits
from pgent_assets.home.publishing import terms_of
from pgent_assets.home.recovery import recover
from pgent_assets.home.settings_file import changed
from pgent_assets.home.store import Store
from pgent_assets.release import accounts
from pgent_assets.release.proposal import Preview, Proposal, cost_of, preview_of
from pgent_lib.catalog import ledger
from pgent_lib.catalog.table import MICRO
from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.places.city import name_of
from pgent_lib.privacy import budget
from pgent_lib.privacy.terms import PROTECTS, PROTECTS_A_POST
from pgent_lib.settings import PrivacySettings, micros


class Bill(NamedTuple):
    proposal: Proposal
    paid: pl.DataFrame  # the due that their people can afford
    preview: Preview | None  # None if there is nothing new to draw


def price(store: Store, proposal: Proposal) -> Bill:
    """Work out who pays, and the preview, without changing anything. Refuse a public release past a limit."""
    privacy, public = store.settings.privacy, micros(terms_of(store).public_epsilon)
    if proposal.guarantee != "contributor":  # whose readings are no posts
        proposal = replace(proposal, posts_without_author=input_state.posts_without_author(store))
    if proposal.guarantee == "author":
        lines = _join_public_total(store, proposal, public) if proposal.periods else {}
        return Bill(proposal, proposal.due, preview_of(proposal, proposal.due, lines) if lines else None)

    shared, charges, is_draw = accounts.shared(store), accounts.charges(store), proposal.guarantee == "slot"
    draws = accounts.with_account(store.frame("SELECT user_id FROM ledger.draws"), shared) if is_draw else None
    due = accounts.with_account(proposal.due, shared)
    paid = budget.affordable(due, charges, privacy, draws, public)
    if not (proposal.periods or len(paid)):
        return Bill(proposal, paid, None)
    people, everyone = paid["account"].n_unique(), due["account"].n_unique()
    after = pl.concat([charges, paid.select(charges.columns)], how="vertical_relaxed")
    in_a_week = accounts.most(accounts.weekly(after), "account", "week")
    lines = {
        "Epsilon": f"{cost_of(proposal, paid) / MICRO:g} for each person and period",
        "People": f"{people:,} charged; {everyone - people:,} left out with no budget"
        + (f"; {len(paid) / len(due):.0%} of their periods are paid for" if 0 < len(paid) < len(due) else ""),
        "Highest total": f"epsilon {accounts.most(after, 'account') + public / MICRO:g} for one person, over all "
        f"releases; {in_a_week:g} in one week, of {privacy.weekly_budget:g}",
    }
    return Bill(
        proposal,
        paid,
        preview_of(proposal, paid, lines, _unpayable(proposal, privacy) if everyone > people == 0 else None),
    )


def _join_public_total(store: Store, proposal: Proposal, spent: int) -> dict[str, str]:
    """The preview's lines on the cost. Nobody is left out of a public release, so it is paid for by all or refused."""
    privacy, total = store.settings.privacy, spent + micros(proposal.epsilon)
    most = total + micros(accounts.most(accounts.charges(store), "account"))
    for key, limit, reached, whose in (
        ("public_budget", privacy.public_budget, total, "the public total"),
        ("lifetime_budget", privacy.lifetime_budget, most, "one person's total"),
    ):
        if limit is not None and reached > micros(limit):
            left = max(micros(limit) - reached + micros(proposal.epsilon), 0) / MICRO
            raise PgentError(
                f"Nothing was released. Epsilon {proposal.epsilon:g} would take {whose} to {reached / MICRO:g}, past "
                f"privacy.{key}, which is {limit:g}. {left:g} is left: lower epsilon, or raise the limit with --set."
            )
    return {
        "Epsilon": f"{proposal.epsilon:g} for the whole release, for adding or removing one author",
        "Total": f"epsilon {total / MICRO:g} for everybody over all public releases, of {privacy.public_budget:g}"
        + f"; at most {most / MICRO:g} for one person with the other releases" * (most > total),
    }


def _unpayable(proposal: Proposal, privacy: PrivacySettings) -> str:
    if proposal.epsilon > privacy.most_for_one_release:
        cause = f"it is more than the budget of {privacy.most_for_one_release:g}. Lower it"
    else:
        draws = " or their draws" * (proposal.guarantee == "slot")
        cause = f"earlier releases used up their budget{draws}. Lower epsilon, or choose other dates"
    return f"Nobody can pay epsilon {proposal.epsilon:g}: {cause}, or raise the limit with --set."


def settled(bill: Bill) -> Bill:
    """A bill of which nothing is left to record."""
    return Bill(replace(bill.proposal, has_free_rows=False), bill.paid.clear(), None)


def release(store: Store, bill: Bill) -> Bill:
    """Charge and record in one transaction, then build the released files. The user must have accepted the bill."""
    proposal, paid, preview = bill
    if preview or proposal.has_free_rows:
        with store.ledger_transaction():
            for table, rows in proposal.measure(paid):
                store.insert(table, rows)
            if preview and len(paid):
                store.insert(ledger.CHARGES, paid.with_columns(purpose=pl.lit(proposal.purpose)))
                accounts.remember_handles(store)
            if preview:
                _record_terms(store, proposal, preview)
        store.change_settings(changed(store.settings, {"city.timezone": proposal.zone}))
        recover(store)
    return bill


def _record_terms(store: Store, proposal: Proposal, preview: Preview) -> None:
    privacy, zone = store.settings.privacy, proposal.zone
    limits.record(store, privacy)
    store.set_meta("ledger", "timezone", zone)  # slots and weeks must never shift afterwards
    if store.meta("warehouse", "synthetic"):
        store.set_meta("ledger", "synthetic", "true")
    if proposal.file == "public" and proposal.box and not store.meta("ledger", "city"):
        store.set_meta("ledger", "city", name_of(proposal.box) or "")
    for limit in ("public_budget", "weekly_budget", "draws_per_author"):
        highest = max(getattr(privacy, limit), float(store.meta("ledger", limit) or 0))
        store.set_meta("ledger", limit, f"{highest:.15g}")
    disclosure = {
        "released_at": dt.datetime.now(dt.UTC),
        "subject": proposal.subject,
        "file": proposal.file,
        "protects": PROTECTS_A_POST if proposal.posts_without_author else PROTECTS[proposal.guarantee],
        "guarantee": proposal.guarantee,
        "inputs": proposal.inputs,
        "first_slot": slots.name_of(preview.periods[0][0], zone),
        "last_slot": slots.name_of(preview.periods[-1][-1], zone),
        "periods": len(preview.periods),
        "cost": preview.cost,
    }
    store.insert(ledger.DISCLOSURES, pl.DataFrame([disclosure]))
