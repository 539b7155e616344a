"""The git container: it meets untrusted repositories, so it has no signing key and no ServiceAccount token."""

import logging
import os
from contextlib import aclosing
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from proofplane.adapters.git.cache import Bounds
from proofplane.adapters.git.depot import Depot
from proofplane.adapters.git.service import (
    KEY,
    REFUSED,
    SOCKET,
    ArchiveRequest,
    FreezeRequest,
    PlanRequest,
    RefsRequest,
)
from proofplane.api import limits
from proofplane.api.errors import NoEvidenceError
from proofplane.api.profile import mebibytes
from proofplane.api.proofrun import Upload
from proofplane.app import logs

CACHE = Path("/var/cache/proofplane")
_UPLOAD = f"/uploads/{{repository:{KEY}}}"
_DEPOT = web.AppKey("depot", Depot)

routes = web.RouteTableDef()


@routes.post("/plan")
async def plan(request: web.Request) -> web.Response:
    return web.Response(body=await request.app[_DEPOT].plan(PlanRequest.model_validate_json(await request.read())))


@routes.post("/freeze")
async def freeze(request: web.Request) -> web.Response:
    return web.Response(body=await request.app[_DEPOT].freeze(FreezeRequest.model_validate_json(await request.read())))


@routes.post("/refs")
async def refs(request: web.Request) -> web.Response:
    return web.json_response(await request.app[_DEPOT].refs(RefsRequest.model_validate_json(await request.read())))


@routes.post("/archive")
async def archive(request: web.Request) -> web.StreamResponse:
    asked, response = ArchiveRequest.model_validate_json(await request.read()), web.StreamResponse()
    async with aclosing(request.app[_DEPOT].archive(asked.repository, asked.tree)) as chunks:
        first = await anext(chunks)
        await response.prepare(request)
        try:
            await response.write(first)
            async for chunk in chunks:
                await response.write(chunk)
        except Exception as error:
            # Too late for a refusal. The connection breaks, so that half a tree cannot pass for a whole one.
            raise ConnectionAbortedError(str(error)) from error
    return response


@routes.put(_UPLOAD)
async def receive_upload(request: web.Request) -> web.Response:
    expected = Upload.model_validate(dict(request.query))
    await request.app[_DEPOT].receive(request.match_info["repository"], expected, request.content.iter_any())
    return web.Response()


@routes.get(_UPLOAD)
async def has_upload(request: web.Request) -> web.Response:
    return web.json_response(request.app[_DEPOT].has_upload(request.match_info["repository"]))


@routes.delete(_UPLOAD)
async def discard_upload(request: web.Request) -> web.Response:
    await request.app[_DEPOT].discard(request.match_info["repository"])
    return web.Response()


@web.middleware
async def _refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except NoEvidenceError as error:
        reason, message = error.reason, str(error)
    except (web.HTTPException, ConnectionError):
        raise
    except Exception as error:
        # Asking again would fail again, and the run would never end.
        logging.exception("a request failed")
        reason, message = "GitFailed", f"the git container failed with {type(error).__name__}: see its log"
    return web.json_response({"reason": reason, "message": message.encode(errors="replace").decode()}, status=REFUSED)


def application(cache: Path, bounds: Bounds) -> web.Application:
    app = web.Application(middlewares=[_refusals], client_max_size=8 * limits.MIB)
    app[_DEPOT] = Depot(cache, bounds)
    app.add_routes(routes)
    return app


def main() -> None:
    logs.configure(os.environ["LOG_LEVEL"])
    disk, memory = mebibytes(os.environ["CACHE_SIZE"]) * limits.MIB, int(os.environ["MEMORY_LIMIT"])
    app = application(CACHE, Bounds(disk, int(os.environ["NAMESPACE_PERCENT"]), memory // 2))
    web.run_app(app, path=SOCKET, print=None, access_log=None, shutdown_timeout=1)


if __name__ == "__main__":
    main()
