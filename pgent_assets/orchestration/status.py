"""A home's status as asset checks, and whether Dagster's records are up to date with it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pgent_assets.home import input_state
from pgent_assets.home.paths import Home
from pgent_assets.home.store import Store
from pgent_assets.orchestration.ui_terms import in_ui_terms
from pgent_assets.planning import products, stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.stages import Versions
from pgent_lib.core.errors import PgentError
from pgent_lib.core.hashing import fingerprint_of

UP_TO_DATE, INBOX_READ, HOME_OPENS = "up_to_date", "inbox_files_read", "home_opens"
NO_FILES_WAIT, NO_ROWS_REJECTED = "no_files_waiting", "no_rows_rejected"
INPUT_CHECKS = {
    HOME_OPENS: "pgent.toml is valid, and the ledger is neither lost nor out of date.",
    INBOX_READ: "No file in the inbox was refused.",
    NO_FILES_WAIT: "No file in the inbox waits to be read.",
    NO_ROWS_REJECTED: "No row of any file was rejected.",
}
_MOST_LISTED = 20


class Verdict(NamedTuple):
    asset: str
    check: str
    passed: bool
    words: str


def verdicts(store: Store) -> list[Verdict]:
    """What `pgent status` says, asset by asset."""
    freshness, found = Freshness(store), _input_verdicts(store)
    slots, wanted = freshness.timeline.closed_slots(), stages.wanted(store.settings)
    for stage in stages.STAGES:
        done, stale, missing = freshness.tally(stage, slots)
        words = f"{len(done):,} done, {len(stale):,} stale, {len(missing):,} missing."
        unwanted = [] if stage.is_release else stale  # a failed check would invite another release
        if todo := sorted(stale + missing if stage in wanted else unwanted):
            words += f" Not up to date: {freshness.timeline.describe(todo)}."
        found.append(Verdict(stage.name, UP_TO_DATE, not todo, words))
    for product in products.PRODUCTS:
        state = products.state(store, product)
        words = {"done": "Up to date.", "stale": "Stale: materialize it again.", "missing": "Not made yet."}[state]
        found.append(Verdict(product.name, UP_TO_DATE, state != "stale", words))
    return found


def verdicts_if_closed(home: Home, refusal: PgentError) -> list[Verdict]:
    """What can be said of a home that does not open."""
    held = [f"Not read, unless it was before the home failed to open: {file}" for file in home.inbox_files()]
    return [_verdict(HOME_OPENS, [str(refusal)]), _verdict(NO_FILES_WAIT, held)]


def _input_verdicts(store: Store) -> list[Verdict]:
    rejected = store.rows(
        """SELECT file, count(*), min(line), reason FROM rejected_rows WHERE line IS NOT NULL
        GROUP BY file, reason ORDER BY count(*) DESC, file, reason"""
    )
    faults = {
        HOME_OPENS: [],
        INBOX_READ: refused_files(store),
        NO_FILES_WAIT: [f"Waits to be read: {file}" for file in input_state.unread(store, [])],
        NO_ROWS_REJECTED: ["{}: {:,} rejected, first at line {}: {}.".format(*row) for row in rejected],
    }
    return [_verdict(check, own) for check, own in faults.items()]


def _verdict(check: str, faults: list[str]) -> Verdict:
    lines = faults[:_MOST_LISTED] + [f"And {len(faults) - _MOST_LISTED:,} more."] * (len(faults) > _MOST_LISTED)
    words = re.sub(r"[\\\[<*~]", r"\\\g<0>", "\n\n".join(lines))  # the UI shows it as Markdown, and it names files
    return Verdict("posts", check, not faults, in_ui_terms(words) or INPUT_CHECKS[check])


def refused_files(store: Store) -> list[str]:
    """Why each refused file in the inbox was refused."""
    inbox = {str(file.resolve()) for file in store.home.inbox_files()}
    refused = store.rows("SELECT DISTINCT file, reason FROM rejected_rows WHERE line IS NULL")
    return [reason for file, reason in refused if file in inbox]


@contextmanager
def mirroring(store: Store) -> Iterator[None]:
    """Update Dagster's records after a command's work. Dagster is imported only if they are out of date."""
    try:
        yield
    except PgentError:
        _mirror(store)
        raise
    _mirror(store)


def _mirror(store: Store) -> None:
    if store.saves_settings and not is_mirrored(store):
        from pgent_assets.orchestration.instance import open_instance
        from pgent_assets.orchestration.mirror import mirror

        mirror(store, store.kept_open(open_instance))


def is_mirrored(store: Store) -> bool:
    receipt = _receipt(store.home)
    return receipt.exists() and store.home.span.exists() and receipt.read_text() == _digest(store)


def mark_mirrored(store: Store, history: Path) -> None:
    """`history` is the instance's folder, which lies outside the home under `dagster dev`."""
    (history / _receipt(store.home).name).write_text(_digest(store))


def forget_mirrored(home: Home) -> None:
    """Call it before a run, so that the next command updates Dagster's records if the run is killed."""
    _receipt(home).unlink(missing_ok=True)


def _receipt(home: Home) -> Path:
    return home.dagster / "history" / "mirrored"


def _digest(store: Store) -> str:
    versions = Versions(store.settings)
    return fingerprint_of(
        [(versions[stage], products.contents(store, stage)) for stage in stages.STAGES],
        [(products.recorded(store, product), products.fingerprint(store, product)) for product in products.PRODUCTS],
        input_state.posts_are_current(store),
        _input_verdicts(store),
    )
