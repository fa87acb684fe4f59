"""From events and history to private estimates."""

import numpy as np

from pgent_assets.assets.by_slot import computed
from pgent_assets.planning import stages
from pgent_assets.planning.batches import Batch
from pgent_assets.planning.workers import Task
from pgent_lib.matching.geocoding import fit_models, geocode
from pgent_lib.privacy.alpha_set import draw_from_alpha_sets


@computed(stages.MATCHER_MODELS)
def matcher_models(batch: Batch) -> Task:
    return Task(fit_models, batch.geotags(), batch.weeks, batch.settings, batch.places())


@computed(stages.GEOCODES)
def geocodes(batch: Batch) -> Task:
    return Task(geocode, *batch.matcher_inputs(), batch.slots, batch.settings, batch.places())


@computed(stages.ALPHA_SET_GEOCODES)
def alpha_set_geocodes(batch: Batch) -> Task:
    return Task(draw_from_alpha_sets, batch.read(stages.GEOCODES), batch.settings.paper, np.random.default_rng())
