"""The service that `on_restate.py` deploys."""

import asyncio
import os

import restate

WAIT, STEPS = float(os.environ["WAIT"]), int(os.environ["STEPS"])
records = restate.Service("records")


async def step(given: int) -> int:
    if WAIT:
        await asyncio.sleep(WAIT)
    return given + 1


@records.handler()
async def chain(context: restate.Context, given: int) -> int:
    for number in range(STEPS):
        given = await context.run_typed(str(number), step, given=given)
    return given


app = restate.app([records])
