"""A fetched page as a title and text."""

import asyncio
import json
import re
import signal
import sys

from agent.common.text import one_line
from agent.errors import ToolError
from agent.tools.web.fetch import Page

CONVERT_SECONDS = 30


async def readable(page: Page) -> tuple[str, str]:
    if "html" in page.media_type or (not page.media_type and page.body.lstrip().startswith(b"<")):
        return await _converted(page)
    try:
        text = page.body.decode(page.charset or "utf-8", "replace")
    except (LookupError, ValueError):
        text = page.body.decode(errors="replace")
    if "\0" in text or re.match("(image|audio|video|font)/(?!svg)|application/pdf", page.media_type):
        raise ToolError(f"This is not text but {page.media_type or 'binary data'}. Download it with terminal.")
    return "", text.removeprefix("\ufeff")


async def _converted(page: Page) -> tuple[str, str]:
    """In a process, which can be stopped: broken HTML can keep the parser busy for hours."""
    program = (sys.executable, "-E", "-P", "-m", "agent.tools.web.markdown", str(CONVERT_SECONDS))
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*program, stdin=pipe, stdout=pipe, stderr=pipe)
    try:
        output, errors = await process.communicate(
            b"%s\n%s" % (json.dumps([page.url, page.charset]).encode(), page.body)
        )
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode == -signal.SIGALRM:
        raise ToolError(f"The page's HTML could not be read in {CONVERT_SECONDS} s.")
    if process.returncode:
        raise ToolError(f"The page's HTML could not be read: {one_line(errors[-200:].decode(errors='replace'), 200)}")
    title, text = json.loads(output)
    return one_line(title, 200), text
