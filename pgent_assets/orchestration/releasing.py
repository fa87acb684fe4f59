"""Releasing from a command or a run: the preview comes first, and then the asset's own Dagster run."""

from collections.abc import Mapping
from typing import Any

from pgent_assets.home.store import Store
from pgent_assets.planning import stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.timeline import consecutive
from pgent_assets.release import accountant, posts
from pgent_assets.release.accountant import Bill
from pgent_assets.release.preview import Confirm, Preview
from pgent_assets.release.proposal import Proposal


def release(store: Store, proposal: Proposal, confirm: Confirm, assets: Mapping[str, Mapping[str, Any]]) -> Bill:
    """`assets` names the asset that makes this proposal, with its config."""
    from pgent_assets.orchestration.launch import materialize

    bill = accountant.agree(store, proposal, confirm)
    if bill.preview:
        materialize(store, assets)
    store.agreed = None
    return bill


def release_posts(
    store: Store, slots: list[int], confirm: Confirm | None = None, *, again: bool = False, standing: bool = False
) -> Bill:
    """The slots' geocodes must be up to date. A `standing` release, by a run, may find nobody who can pay."""
    from pgent_assets.orchestration.launch import materialize

    def unattended(preview: Preview | None) -> None:
        if preview:
            store.tell("\n".join(preview.lines))
            preview.refuse_mistakes("use `pgent release posts --yes`")

    freshness, stage = Freshness(store), stages.SANITIZED_GEOCODES
    todo = slots if again else freshness.outdated(stage, slots)
    bill = accountant.price(store, posts.propose(freshness, todo, again=again))
    if standing and bill.preview and bill.paid.is_empty():
        store.tell(" ".join(["Nothing new is released.", *bill.preview.mistakes]))
        bill = bill._replace(preview=None)
    else:
        (confirm or unattended)(bill.preview)
    # The first run records the whole bill, and any others only tell Dagster of their slots.
    for stretch in consecutive(todo):
        store.agreed = bill if stretch[0] == todo[0] else accountant.settled(bill)
        materialize(store, {stage.name: {"release_again": again}}, stretch)
    return bill
