"""From geotags to local events."""

from pgent_assets.planning.stage import Stage, before_week, up_to_slot
from pgent_lib.catalog import events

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
STAGES = (SEEDS, CLUSTERS, BURST_KEYWORDS, EVENT_VECTORS)
