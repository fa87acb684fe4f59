"""How a slot-partitioned stage is declared. Its lineage, reads and fingerprints follow from this."""

from collections.abc import Callable
from dataclasses import dataclass

from pgent_lib.catalog.table import Database, Table
from pgent_lib.core.slots import SLOTS_PER_DAY, first_of_week
from pgent_lib.settings import Settings

Window = Callable[[int, Settings], range]


def before_week(days: Callable[[Settings], int]) -> Window:
    return lambda slot, settings: range(first_of_week(slot) - days(settings) * SLOTS_PER_DAY, first_of_week(slot))


def up_to_slot(days: Callable[[Settings], int]) -> Window:
    return lambda slot, settings: range(slot - days(settings) * SLOTS_PER_DAY, slot + 1)


def evidence(slot: int, settings: Settings) -> range:
    days = max(settings.matching.history_days, settings.paper.author_days, settings.keywords.history_days)
    return range(first_of_week(slot) - days * SLOTS_PER_DAY, slot + 1)


@dataclass(frozen=True, eq=False)
class Stage:
    table: Table
    group: str
    code_version: str
    upstream: tuple["Stage", ...] = ()
    settings: tuple[str, ...] = ()  # keys, or whole sections
    geotags: Window | None = None  # the slots whose geotagged posts it reads
    posts: Window | None = None  # the slots whose other posts it reads
    gazetteer: bool = False  # whether it reads `places`
    weekly: bool = False  # all slots of a week share one result
    batch_scale: int = 1  # for a stage that needs little memory for each post

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def recorded_in(self) -> Database:
        return "ledger" if self.table.database == "public" else "warehouse"
