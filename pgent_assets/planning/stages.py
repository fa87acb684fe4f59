"""The assets that are partitioned by slot, and what each reads. Lineage, reads and staleness all follow from this.

Raise an asset's `code_version` with any change that alters its rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pgent_assets.home import settings_file
from pgent_lib.catalog import events, geocodes, mentions, release
from pgent_lib.catalog.table import Database, Table
from pgent_lib.core.hashing import content_of, fingerprint_of
from pgent_lib.core.slots import SLOTS_PER_DAY, first_of_week
from pgent_lib.settings import (
    BUILT_IN_WEIGHTS,
    GEOPARSER_WEIGHTS,
    LEXICON_FILE,
    LOOKBACK_DAYS,
    WORLD_FILE,
    MatchingSettings,
    PrivacySettings,
    Settings,
)

# Given a slot's number, the slots whose posts its result depends on.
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
    batch_scale: float = 1  # for a stage that needs less memory for each post, or more
    reruns: tuple["Stage", ...] = ()  # the stages whose code it runs itself, with their settings
    needs_city: bool = True

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def is_release(self) -> bool:
        return self.table.database != "warehouse"

    @property
    def recorded_in(self) -> Database:
        return "ledger" if self.is_release else "warehouse"


@dataclass(frozen=True, eq=False)
class Product:
    """An unpartitioned asset. It reads every post, and all slots of its upstream assets."""

    name: str
    code_version: str
    upstream: tuple["Stage | Product", ...] = ()
    settings: tuple[str, ...] = ()
    gazetteer: bool = False
    reruns: tuple[Stage, ...] = ()
    ledger: bool = False  # whether it reads what was released
    geotags_only: bool = False
    also: tuple[str, ...] = ()  # the other assets that are written with it
    needs_city: bool = True


# The town tags and bots that are filtered out of every stage's geotags. They are found from all earlier geotags.
NOT_PLACES = Product("not_places", "4", settings=("not_places",), gazetteer=True, geotags_only=True)

MENTIONS = Stage(
    mentions.MENTIONS,
    "mentions",
    "1",
    settings=("mentions.region", "mentions.weights_file", "mentions.world", "mentions.lexicon"),
    posts=up_to_slot(lambda settings: 0),
    gazetteer=True,
    batch_scale=0.4,
    needs_city=False,
)

SEEDS = Stage(
    events.SEEDS,
    "events",
    "2",
    settings=("seeds", "clusters.eps_m"),
    geotags=before_week(lambda settings: settings.seeds.history_days),
    weekly=True,
)
CLUSTERS = Stage(
    events.CLUSTERS, "events", "2", (SEEDS,), ("clusters",), up_to_slot(lambda settings: settings.clusters.volume_days)
)
BURST_KEYWORDS = Stage(
    events.BURST_KEYWORDS,
    "events",
    "2",
    (CLUSTERS,),
    ("keywords.history_days", "keywords.keep_share", "keywords.spacy_model", "clusters.merge_m"),
    up_to_slot(lambda settings: settings.keywords.history_days),
)
EVENT_VECTORS = Stage(
    events.EVENT_VECTORS, "events", "2", (CLUSTERS, BURST_KEYWORDS), ("keywords",), BURST_KEYWORDS.geotags
)

_MATCHING = (
    *(f"matching.{name}" for name in MatchingSettings.model_fields if name != "min_confidence"),
    *("paper.author_days", "paper.decay_per_km", "paper.threshold_days", "paper.threshold_percent"),
    *("mentions.built_in_weights", "mentions.world", "mentions.lexicon"),  # they tell which posts are from elsewhere
)
MATCHER_MODELS = Stage(
    geocodes.MATCHER_MODELS,
    "matching",
    "6",
    settings=_MATCHING,
    geotags=before_week(lambda settings: settings.matching.history_days),
    gazetteer=True,
    weekly=True,
    reruns=(SEEDS, CLUSTERS, BURST_KEYWORDS, EVENT_VECTORS),
)
GEOCODES = Stage(
    geocodes.GEOCODES,
    "matching",
    "5",
    (SEEDS, CLUSTERS, EVENT_VECTORS, MATCHER_MODELS),
    _MATCHING,
    from_before_week(lambda settings: settings.matching.history_days),
    posts=up_to_slot(lambda settings: LOOKBACK_DAYS),
    gazetteer=True,
)
ALPHA_SET_GEOCODES = Stage(
    geocodes.ALPHA_SET_GEOCODES, "matching", "1", (GEOCODES,), ("paper",), posts=up_to_slot(lambda settings: 0)
)
SANITIZED_GEOCODES = Stage(
    release.SANITIZED_GEOCODES,
    "release",
    "2",
    (CLUSTERS, GEOCODES),
    tuple(f"privacy.{name}" for name in PrivacySettings.model_fields if name not in ("release", "public_budget")),
    from_before_week(lambda settings: settings.matching.menu_days),
    posts=up_to_slot(lambda settings: 0),
    batch_scale=4,
)

STAGES = (
    MENTIONS,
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
    optional = {
        MENTIONS: settings.mentions.are_wanted,
        ALPHA_SET_GEOCODES: settings.matching.method == "paper",
        SANITIZED_GEOCODES: settings.privacy.release,
    }
    return [stage for stage in STAGES if optional.get(stage, True) and applies(stage, settings)]


def applies(asset: Stage | Product, settings: Settings) -> bool:
    return not (settings.is_regional and asset.needs_city)


def lineage(asset: Stage | Product) -> list[str]:
    """The names of the assets that it reads."""
    upstream = (*_geotag_filter(asset), *asset.upstream)
    return ["posts", *["places"] * asset.gazetteer, *(other.name for other in upstream)]


def ancestors(stage: Stage) -> set[Stage]:
    return set(stage.upstream).union(*map(ancestors, stage.upstream))


def reads_gazetteer(asset: Stage | Product) -> bool:
    return asset.gazetteer or bool(_geotag_filter(asset)) or any(map(reads_gazetteer, asset.reruns))


def _geotag_filter(asset: Stage | Product) -> list[Product]:
    return [NOT_PLACES] if isinstance(asset, Stage) and asset.geotags else []


class Versions(dict[Stage | Product, str]):
    """Each asset's code version in Dagster: a hash of its `code_version` and settings, and of those upstream."""

    def __init__(self, settings: Settings) -> None:
        # A default is an int where the same value from a file is a float.
        self._values = {
            key: float(value) if isinstance(value, int) else value for key, value, _ in settings_file.fields(settings)
        }
        files = {
            "mentions.weights_file": Path(settings.mentions.weights_file or GEOPARSER_WEIGHTS),
            "mentions.built_in_weights": GEOPARSER_WEIGHTS,
            "mentions.world": WORLD_FILE,
            "mentions.lexicon": LEXICON_FILE,
        }
        if settings.matching.method == "ranker":
            files["matching.weights_file"] = Path(settings.matching.weights_file or BUILT_IN_WEIGHTS)
        self._values |= {key: file.is_file() and content_of(file) for key, file in files.items()}

    def __missing__(self, asset: Stage | Product) -> str:
        keys = ("city.timezone", "city.bbox", *asset.settings)
        used = {key: value for key, value in self._values.items() if key in keys or key.partition(".")[0] in keys}
        beneath = [self[other] for other in (*asset.upstream, *asset.reruns, *_geotag_filter(asset))]
        self[asset] = fingerprint_of(asset.name, asset.code_version, used, beneath)
        return self[asset]
