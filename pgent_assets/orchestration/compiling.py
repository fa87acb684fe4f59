"""On the first run after an install, other processes compile the ranker and the geoparser ahead of this one."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pgent_lib.core.cache_folder import cache_folder
from pgent_lib.core.hashing import fingerprint_of


@contextmanager
def compiling_beside() -> Iterator[None]:
    """Whatever the other processes have not compiled in time, this one does."""
    with ExitStack() as stack:
        with suppress(OSError):
            for part in (part for part in _PARTS if not _receipt(part).exists()):
                cache_folder().mkdir(parents=True, exist_ok=True)
                command = sys.executable, "-P", "-m", __name__, part
                other = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                stack.callback(stack.enter_context(other).kill)
        yield


def _receipt(part: str) -> Path:
    return cache_folder() / f"{part}-{fingerprint_of(sys.version, __file__, Path(__file__).stat().st_mtime_ns)}"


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


def _compile_geoparser() -> None:
    """This also indexes the world's names."""
    import polars as pl

    from pgent_lib.geoparsing.geoparser import Geoparser

    Geoparser().find(pl.Series(["Bundaberg is under water"]))


_PARTS = {"ranker": _compile_ranker, "geoparser": _compile_geoparser}

if __name__ == "__main__":
    import gc

    gc.disable()
    _PARTS[sys.argv[1]]()
    _receipt(sys.argv[1]).touch()
