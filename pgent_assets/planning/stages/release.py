"""From estimates to released rows."""

from pgent_assets.planning.stage import Stage, evidence, up_to_slot
from pgent_assets.planning.stages.events import CLUSTERS
from pgent_assets.planning.stages.matching import GEOCODES
from pgent_lib.catalog import release as public

SANITIZED_GEOCODES = Stage(
    public.SANITIZED_GEOCODES,
    "release",
    "1",
    (CLUSTERS, GEOCODES),
    ("privacy",),
    evidence,
    posts=up_to_slot(lambda settings: 0),
    batch_scale=4,
)

STAGES = (SANITIZED_GEOCODES,)
