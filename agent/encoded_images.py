"""Pictures that arrive as base64, from an editor or a program."""

import base64
import re

from agent.errors import UserError
from agent.images import _SIGNATURES, MAX_IMAGE_BYTES
from agent.messages import Image


def decode_image(encoded: str) -> Image:
    """Checked here, because a picture that the endpoint refuses would fail every later request of its session."""
    try:
        data = base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError:
        raise UserError("The image is not valid base64.") from None
    if len(data) > MAX_IMAGE_BYTES:
        raise UserError(f"The image is over the limit of {MAX_IMAGE_BYTES >> 20} MB. Scale it down.")
    if not (media_type := next((name for name, mark in _SIGNATURES.items() if re.match(mark, data)), None)):
        raise UserError("The image is not a PNG, JPEG, GIF or WebP.")
    return Image(media_type, base64.b64encode(data).decode())
