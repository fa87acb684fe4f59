"""From estimates to released rows."""

from pgent_assets.planning.stage import Stage, from_before_week, up_to_slot
from pgent_assets.planning.stages.events import CLUSTERS
from pgent_assets.planning.stages.matching import GEOCODES
from pgent_lib.catalog import release
from pgent_lib.privacy.settings import PrivacySettings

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

STAGES = (SANITIZED_GEOCODES,)
