"""Pictures that arrive as base64, from an editor or a program."""

import base64

from agent.errors import UserError
from agent.images import MAX_IMAGE_BYTES, media_type_of
from agent.messages import Image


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
