"""From geotagged posts to local events."""

from pgent_assets.assets.by_slot import computed
from pgent_assets.planning import stages
from pgent_assets.planning.batches import Batch
from pgent_assets.planning.workers import Task
from pgent_lib.events.clusters import find_clusters
from pgent_lib.events.keywords import find_burst_keywords
from pgent_lib.events.seeds import find_seeds
from pgent_lib.events.vectors import weigh_keywords


@computed(stages.SEEDS)
def seeds(batch: Batch) -> Task:
    return Task(find_seeds, batch.geotags(), batch.weeks, batch.settings)


@computed(stages.CLUSTERS)
def clusters(batch: Batch) -> Task:
    return Task(find_clusters, batch.geotags(), batch.read(stages.SEEDS), batch.slots, batch.settings)


@computed(stages.BURST_KEYWORDS)
def burst_keywords(batch: Batch) -> Task:
    return Task(find_burst_keywords, batch.geotags(), batch.read(stages.CLUSTERS), batch.settings)


@computed(stages.EVENT_VECTORS)
def event_vectors(batch: Batch) -> Task:
    clusters, keywords = batch.read(stages.CLUSTERS), batch.read(stages.BURST_KEYWORDS)
    return Task(weigh_keywords, batch.geotags(), clusters, keywords, batch.settings)
