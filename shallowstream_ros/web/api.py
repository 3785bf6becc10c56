"""The HTTP API. Its docstrings are its OpenAPI description, and its replies are the commands' JSON."""

import asyncio
import io
import json
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Body, Depends, HTTPException, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, ConfigDict

from shallowstream_ros.backend import Backend, OnText, in_thread
from shallowstream_ros.errors import InvalidError, ShallowStreamError
from shallowstream_ros.requests import (
    MAX_THINGS,
    BaseRequest,
    Changes,
    Find,
    GetImage,
    Overview,
    Place,
    Query,
    Reply,
    Rounds,
    Route,
    Scope,
    Teach,
    Things,
)
from shallowstream_ros.serialising import to_json
from shallowstream_ros.spreadsheet import write_csv
from shallowstream_ros.types import Answer, Pose
from shallowstream_ros.web.assets import data_url

_PICTURES_AT_ONCE = 3  # a node refuses a flood of requests
_EXPORT_TIMEOUT = 600.0


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Question(Strict):
    question: str
    choices: list[str] = []


class Lesson(Strict):
    name: str = ""
    note: str = ""
    reject: str = ""
    reset: bool = False


class Naming(Strict):
    name: str
    position: tuple[float, float, float] | None = None
    frame_id: str = "map"
    radius: float = 0.0
    remove: bool = False


def api(backend: Backend, read_only: bool) -> APIRouter:
    """No GET changes anything."""
    router = APIRouter(prefix="/api")
    picture_turns = anyio.Semaphore(_PICTURES_AT_ONCE)

    async def call(request: BaseRequest[Reply], on_text: OnText | None = None) -> Reply:
        return await in_thread(partial(backend.call, request, on_text))

    async def reply(request: BaseRequest[Any]) -> Response:
        return JSONResponse(to_json(await call(request)))

    def writing() -> None:
        if read_only:
            raise HTTPException(403, "the server was started with --read-only")

    @router.get("/overview")
    async def overview() -> Response:
        """The cameras, the backlog, the storage and the last alerts; or why it is `unreachable`."""
        try:
            return await reply(Overview())
        except ShallowStreamError as error:
            return JSONResponse({"unreachable": str(error)})

    @router.post("/ask", response_class=StreamingResponse)
    async def ask(asked: Question) -> Response:
        """Answer a question. Each line is JSON: pieces of `text`, and then the `answer` or an `error`."""
        query = Query(asked.question, tuple(asked.choices), include_images=True)

        async def lines() -> AsyncIterator[str]:
            loop, pieces = asyncio.get_running_loop(), asyncio.Queue[str | None]()

            def on_text(piece: str) -> None:
                loop.call_soon_threadsafe(pieces.put_nowait, piece)

            answering = asyncio.create_task(call(query, on_text))
            answering.add_done_callback(lambda _: pieces.put_nowait(None))
            try:
                while (piece := await pieces.get()) is not None:
                    yield _line(text=piece)
                yield _line(answer=_with_pictures(answering.result()))
            except ShallowStreamError as error:
                yield _line(error=str(error))
            finally:
                answering.cancel()

        return StreamingResponse(lines(), media_type="application/x-ndjson")

    @router.post("/find")
    async def find(picture: Annotated[bytes, Body(media_type="image/jpeg")], text: str = "") -> Response:
        """Find the sightings of what a JPEG or a PNG shows."""
        return await reply(Find(text, picture))

    @router.get("/rounds")
    async def rounds() -> Response:
        """The rounds, the earliest first."""
        return await reply(Rounds())

    @router.get("/route")
    async def route(round: int = 0, camera: str = "") -> Response:
        """The waypoints, floors, places and gaps of one round, or of all."""
        return await reply(Route(Scope(cameras=[camera] if camera else ()), round))

    @router.get("/things")
    async def things(
        text: str = "",
        place: str = "",
        include_gone: bool = False,
        max_results: int = 0,
        frame: int = 0,
        x: float = 0.0,
        y: float = 0.0,
        z: float = 0.0,
        radius: float = 0.0,
        near_frame: str = "",
    ) -> Response:
        """List things, the last seen first: all, those in one `frame`, or those seen from near a point."""
        scope = Scope(ids=[frame] if frame else (), near=(x, y, z), near_frame=near_frame, radius=radius)
        return await reply(Things(text, place, scope, include_gone, max_results))

    @router.get("/things.csv")
    async def export(text: str = "", place: str = "", include_gone: bool = False) -> Response:
        """The whole list, for a spreadsheet."""
        result = await call(Things(text, place, Scope(), include_gone, MAX_THINGS, timeout=_EXPORT_TIMEOUT))
        if result.more:
            raise InvalidError("there may be more things than can be listed at once; choose a place")
        rows = io.StringIO()
        write_csv(rows, result.things, [""] * len(result.things))
        # Excel takes a file for UTF-8 only by its byte order mark.
        headers = {"Content-Disposition": "attachment; filename=things.csv"}
        return Response(rows.getvalue().encode("utf-8-sig"), headers=headers, media_type="text/csv")

    @router.get("/things/{id}")
    async def thing(id: int) -> Response:
        """One thing, with its `history`."""
        if not id:
            raise InvalidError("id: there is no thing 0")
        return await reply(Things(id=id))

    @router.post("/things/{id}", dependencies=[Depends(writing)])
    async def teach(id: int, lesson: Lesson) -> Response:
        """Name a thing, add a note to it, or reject a name for it."""
        return await reply(Teach(id, lesson.name, lesson.note, lesson.reject, lesson.reset))

    @router.get("/changes")
    async def changes(round: int = 0, place: str = "") -> Response:
        """What changed in a round, by default the last, and what was not looked at again."""
        return await reply(Changes(place=place, round=round))

    @router.get("/places")
    async def places() -> Response:
        """The named places."""
        return await reply(Place())

    @router.post("/places", dependencies=[Depends(writing)])
    async def name_place(naming: Naming) -> Response:
        """Name a position, or with none where the robot is; or remove a place."""
        pose = Pose(naming.frame_id, naming.position) if naming.position else None
        return await reply(Place(naming.name, pose, naming.radius, naming.remove))

    @router.get("/frames/{id}.jpg", response_class=Response)
    async def frame(id: int, thing: int = 0) -> Response:
        """A keyframe's picture, or the crop of a thing in it."""
        async with picture_turns:
            return Response(await call(GetImage(id, thing)), media_type="image/jpeg")

    return router


def _line(**fields: object) -> str:
    return f"{json.dumps(fields)}\n"


def _with_pictures(answer: Answer) -> Any:
    """A live view is not stored, so its picture cannot be fetched afterwards."""
    plain = to_json(answer)
    for frame, entry in zip(answer.evidence, plain["evidence"], strict=True):
        if frame.image and not frame.id:
            entry["image"] = data_url(frame.image, "image/jpeg")
    return plain
