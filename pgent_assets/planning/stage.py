"""How an asset's inputs are declared. Its lineage in Dagster, its reads and what makes it stale follow from this."""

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


def from_before_week(days: Callable[[Settings], int]) -> Window:
    return lambda slot, settings: range(first_of_week(slot) - days(settings) * SLOTS_PER_DAY, slot + 1)


@dataclass(frozen=True, eq=False)
class Stage:
    """A table that is partitioned by slot."""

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
    reruns: tuple["Stage", ...] = ()  # the stages whose code it runs itself, with their settings

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def recorded_in(self) -> Database:
        return "warehouse" if self.table.database == "warehouse" else "ledger"


@dataclass(frozen=True, eq=False)
class Product:
    """An asset that looks across slots: at every post, and at whatever its upstream holds."""

    name: str
    code_version: str
    upstream: tuple["Stage | Product", ...] = ()
    settings: tuple[str, ...] = ()
    gazetteer: bool = False
    reruns: tuple[Stage, ...] = ()
    ledger: bool = False  # whether it reads what was released
    geotags_only: bool = False
    also: tuple[str, ...] = ()  # the other assets that are written with it


# Every reading of geotags leaves these out. They are found from all earlier geotags, however old.
NOT_PLACES = Product("not_places", "4", settings=("not_places",), gazetteer=True, geotags_only=True)


def sifts_geotags(asset: Stage | Product) -> bool:
    return isinstance(asset, Stage) and asset.geotags is not None


def lineage(asset: Stage | Product) -> list[str]:
    """The assets that it reads."""
    upstream = (*[NOT_PLACES] * sifts_geotags(asset), *asset.upstream)
    return ["posts", *["places"] * asset.gazetteer, *(other.name for other in upstream)]


def ancestors(stage: Stage) -> set[Stage]:
    return set(stage.upstream).union(*map(ancestors, stage.upstream))


def reads_gazetteer(asset: Stage | Product) -> bool:
    return asset.gazetteer or sifts_geotags(asset) or any(map(reads_gazetteer, asset.reruns))
