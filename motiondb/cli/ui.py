"""`ui`."""

import sys
import threading
from pathlib import Path

import click

from motiondb.cli import options
from motiondb.cli.output import note, say
from motiondb.cli.stores import open_store


@click.command()
@options.store_argument
@click.option("--readonly", is_flag=True, help="Forbid changes to the store.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="By default, a free one."
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def ui(store: Path, readonly: bool, port: int, no_browser: bool) -> None:
    """Browse, search, compare, label and export the clips in your browser.

    The app answers only on this machine, and only at the address that it prints. Other programs
    can use the store meanwhile. Ctrl-C stops it.

    \b
    Examples:
      motiondb ui lab.mdb
      motiondb ui lab.mdb --readonly --port 8765 --no-browser
    """
    import webbrowser

    from motiondb.ui import Server

    with open_store(store, writable=not readonly) as db:
        server = Server(db, port=port, readonly=readonly)
        say(server.url)
        sys.stdout.flush()
        note(f"Serving {store}{', read-only' * readonly} at that address. Ctrl-C stops it.")
        if sys.stdout.isatty() and not no_browser:
            threading.Thread(target=webbrowser.open, args=[server.ticket()], daemon=True).start()
        server.run()
