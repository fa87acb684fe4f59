"""`pgent ui`: Dagster's web server and daemon for one home."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import urllib.request

import click

from pgent_assets.cli.common import home_option, say
from pgent_assets.home.paths import Home
from pgent_lib.core.errors import PgentError

HOST = "127.0.0.1"


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@home_option
def ui(port: int, home: Home) -> None:
    """Open the Dagster web UI for this home, on loopback."""
    from pgent_assets.orchestration.instance import open_instance

    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise PgentError(f"Port {port} is in use or not allowed. Choose another with --port.") from None
    os.environ["PGENT_HOME"] = str(home.path)
    os.environ.setdefault("PYTHONWARNINGS", "ignore")  # Dagster warns of its own beta features
    open_instance(home).dispose()  # made once here, or the server and the daemon race to make it
    say([f"Dagster for {home.path} is starting at http://{HOST}:{port} (Ctrl-C stops it)."])
    # Dagster stops cleanly only on SIGINT, which a background job would inherit as ignored.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    command = ["dev", "--module-name", "pgent_assets.definitions", "--host", HOST, "--port", str(port)]
    with subprocess.Popen(
        [sys.executable, "-m", "dagster", *command, "--log-level", "warning"], cwd=home.dagster
    ) as dev:
        try:
            _reload_on_change(dev, home, port)
        except KeyboardInterrupt:
            dev.send_signal(signal.SIGINT)
            dev.wait()
            return
    if dev.returncode:
        raise PgentError("Dagster stopped with an error; its own message is above.")


def _reload_on_change(dev: subprocess.Popen, home: Home, port: int) -> None:
    """Partitions and jobs are fixed once loaded, so they are loaded again when the archive or the settings change."""
    reload = urllib.request.Request(
        f"http://{HOST}:{port}/graphql",
        json.dumps({"query": "mutation { reloadWorkspace { __typename } }"}).encode(),
        {"Content-Type": "application/json"},
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    loaded = _shape(home)
    while dev.poll() is None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            dev.wait(1)
        if (shape := _shape(home)) != loaded:
            with contextlib.suppress(OSError):  # not listening yet; the next turn tries again
                direct.open(reload, timeout=120).close()
                loaded = shape


def _shape(home: Home) -> list[bytes]:
    return [file.read_bytes() for file in (home.span, home.settings) if file.exists()]
