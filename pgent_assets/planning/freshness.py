"""Fingerprints: one for each stage and slot, from the code version, the settings and the inputs."""

from collections.abc import Iterable

from pgent_assets.home.store import Store
from pgent_assets.planning import products
from pgent_assets.planning.stage import Stage, reads_gazetteer
from pgent_assets.planning.timeline import Timeline
from pgent_assets.planning.versions import Versions
from pgent_lib.core.errors import PgentError
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.core.slots import first_of_week, number_of


class Freshness:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.timeline = Timeline(store)
        self._known: dict[tuple[Stage, int], str] = {}
        self.versions = Versions(store.settings)
        self._gazetteer = store.meta("warehouse", "places_digest")

    def fingerprint(self, stage: Stage, slot: int) -> str:
        slot = first_of_week(slot) if stage.weekly else slot
        if (stage, slot) not in self._known:
            settings = self.store.settings
            self._known[stage, slot] = fingerprint_of(
                self.versions[stage],
                slot,
                reads_gazetteer(stage) and self._gazetteer,
                stage.geotags and self.timeline.digest("geotags", range(stage.geotags(slot, settings).stop)),
                stage.posts and self.timeline.digest("posts", stage.posts(slot, settings)),
                [self.fingerprint(upstream, slot) for upstream in stage.upstream],
            )
        return self._known[stage, slot]

    def recorded(self, stage: Stage) -> dict[int, str]:
        sql = f"SELECT slot, fingerprint FROM {stage.recorded_in}.progress WHERE asset = $asset"
        return {number_of(slot): fingerprint for slot, fingerprint in self.store.rows(sql, asset=stage.name)}

    def outdated(self, stage: Stage, slots: Iterable[int]) -> list[int]:
        """Those that are missing or stale."""
        recorded = self.recorded(stage)
        return [slot for slot in slots if recorded.get(slot) != self.fingerprint(stage, slot)]

    def require(self, stage: Stage, slots: list[int], *, by: str) -> None:
        if outdated := self.outdated(stage, slots):
            raise PgentError(
                f"{by} needs {stage.name}, which is missing or stale for {self.timeline.describe(outdated)}. "
                "Materialize those slots first, or use `pgent run`."
            )

    def record(self, stage: Stage, slots: list[int]) -> None:
        """Call it in the transaction that writes the slots."""
        self.invalidate(stage, slots)
        self.store.execute(
            f"INSERT INTO {stage.recorded_in}.progress SELECT $asset, unnest($slots), unnest($fingerprints)",
            asset=stage.name,
            slots=[self.timeline.name(slot) for slot in slots],
            fingerprints=[self.fingerprint(stage, slot) for slot in slots],
        )

    def invalidate(self, stage: Stage, slots: list[int]) -> None:
        self.store.execute(
            f"DELETE FROM {stage.recorded_in}.progress WHERE asset = $asset AND slot IN (SELECT unnest($slots))",
            asset=stage.name,
            slots=[self.timeline.name(slot) for slot in slots],
        )


def evaluation_fingerprint(store: Store) -> str:
    return products.fingerprint(store, products.EVALUATION)
