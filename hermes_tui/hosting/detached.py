"""What a detached process does: it keeps its sessions open for as long as they are in use."""

import asyncio
import time

from agent.runtime import Runtime

_LOOK_SECONDS = 1


def idle_seconds(runtime: Runtime) -> float:
    return 60 * runtime.settings.config.section("detach").number("idle_minutes", 30, minimum=0)


async def serve_until_idle(runtime: Runtime) -> None:
    """Close each session that nobody has watched and that has done nothing for a while. Returns when none is left."""
    limit = idle_seconds(runtime)
    used_at: dict[str, float] = {}
    while runtime.conversations:
        for conversation in list(runtime.conversations):
            in_use = conversation.has_background_work or conversation.workspace.running_jobs
            if in_use or conversation.feed.is_watched or conversation.id not in used_at:
                used_at[conversation.id] = time.monotonic()
            elif time.monotonic() > used_at[conversation.id] + limit:
                await conversation.close()
        await asyncio.sleep(_LOOK_SECONDS)
