"""Scaling down an image that a provider finds too large."""

import base64
import io

import PIL.Image
import PIL.ImageOps

from agent.messages import Image

LIGHT_SIDE = 2000  # providers scale a larger image down before the model sees it


def scaled(image: Image, side: int, *, lighten: bool) -> Image:
    """`image` within `side` pixels each way; `lighten` also asks for fewer bytes. This blocks.

    An image that cannot be read is returned as it is, for the provider to judge.
    """
    try:
        with PIL.Image.open(io.BytesIO(base64.b64decode(image.base64))) as opened:
            if lighten:
                side = min(LIGHT_SIDE, max(opened.size) * 3 // 4, side or LIGHT_SIDE)
            if not 0 < side < max(opened.size):
                return image
            opened.thumbnail((side, side))
            picture = PIL.ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError):
        return image
    on_white = PIL.Image.new("RGB", picture.size, "white")
    on_white.paste(picture, mask=picture)
    on_white.save(data := io.BytesIO(), "JPEG", quality=85)
    return Image("image/jpeg", base64.b64encode(data.getvalue()).decode())
