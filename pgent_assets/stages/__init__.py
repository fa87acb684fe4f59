"""What each slot-partitioned stage depends on. Its lineage, reads and fingerprints follow from this.

Raise a stage's `code_version` with any change that alters its rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

from pgent_assets.catalog import events, geocodes, public
from pgent_assets.catalog.table import Database, Table
from pgent_lib.matching.settings import MatchingSettings
from pgent_lib.settings import Settings
from pgent_lib.slots import SLOTS_PER_DAY, first_of_week

Window = Callable[[int, Settings], range]


def _before_week(days: Callable[[Settings], int]) -> Window:
    return lambda slot, settings: range(first_of_week(slot) - days(settings) * SLOTS_PER_DAY, first_of_week(slot))


def _up_to_slot(days: Callable[[Settings], int]) -> Window:
    return lambda slot, settings: range(slot - days(settings) * SLOTS_PER_DAY, slot + 1)


def _evidence(slot: int, settings: Settings) -> range:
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
    weekly: bool = False  # all slots of a week share one result
    batch_scale: int = 1  # for a stage that needs little memory for each post

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def recorded_in(self) -> Database:
        return "ledger" if self.table.database == "public" else "warehouse"


_MATCHING = (
    *("seeds", "clusters", "keywords"),
    *(f"matching.{name}" for name in MatchingSettings.model_fields if name != "min_confidence"),
    *("paper.author_days", "paper.decay_per_km", "paper.threshold_days", "paper.threshold_percent"),
)

SEEDS = Stage(
    events.SEEDS,
    "events",
    "1",
    settings=("seeds", "clusters.eps_m"),
    geotags=_before_week(lambda settings: settings.seeds.history_days),
    weekly=True,
)
CLUSTERS = Stage(
    events.CLUSTERS, "events", "1", (SEEDS,), ("clusters",), _up_to_slot(lambda settings: settings.clusters.volume_days)
)
BURST_KEYWORDS = Stage(
    events.BURST_KEYWORDS,
    "events",
    "1",
    (CLUSTERS,),
    ("keywords.history_days", "keywords.keep_share", "keywords.spacy_model", "clusters.merge_m"),
    _up_to_slot(lambda settings: settings.keywords.history_days),
)
EVENT_VECTORS = Stage(
    events.EVENT_VECTORS, "events", "1", (CLUSTERS, BURST_KEYWORDS), ("keywords",), BURST_KEYWORDS.geotags
)
MATCHER_MODELS = Stage(
    geocodes.MATCHER_MODELS,
    "matching",
    "1",
    settings=_MATCHING,
    geotags=_before_week(lambda settings: settings.matching.history_days),
    weekly=True,
)
GEOCODES = Stage(
    geocodes.GEOCODES,
    "matching",
    "1",
    (SEEDS, CLUSTERS, EVENT_VECTORS, MATCHER_MODELS),
    _MATCHING,
    _evidence,
    posts=_up_to_slot(lambda settings: 1),
)
ALPHA_SET_GEOCODES = Stage(
    geocodes.ALPHA_SET_GEOCODES, "matching", "1", (GEOCODES,), ("paper",), posts=_up_to_slot(lambda settings: 0)
)
SANITIZED_GEOCODES = Stage(
    public.SANITIZED_GEOCODES,
    "release",
    "1",
    (CLUSTERS, GEOCODES),
    ("privacy",),
    _evidence,
    posts=_up_to_slot(lambda settings: 0),
    batch_scale=4,
)

STAGES = (
    SEEDS,
    CLUSTERS,
    BURST_KEYWORDS,
    EVENT_VECTORS,
    MATCHER_MODELS,
    GEOCODES,
    ALPHA_SET_GEOCODES,
    SANITIZED_GEOCODES,
)


def wanted(settings: Settings) -> list[Stage]:
    """The stages that a run keeps up to date."""
    optional = {ALPHA_SET_GEOCODES: settings.matching.method == "paper", SANITIZED_GEOCODES: settings.privacy.release}
    return [stage for stage in STAGES if optional.get(stage, True)]
