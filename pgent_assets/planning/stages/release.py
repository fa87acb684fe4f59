"""From estimates to released rows."""

from pgent_assets.planning.stage import Stage, evidence, up_to_slot
from pgent_assets.planning.stages.events import CLUSTERS
from pgent_assets.planning.stages.matching import GEOCODES
from pgent_lib.catalog import release
from pgent_lib.privacy.settings import PrivacySettings

SANITIZED_GEOCODES = Stage(
    release.SANITIZED_GEOCODES,
    "release",
    "2",
    (CLUSTERS, GEOCODES),
    tuple(f"privacy.{name}" for name in PrivacySettings.model_fields if name != "release"),
    evidence,
    posts=up_to_slot(lambda settings: 0),
    batch_scale=4,
)

STAGES = (SANITIZED_GEOCODES,)
