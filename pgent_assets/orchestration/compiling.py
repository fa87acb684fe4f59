"""On the first run after an install, a second process compiles the ranker while this one gets as far as needing it."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pgent_lib.core.cache_folder import cache_folder
from pgent_lib.core.hashing import fingerprint_of


@contextmanager
def compiling_beside() -> Iterator[None]:
    """Whatever the other process has not compiled in time, this one does."""
    with ExitStack() as stack:
        with suppress(OSError):
            if not _receipt().exists():
                cache_folder().mkdir(parents=True, exist_ok=True)
                command = sys.executable, "-P", "-m", __name__
                other = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                stack.callback(stack.enter_context(other).kill)
        yield


def _receipt() -> Path:
    return cache_folder() / f"ranker-{fingerprint_of(sys.version, __file__, Path(__file__).stat().st_mtime_ns)}"


def _compile_ranker() -> None:
    """By placing made-up posts, with no events and no gazetteer, whose kernels the run itself compiles first."""
    from pgent_lib import synthetic
    from pgent_lib.catalog import events
    from pgent_lib.core import posts, slots
    from pgent_lib.events.slot_events import SlotEvents
    from pgent_lib.matching.geocoding import fit_models, geocode
    from pgent_lib.settings import Settings

    settings = Settings.model_validate({"city": {"timezone": synthetic.ZONE, "bbox": synthetic.BOX}})
    city = posts.prepare_posts(synthetic.make_city(days=2, authors=30), synthetic.ZONE)
    geotags, starts = posts.geotagged(city), city["slot"].unique().to_list()
    none = SlotEvents(*(table.schema().to_frame() for table in (events.SEEDS, events.CLUSTERS, events.EVENT_VECTORS)))
    models = fit_models(geotags.clear(), [slots.week_of(min(starts))], settings)
    geocode(posts.untagged(city), geotags, none, models, starts, settings)
    _receipt().touch()


if __name__ == "__main__":
    import gc

    gc.disable()
    _compile_ranker()
