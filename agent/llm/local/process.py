"""Runs an engine so that it cannot outlive us."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

# The engine's process group holds a shell that waits on a pipe from us, and kills the group when the pipe closes.
# The system closes it however we end, so stopping and `kill -9` take the same path.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" 3<&- </dev/null'


@asynccontextmanager
async def tethered(
    command: Sequence[str], environ: Mapping[str, str], log: Path
) -> AsyncIterator[asyncio.subprocess.Process]:
    theirs, ours = os.pipe()
    with open(ours, "wb") as tether:  # noqa: ASYNC230 (a pipe)
        with open(theirs, "rb") as stdin, await asyncio.to_thread(log.open, "wb") as output:  # noqa: ASYNC230
            process = await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", _TETHER, "sh", *command),
                stdin=stdin,
                stdout=output,
                stderr=output,
                env=environ,
                start_new_session=True,
            )
        try:
            yield process
        finally:
            tether.close()
            await process.wait()
