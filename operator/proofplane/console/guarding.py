"""Who may talk to the console: its own page, holding this launch's token. It acts with the user's credentials."""

import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from proofplane.adapters.kube.client import TRANSIENT
from proofplane.adapters.kube.submission import trouble
from proofplane.api.errors import InputError, NoEvidenceError, VerificationError
from proofplane.console.deciding import OutOfDateError

HOST = "127.0.0.1"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def guard(token: str, port: int) -> Middleware:
    """No cookie is used: a browser would send it to every other port of this machine."""
    hosts = {f"{name}:{port}" for name in (HOST, "localhost")}

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        host, origin = request.headers.get("Host"), request.headers.get("Origin")
        if host not in hosts:
            return _error(403, "the console answers only under its loopback address")
        if origin != f"http://{host}" and (origin is not None or request.method not in ("GET", "HEAD")):
            return _error(403, "the request does not come from the console's own page")
        # A WebSocket can carry no header of the page's choosing but its subprotocol.
        shown = request.headers.get("Authorization", "").removeprefix("Bearer ")
        shown = shown or request.headers.get("Sec-WebSocket-Protocol", "").rpartition(",")[2].strip()
        public = request.match_info.route.name in ("index", "static")
        if not (public or (shown.isascii() and secrets.compare_digest(shown, token))):
            return _error(401, "this page lacks the console's token: open the link that `proofplane ui` printed")
        try:
            return await handler(request)
        except (InputError, NoEvidenceError, VerificationError) as error:
            return _error(409 if isinstance(error, OutOfDateError) else 400, str(error))
        except TRANSIENT as error:
            return _error(502, trouble(error))
        except web.HTTPRequestEntityTooLarge:
            return _error(413, "that is larger than any receipt")

    return admit


async def harden(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _error(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)
