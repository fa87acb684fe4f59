"""The web server and the daemon, in this process."""

import gc
import logging
import os
import signal
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn

from pgent_assets.home.paths import Home
from pgent_assets.orchestration.instance import open_instance
from pgent_assets.orchestration.internals import serving
from pgent_assets.orchestration.mirror import mirror_if_free
from pgent_lib.core.errors import PgentError

GC_THRESHOLD = 10_000  # a command's is far higher, because it is soon over


def serve(home: Home, host: str, port: int, own_assets: Path | None) -> None:
    """Until Ctrl-C or SIGTERM."""
    gc.set_threshold(GC_THRESHOLD)
    os.environ["PGENT_HOME"] = str(home.path)
    os.environ["PGENT_ASSETS"] = str(own_assets or "")
    os.environ.setdefault("PYTHONWARNINGS", "ignore")  # Dagster warns of its own beta features
    warnings.filterwarnings("ignore", module="dagster|pgent_assets|asyncio")
    logging.basicConfig(level=logging.WARNING)
    for stop in (signal.SIGINT, signal.SIGTERM):  # a background job inherits SIGINT as ignored
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), open_instance(home) as instance:
        with suppress(PgentError):
            mirror_if_free(home, instance)
        watched = [home.span, home.settings, *filter(None, [own_assets])]
        loaded = _contents(watched)
        with serving(instance) as (app, reload):
            stopped = threading.Event()
            watcher = threading.Thread(target=_reload_on_change, args=(watched, loaded, reload, stopped))
            watcher.start()
            try:
                uvicorn.run(app, host=host, port=port, log_level="warning", timeout_graceful_shutdown=2)
            finally:
                stopped.set()
                watcher.join()


def _reload_on_change(
    files: list[Path], loaded: list[bytes], reload: Callable[[], None], stop: threading.Event
) -> None:
    """Partitions and code versions are fixed once loaded."""
    while not stop.wait(0.5):
        if (contents := _contents(files)) != loaded:
            loaded = contents
            reload()


def _contents(files: list[Path]) -> list[bytes]:
    return [file.read_bytes() for file in files if file.exists()]
