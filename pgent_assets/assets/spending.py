"""What the assets that can spend budget share. A run releases only if it says `spend`; any other run is a preview."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

import dagster as dg
import yaml
from pydantic import Field

from pgent_assets.assets.common import for_reader
from pgent_assets.home import limits
from pgent_assets.home.store import Store
from pgent_assets.orchestration.internals import DEFINITIONS, PARTITION_TAGS, is_retry
from pgent_assets.orchestration.jobs import job_for
from pgent_assets.orchestration.resources import LogEntry, Prepared
from pgent_assets.release import accountant
from pgent_assets.release.accountant import Bill
from pgent_assets.release.proposal import NOTHING_NEW, Preview, Proposal
from pgent_lib.core.errors import PgentError


class SpendConfig(dg.Config):
    spend: bool = Field(False, description="Release for good and charge the privacy budget. False: only a preview.")
    # Not `yes`, which the Launchpad's YAML reads as true even as a key.
    ignore_mistakes: bool = Field(False, description="As --yes: release although the preview shows a mistake.")
    dry_run: bool = Field(False, description="Only a preview, even with `spend`.")
    settings: dict[str, Any] = Field({}, description="As --set, such as {privacy.epsilon: 2}. Saved only with `spend`.")

    def confirm(self, preview: Preview | None) -> None:
        dg.get_dagster_logger().info(_text(preview))
        if preview and not self.ignore_mistakes:
            preview.refuse_mistakes("set `ignore_mistakes` in the job's configuration")


def release(
    store: Store, config: SpendConfig, propose: Callable[[], Proposal], prepared: Prepared, previews: list[LogEntry]
) -> Bill | None:
    """Release the proposal if the user has consented. Otherwise add its preview to `previews`, and return None.

    The asset must then still yield its check, which Dagster would otherwise show as skipped.
    A retry is always a preview: with newer posts or settings it could charge for more than was consented to.
    """
    context = dg.AssetExecutionContext.get()
    if prepared.bill:
        return accountant.release(store, prepared.bill)
    if config.spend and not config.dry_run and not is_retry(context.run):
        limits.set_settings(store, config.settings)
        bill = accountant.price(store, propose())
        config.confirm(bill.preview)
        return accountant.release(store, bill)
    try:
        with _unsaved_settings(store, config.settings):
            previews.append(_log_entry(context, config, accountant.price(store, propose()).preview))
    except PgentError as refusal:  # it is the preview's result, and no fault of what was released before
        previews.append(LogEntry(f"A preview: this release would be refused. {for_reader(str(refusal), config)}", {}))
    return None


def preview_metadata(bill: Bill) -> dict[str, dg.MetadataValue]:
    """The preview as plain text, since it quotes the names that the user gave."""
    return {"preview": dg.MetadataValue.text(_text(bill.preview))}


@contextmanager
def _unsaved_settings(store: Store, changes: dict[str, Any]) -> Iterator[None]:
    """Apply settings for a moment, so that neither the home nor the run's other steps keep them."""
    before = store.settings, store.saves_settings
    store.saves_settings = False
    try:
        limits.set_settings(store, changes)
        yield
    finally:
        store.settings, store.saves_settings = before


def _log_entry(context: dg.AssetExecutionContext, config: SpendConfig, preview: Preview | None) -> LogEntry:
    why = "this is a retry" if is_retry(context.run) else "`dry_run` is set" if config.dry_run else "`spend` is off"
    if not preview:
        return LogEntry(f"A preview, because {why}. {NOTHING_NEW}", {})
    lines = [
        f"A preview, because {why}: nothing was spent or saved. To release it, follow the link at the end.",
        *(f"This looks like a mistake. {for_reader(mistake, config)}" for mistake in preview.mistakes),
        *preview.lines,
    ]
    return LogEntry("\n".join(lines), {"Release it": _launchpad(context, config)})


def _launchpad(context: dg.AssetExecutionContext, config: SpendConfig) -> str:
    """The address of the release job's Launchpad, filled in with this run's configuration and slots, and `spend`."""
    name = context.op_def.name
    values = config.model_dump(exclude_defaults=True, exclude={"dry_run"}) | {"spend": True}
    query = {"config": yaml.safe_dump({"ops": {name: {"config": values}}}, allow_unicode=True)}
    for index, key in enumerate(key for key in PARTITION_TAGS if key in context.run.tags):
        query |= {f"tags[{index}][key]": key, f"tags[{index}][value]": context.run.tags[key]}
    return f"/locations/{DEFINITIONS}/jobs/{job_for([name])}/playground/setup?{urlencode(query)}"


def _text(preview: Preview | None) -> str:
    return "\n".join(preview.lines) if preview else NOTHING_NEW
