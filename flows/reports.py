"""The stored reports over HTTP on loopback, since a page in the Prefect UI cannot link to a file."""

import hashlib
import json
import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from tailcheck.store.store import Store

# For each store that `tailcheck serve` offers, the address of its reports.
ADDRESSES = "TAILCHECK_REPORT_ADDRESSES"


def _key(store: Store) -> str:
    return hashlib.sha256(store.root.encode()).hexdigest()[:16]


def report_link(store: Store | None, run_id: str) -> str | None:
    address = json.loads(os.environ.get(ADDRESSES, "{}")).get(_key(store)) if store else None
    return f"{address}/{run_id}.html" if address else None


@contextmanager
def serving_reports(stores: Sequence[Store], port: int) -> Iterator[None]:
    """On `port` if it is free, so that links outlast a restart."""
    known = {_key(store): store for store in stores}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            found = re.fullmatch(r"/(\w+)/([\w-]+)\.html", self.path)
            # Under any other name, another site has pointed its own at this machine.
            is_local = self.headers.get("Host", "").rpartition(":")[0] in ("127.0.0.1", "localhost")
            page = known[found[1]].report(found[2]) if found and is_local and found[1] in known else None
            if page is None:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(page)))
            self.end_headers()
            self.wfile.write(page)

        def log_message(self, *_: Any) -> None:
            pass

    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    except (OSError, OverflowError):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    os.environ[ADDRESSES] = json.dumps({key: f"http://127.0.0.1:{server.server_port}/{key}" for key in known})
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server:
        try:
            yield
        finally:
            server.shutdown()
