"""The app's server, and who may talk to it."""

import logging
import secrets
import socket
import threading
from typing import Any

import waitress
from flask import Flask, abort, redirect, request
from waitress import wasyncore
from werkzeug import Response

from motiondb import MotionDB, MotionDBError
from motiondb.ui.files import MAX_UPLOAD_BYTES
from motiondb.ui.library import Library
from motiondb.ui.routes import routes

_LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Server:
    """Serves `db` on a port of this machine, by default any free one.

    Every address starts with a random token. A cookie would not do, as browsers send it to all of
    a host's ports.
    """

    def __init__(self, db: MotionDB, *, port: int = 0, readonly: bool = False) -> None:
        self._token = secrets.token_urlsafe(18)
        self._tickets: set[str] = set()
        self._library = Library(db)

        app = Flask(__name__, static_folder=None)
        app.config.update(TRUSTED_HOSTS=[_LOOPBACK, "localhost"])  # against DNS rebinding
        app.before_request(self._admit)
        app.after_request(_with_headers)
        app.register_blueprint(routes(self._library, readonly), url_prefix=f"/{self._token}")

        try:
            listener = socket.create_server((_LOOPBACK, port))
        except OSError as error:
            raise MotionDBError(f"port {port} is in use or not allowed; choose another") from error
        self._origin = f"http://{_LOOPBACK}:{listener.getsockname()[1]}"
        self._sockets: dict[int, Any] = {}
        self._server: Any = waitress.create_server(
            app,
            self._sockets,
            sockets=[listener],
            threads=6,
            max_request_body_size=MAX_UPLOAD_BYTES,  # refused by its header, before it is sent
        )
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a queue is no fault here

    @property
    def url(self) -> str:
        return f"{self._origin}/{self._token}/"

    def ticket(self) -> str:
        """An address that leads to `url` once. Other users can read a browser's command line."""
        self._tickets.add(ticket := secrets.token_urlsafe(18))
        return f"{self._origin}/{ticket}"

    def run(self) -> None:
        """Serve until Ctrl-C or `stop`."""
        threading.Thread(target=self._library.warm_up, daemon=True).start()
        try:
            self._server.run()
        finally:
            self._server.task_dispatcher.shutdown()
            wasyncore.close_all(self._sockets)

    def stop(self) -> None:
        """Make `run` return. For another thread."""

        def close() -> None:
            with pulling:  # or a server that is awake already would close the trigger under us
                wasyncore.close_all(self._sockets)

        with (pulling := threading.Lock()):
            self._server.trigger.pull_trigger(close)

    def _admit(self) -> Response | None:
        own = f"http://{request.host}"  # refuses a host that is not trusted
        given = request.path.split("/")[1]
        if given in self._tickets:
            self._tickets.discard(given)
            return redirect(f"/{self._token}/")
        if not secrets.compare_digest(given.encode(), self._token.encode()):
            abort(403, "Open the address that `motiondb ui` printed. It is new at every start.")
        # A link on another site, such as a terminal in a notebook, may lead to the empty page.
        followed = request.headers.get("Sec-Fetch-Dest") == "document"
        site = request.headers.get("Sec-Fetch-Site", "none")
        foreign = site not in ("same-origin", "none") and not (
            followed and request.endpoint == "app.index"
        )
        if foreign or request.headers.get("Origin", own) != own:
            abort(403, "The app answers only its own pages.")
        return None


def _with_headers(response: Any) -> Any:
    response.headers.update(_HEADERS)
    return response
