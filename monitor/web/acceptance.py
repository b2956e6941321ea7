"""The route POST /v1/alarms/ID/accept, which takes an alarm's level as the new normal."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any

import msgspec
from aiohttp import web

from monitor.base.errors import UserError
from monitor.ledger.entry import Acceptance
from monitor.web.readings import Readings
from monitor.web.responses import Refusal, json_response
from monitor.web.uploads import Uploads

PATH = "/v1/alarms/{id}/accept"
_LONGEST_NOTE = 1000
_PAUSE_SECONDS, _MOST_PAUSES = 0.5, 40  # while an acceptance is on its way through the ledger


class _Body(msgspec.Struct, forbid_unknown_fields=True):
    note: Annotated[str, msgspec.Meta(max_length=_LONGEST_NOTE)] = ""


class AcceptRoute:
    """`submit` sends an acceptance on its way to the ledger. It may block, and may raise `UserError`."""

    def __init__(self, readings: Readings, submit: Callable[[Acceptance], None]) -> None:
        self._readings, self._submit = readings, submit
        self._uploads = Uploads(readings.settings)

    def routes(self) -> list[web.RouteDef]:
        return [web.post(PATH, self.post)]

    async def post(self, request: web.Request) -> web.Response:
        """It answers once the acceptance has come back from the ledger, and so will last."""
        wanted = request.match_info["id"]
        async with self._uploads.body(request) as body:
            note = _note_in(body)
        if not (await self._alarm(wanted))["cleared_at"]:
            try:
                await asyncio.to_thread(self._submit, Acceptance(wanted, note))
            except UserError as error:
                raise Refusal(503, str(error)) from None
        for _ in range(_MOST_PAUSES):
            alarm = await self._alarm(wanted)
            if alarm["outcome"] == "accepted":
                return json_response(alarm)
            if alarm["cleared_at"]:
                raise Refusal(409, f"this alarm has already ended, as {alarm['outcome']}")
            await asyncio.sleep(_PAUSE_SECONDS)
        raise Refusal(503, "the acceptance is not stored yet; see /-/ready, and try again")

    async def _alarm(self, wanted: str) -> dict[str, Any]:
        alarms: list[dict[str, Any]] = (await asyncio.to_thread(self._readings.report)).get("alarms", [])
        for alarm in alarms:
            if alarm["id"] == wanted:
                return alarm
        raise Refusal(404, "no alarm has this id; /v1/report lists them under `alarms`")


def _note_in(body: bytes) -> str | None:
    try:
        return msgspec.json.decode(body.strip() or b"{}", type=_Body).note.strip() or None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Refusal(
            400, f'expected a body such as {{"note": "why"}}, or none: {str(error)[:200]}'
        ) from None
