"""Waiting on conditions, with a deadline that only a failure reaches."""

import asyncio
import os
import time

SECONDS = float(os.environ.get("HERMES_TUI_TEST_PATIENCE", 45))


async def until(condition, describe=lambda: ""):
    deadline = time.monotonic() + SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition never held\n{describe()}"
        await asyncio.sleep(0.005)
    return result


def blocking_until(condition, describe=lambda: ""):
    deadline = time.monotonic() + SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition never held\n{describe()}"
        time.sleep(0.005)
    return result


async def next_event(subscription, kind, matches=lambda event: True):
    async with asyncio.timeout(SECONDS):
        async for event in subscription:
            if isinstance(event, kind) and matches(event):
                return event
    raise AssertionError(f"the conversation closed before a {kind}")
