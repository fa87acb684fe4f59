"""Which slots are done, stale or missing, by a fingerprint of each one's code version, settings and inputs."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from pgent_assets.home.store import Store
from pgent_assets.planning.stages import STAGES, Stage, Versions, reads_gazetteer
from pgent_assets.planning.timeline import Timeline
from pgent_lib.core.errors import PgentError
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.core.session import slot_number
from pgent_lib.core.slots import first_of_week

if TYPE_CHECKING:
    import polars as pl


class Tally(NamedTuple):
    done: list[int]
    stale: list[int]
    missing: list[int]


@lru_cache(maxsize=16)
def _known(*inputs: object) -> dict[int, str]:
    """The cache of a stage's fingerprints for these inputs. Every step of a run asks for them again."""
    return {}


class Freshness:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.timeline = Timeline(store)
        self.versions = Versions(store.settings)
        self._gazetteer = store.meta("warehouse", "places_digest")
        inputs = self._gazetteer, self.timeline.digest("posts"), self.timeline.digest("geotags")
        self._known = {stage: _known(self.versions[stage], *inputs) for stage in STAGES}

    def fingerprint(self, stage: Stage, slot: int) -> str:
        known = self._known[stage]
        slot = first_of_week(slot) if stage.weekly else slot
        if slot not in known:
            settings = self.store.settings
            known[slot] = fingerprint_of(
                self.versions[stage],
                slot,
                reads_gazetteer(stage) and self._gazetteer,
                stage.geotags and self.timeline.digest("geotags", range(stage.geotags(slot, settings).stop)),
                stage.posts and self.timeline.digest("posts", stage.posts(slot, settings)),
                [self.fingerprint(upstream, slot) for upstream in stage.upstream],
            )
        return known[slot]

    def recorded(self, stage: Stage) -> dict[int, str]:
        sql = f"SELECT {slot_number('slot')}, fingerprint FROM {stage.recorded_in}.progress"
        return dict(self.store.remembered(f"{sql} WHERE asset = '{stage.name}'"))

    def tally(self, stage: Stage, slots: Iterable[int]) -> Tally:
        recorded, tally = self.recorded(stage), Tally([], [], [])
        for slot in slots:
            if slot not in recorded:
                tally.missing.append(slot)
            else:
                (tally.done if recorded[slot] == self.fingerprint(stage, slot) else tally.stale).append(slot)
        return tally

    def outdated(self, stage: Stage, slots: Iterable[int]) -> list[int]:
        """The slots that are missing or stale."""
        _, stale, missing = self.tally(stage, slots)
        return sorted(stale + missing)

    def require(self, stage: Stage, slots: list[int], *, by: str) -> None:
        if outdated := self.outdated(stage, slots):
            raise PgentError(
                f"{by} needs {stage.name}, which is missing or stale for {self.timeline.describe(outdated)}. "
                "Materialize those slots first, or use `pgent run`."
            )

    def record(self, stage: Stage, slots: list[int]) -> None:
        """Mark the slots as done. Call it in the transaction that writes them."""
        self.invalidate(stage, slots)
        sql = f"INSERT INTO {stage.recorded_in}.progress SELECT $asset, slot, fingerprint FROM done"
        self.store.execute(sql, asset=stage.name, done=self._progress(stage, slots))

    def invalidate(self, stage: Stage, slots: list[int]) -> None:
        sql = f"DELETE FROM {stage.recorded_in}.progress WHERE asset = $asset AND slot IN (SELECT slot FROM chosen)"
        self.store.execute(sql, asset=stage.name, chosen=self._progress(stage, slots))

    def _progress(self, stage: Stage, slots: list[int]) -> "pl.DataFrame":
        """DuckDB reads a frame far more quickly than lists."""
        import polars as pl

        columns = [*map(self.timeline.name, slots)], [self.fingerprint(stage, slot) for slot in slots]
        return pl.DataFrame(columns, {"slot": pl.Datetime("us"), "fingerprint": pl.String}, orient="col")
