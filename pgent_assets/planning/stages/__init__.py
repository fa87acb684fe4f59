"""Every slot-partitioned stage, in order. Raise a stage's `code_version` with any change that alters its rows."""

from pgent_assets.planning.stage import Stage
from pgent_assets.planning.stages import events, matching, release
from pgent_assets.planning.stages.events import BURST_KEYWORDS, CLUSTERS, EVENT_VECTORS, SEEDS
from pgent_assets.planning.stages.matching import ALPHA_SET_GEOCODES, GEOCODES, MATCHER_MODELS
from pgent_assets.planning.stages.release import SANITIZED_GEOCODES
from pgent_lib.settings import Settings

__all__ = [
    "ALPHA_SET_GEOCODES",
    "BURST_KEYWORDS",
    "CLUSTERS",
    "EVENT_VECTORS",
    "GEOCODES",
    "MATCHER_MODELS",
    "SANITIZED_GEOCODES",
    "SEEDS",
    "STAGES",
    "wanted",
]

STAGES = (*events.STAGES, *matching.STAGES, *release.STAGES)


def wanted(settings: Settings) -> list[Stage]:
    """The stages that a run keeps up to date."""
    optional = {ALPHA_SET_GEOCODES: settings.matching.method == "paper", SANITIZED_GEOCODES: settings.privacy.release}
    return [stage for stage in STAGES if optional.get(stage, True)]
