"""The home's Dagster instance, which the command line and the UI share, and the UI's server."""

import gc
import logging
import os
import re
import signal
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import dagster as dg
import yaml

from pgent_assets.home.paths import Home
from pgent_assets.orchestration.internals import serving
from pgent_assets.orchestration.mirror import mirror_if_free
from pgent_lib.core.drafts import replacing
from pgent_lib.core.errors import PgentError

GC_THRESHOLD = 10_000  # a command's is far higher, because it is soon over
_ENTRY = re.compile(r"(?:^#.*\n)*^[^\s#-].*\n(?:(?:[ \t#]*\n|[ \t#].*\n)*[ \t].*\n)?", re.MULTILINE)
_EXCLUDES = {"event_log_storage": "storage", "run_queue": "run_coordinator"}  # Dagster refuses to have both


def open_instance(home: Home) -> dg.DagsterInstance:
    """Open the home's instance, and point this process and its children at it with DAGSTER_HOME."""
    home.create()
    os.environ["DAGSTER_HOME"] = str(home.dagster)
    _refresh_config(home)
    return dg.DagsterInstance.from_config(str(home.dagster))


def serve(home: Home, host: str, port: int, own_assets: Path | None) -> None:
    """Run the web server and the daemon in this process, until Ctrl-C or SIGTERM."""
    import uvicorn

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
    """Reload the definitions when a file changes, since partitions and code versions are fixed once loaded."""
    while not stop.wait(0.5):
        if (contents := _contents(files)) != loaded:
            loaded = contents
            reload()


def _contents(files: list[Path]) -> list[bytes]:
    return [file.read_bytes() for file in files if file.exists()]


def _refresh_config(home: Home) -> None:
    """`dagster.yaml` follows the installed version, apart from the entries that the user has added or changed."""
    config, copy = home.dagster / "dagster.yaml", home.dagster / ".installed.yaml"
    installed = files(__package__).joinpath(config.name).read_text(encoding="utf-8")
    text, earlier = (file.read_text(encoding="utf-8-sig") if file.exists() else "" for file in (config, copy))
    if text == earlier == installed:
        return
    ours = _values(installed), _values(earlier)
    try:
        values = _values(text)
    except yaml.YAMLError as error:
        raise PgentError(f"{config} is not valid YAML: {error}\nCorrect it, or delete it to get it back.") from None
    own = {
        key
        for key, value in values.items()
        if all(value != version.get(key) for version in ours) and "'pgent_assets." not in repr(value)
    }
    entries = [entry for key, entry in _entries(installed).items() if not own & {key, _EXCLUDES.get(key)}]
    written = _entries(text)
    entries += [written.get(key) or yaml.safe_dump({key: values[key]}) for key in values if key in own]
    for file, old, new in ((config, text, "\n".join(entries)), (copy, earlier, installed)):
        if new != old:
            with replacing(file) as draft:
                draft.write_text(new, encoding="utf-8")


def _values(text: str) -> dict[str, Any]:
    return yaml.safe_load(text) or {}


def _entries(text: str) -> dict[str, str]:
    """Each top-level entry as it is written, with the comments above it."""
    return {re.findall(r"^[^\s#][^:\n]*", entry, re.MULTILINE)[0]: entry for entry in _ENTRY.findall(f"{text}\n")}
