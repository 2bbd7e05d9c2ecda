"""Garbage collection, which is off during start-up: that makes many objects and no garbage."""

import gc


def pause() -> None:
    gc.disable()


def resume() -> None:
    """Call it once a front end has loaded, or before anything that can take long."""
    if not gc.isenabled():
        keep_what_is_loaded()
        gc.enable()


def keep_what_is_loaded() -> None:
    """What start-up made lives on, so no collection need look at it again."""
    gc.freeze()
