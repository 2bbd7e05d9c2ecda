"""What the prompt gets from other programs: an editor's text, and images that are dropped or on the clipboard."""

import asyncio
import os
import shutil
from pathlib import Path

from textual.app import App, SuspendNotSupported

from agent.common.files import read_text, write_atomically
from agent.errors import UserError

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_CLIPBOARD_READERS = (
    ("wl-paste", "--no-newline", "--type", "image/png"),
    ("xclip", "-selection", "clipboard", "-target", "image/png", "-out"),
    ("pngpaste", "-"),
)
_CLIPBOARD_SECONDS = 3


def mention(path: str) -> str:
    return f'@"{path}"' if " " in path else f"@{path}"


def names_images(pasted: str) -> bool:
    return len(pasted) < 4096 and pasted.rstrip().rstrip("'\"").lower().endswith(_IMAGE_SUFFIXES)


def dropped_images(pasted: str) -> list[str]:
    """Blocks. Terminals paste a dropped file as a bare path, a quoted or escaped one, or a `file:` address."""
    import shlex
    from urllib.parse import unquote, urlsplit

    def is_image(path: str) -> bool:
        return os.path.isabs(path) and path.lower().endswith(_IMAGE_SUFFIXES) and os.path.isfile(path)

    if is_image(pasted.strip()):
        return [pasted.strip()]
    try:
        paths = [unquote(urlsplit(word).path) if word.startswith("file://") else word for word in shlex.split(pasted)]
    except ValueError:  # an open quote: this is prose
        return []
    return paths if all(map(is_image, paths)) else []


async def clipboard_image(folder: Path | None) -> Path | None:
    """Saves the clipboard's image, if it has one, in `folder` or else among the temporary files."""
    import tempfile

    from agent.common.programs import run_program

    for command in _CLIPBOARD_READERS:
        if not await asyncio.to_thread(shutil.which, command[0]):
            continue
        try:
            data = (await asyncio.wait_for(run_program(*command), _CLIPBOARD_SECONDS)).stdout
        except TimeoutError:
            raise UserError(f"{command[0]} did not answer. Save the image and attach it with @.") from None
        if data.startswith(b"\x89PNG"):
            path = (folder or Path(tempfile.gettempdir())) / f"pasted-{os.urandom(4).hex()}.png"
            await asyncio.to_thread(write_atomically, path, data)
            return path
    return None


async def edited(app: App[object], text: str) -> str:
    """Hands the terminal to the user's editor. A running turn goes on meanwhile."""
    import shlex
    import tempfile

    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("nano" if shutil.which("nano") else "vi")
    with tempfile.TemporaryDirectory(prefix="hermes-tui-") as folder:
        path = Path(folder, "prompt.md")
        await asyncio.to_thread(write_atomically, path, text.encode())
        status = await _run_in_terminal(app, f"{editor} {shlex.quote(str(path))}")
        if status:
            raise UserError(
                f"{editor} ended with status {status}, so the prompt is unchanged. $VISUAL or $EDITOR names the editor."
            )
        return (await asyncio.to_thread(read_text, path, 64 * 1024 * 1024)).removesuffix("\n")


async def _run_in_terminal(app: App[object], command: str) -> int:
    try:
        # Nothing may be painted over the editor. Textual resumes only if no error leaves `suspend`.
        with app.batch_update(), app.suspend():
            try:
                return await _run_to_end(command)
            except OSError as error:
                failure = f"Cannot start the editor: {error.strerror}."
    except SuspendNotSupported:
        failure = "This terminal cannot be handed to an editor."
    raise UserError(failure)


async def _run_to_end(command: str) -> int:
    process = await asyncio.create_subprocess_shell(command)
    try:
        return await process.wait()
    finally:
        if process.returncode is None:
            process.terminate()
