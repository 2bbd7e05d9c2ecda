"""Pictures as input for the model."""

import base64
import re
from pathlib import Path

from agent.common.files import explain_os_errors
from agent.errors import UserError
from agent.messages import Image

MAX_IMAGE_BYTES = 5 * 1024 * 1024
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


def media_type_of(start: bytes) -> str | None:
    """The type of image that these first bytes announce. Endpoints go by them too, and not by a file's name."""
    return next((name for name, mark in _SIGNATURES.items() if re.match(mark, start)), None)


def load_image(path: Path) -> Image | None:
    """None when the file is no PNG, JPEG, GIF or WebP. This blocks."""
    with explain_os_errors("read", path):
        if not path.is_file():
            return None
        with path.open("rb") as file:
            start = file.read(12)
            if (media_type := media_type_of(start)) is None:
                return None
            data = start + file.read(MAX_IMAGE_BYTES)
    if len(data) > MAX_IMAGE_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_IMAGE_BYTES >> 20} MB for an image. Scale it down.")
    return Image(media_type, base64.b64encode(data).decode())


def decode_image(encoded: str) -> Image:
    """Checked here, because a picture that the endpoint refuses would fail every later request of its session."""
    try:
        data = base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError:
        raise UserError("The image is not valid base64.") from None
    if len(data) > MAX_IMAGE_BYTES:
        raise UserError(f"The image is over the limit of {MAX_IMAGE_BYTES >> 20} MB. Scale it down.")
    if not (media_type := media_type_of(data[:12])):
        raise UserError("The image is not a PNG, JPEG, GIF or WebP.")
    return Image(media_type, base64.b64encode(data).decode())
