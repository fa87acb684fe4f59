"""`pgent ui`: Dagster's web server and daemon for one home."""

import socket
from pathlib import Path

import click

from pgent_assets.cli.common import home_option, say
from pgent_assets.home.paths import Home
from pgent_lib.core.errors import PgentError

HOST = "127.0.0.1"


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@click.option(
    "--assets",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="A Python file with Dagster assets of your own, to load beside ours.",
)
@home_option
def ui(port: int, assets: Path | None, home: Home) -> None:
    """Open the Dagster web UI for this home, on loopback."""
    from pgent_assets.home import settings_file

    settings_file.load(home)
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise PgentError(f"Port {port} is in use or not allowed. Choose another with --port.") from None
    say([f"Dagster for {home.path} is starting at http://{HOST}:{port} (Ctrl-C stops it)."])
    from pgent_assets.orchestration.instance import serve

    serve(home, HOST, port, assets)
