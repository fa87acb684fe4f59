"""From evidence to private estimates."""

from pgent_assets.planning.stage import Stage, before_week, from_before_week, up_to_slot
from pgent_assets.planning.stages.events import BURST_KEYWORDS, CLUSTERS, EVENT_VECTORS, SEEDS
from pgent_lib.catalog import geocodes
from pgent_lib.settings import LOOKBACK_DAYS, MatchingSettings

_MATCHING = (
    *(f"matching.{name}" for name in MatchingSettings.model_fields if name != "min_confidence"),
    *("paper.author_days", "paper.decay_per_km", "paper.threshold_days", "paper.threshold_percent"),
)

MATCHER_MODELS = Stage(
    geocodes.MATCHER_MODELS,
    "matching",
    "5",
    settings=_MATCHING,
    geotags=before_week(lambda settings: settings.matching.history_days),
    gazetteer=True,
    weekly=True,
    reruns=(SEEDS, CLUSTERS, BURST_KEYWORDS, EVENT_VECTORS),
)
GEOCODES = Stage(
    geocodes.GEOCODES,
    "matching",
    "4",
    (SEEDS, CLUSTERS, EVENT_VECTORS, MATCHER_MODELS),
    _MATCHING,
    from_before_week(lambda settings: settings.matching.history_days),
    posts=up_to_slot(lambda settings: LOOKBACK_DAYS),
    gazetteer=True,
)
ALPHA_SET_GEOCODES = Stage(
    geocodes.ALPHA_SET_GEOCODES, "matching", "1", (GEOCODES,), ("paper",), posts=up_to_slot(lambda settings: 0)
)
STAGES = (MATCHER_MODELS, GEOCODES, ALPHA_SET_GEOCODES)
