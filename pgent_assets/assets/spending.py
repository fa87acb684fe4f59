"""What the assets that spend budget share: their configuration, and the preview in their run's log."""

from typing import Any

import dagster as dg
from pydantic import Field

from pgent_assets.home import limits
from pgent_assets.home.store import Store
from pgent_assets.release.accountant import Bill
from pgent_assets.release.preview import NOTHING_NEW, Preview
from pgent_lib.core.errors import PgentError


class SpendConfig(dg.Config):
    # Not `yes`, which the Launchpad's YAML reads as true even as a key.
    ignore_mistakes: bool = Field(False, description="As --yes: release although the preview shows a mistake.")
    dry_run: bool = Field(False, description="Log the preview and stop, with a failed run. Nothing is spent or saved.")
    settings: dict[str, Any] = Field({}, description="As --set, such as {privacy.weekly_budget: 20}. Saved.")

    def apply(self, store: Store) -> None:
        store.saves_settings = not self.dry_run
        if self.settings:
            limits.set_settings(store, self.settings)

    def confirm(self, preview: Preview | None) -> None:
        dg.get_dagster_logger().info("\n".join(preview.lines) if preview else NOTHING_NEW)
        if self.dry_run:
            raise PgentError("Nothing was released, because dry_run is set. The preview is in this run's log.")
        if preview and not self.ignore_mistakes:
            preview.refuse_mistakes("set `ignore_mistakes` in the job's configuration")


def preview_metadata(bill: Bill) -> dict[str, dg.MetadataValue]:
    """The preview as plain text, since it quotes the names that the user gave."""
    return {"preview": dg.MetadataValue.text("\n".join(bill.preview.lines) if bill.preview else NOTHING_NEW)}
