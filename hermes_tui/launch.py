"""From parsed arguments to a running front end, and from how it ends to an exit status."""

import argparse
import io
import os
import sys

from hermes_tui import garbage

MAX_LOG_BYTES = 5_000_000


def launch(arguments: argparse.Namespace) -> int:
    garbage.pause()
    from agent.common.text import printable
    from agent.errors import UsageError, UserError

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a locale that is not UTF-8 lacks much of what a model writes
    try:
        status = _run(arguments)
        sys.stdout.flush()
        return status
    except UserError as error:
        print(f"hermes-tui: {printable(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, `head` perhaps, has left. Without this Python complains again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        print(f"hermes-tui: {printable(str(error))}", file=sys.stderr)
        return 1


def _run(arguments: argparse.Namespace) -> int:
    if not arguments.run and arguments.print is None:  # the app
        from hermes_tui import compile_cache

        compile_cache.CACHE.start()

    import asyncio

    from agent.settings import load_settings

    flags = {name: getattr(arguments, name, None) for name in ("model", "mode", "local")}
    lenient = bool(arguments.run)  # `sessions list` needs no model, so a bad value for one must not stop it
    settings = load_settings(model=flags["model"] or "", mode=flags["mode"], local=flags["local"], lenient=lenient)
    _log_to(settings.home.logs / "hermes-tui.log")
    if arguments.run:
        garbage.resume()
        status: int = asyncio.run(arguments.run(arguments, settings))
        return status

    from hermes_tui.opening import Opening

    opening = Opening.from_arguments(arguments)
    if arguments.print is not None:
        from hermes_tui.gateways import headless

        return headless.main(settings, opening, as_json=arguments.json)

    from dataclasses import replace

    from agent.sandbox.choice import read_sandbox_settings
    from hermes_tui.startup import run_app

    if read_sandbox_settings(settings).mechanism != "off" and not settings.mode_is_chosen:
        settings = replace(settings, mode="sandbox")
        opening = replace(opening, options=replace(opening.options, mode_is_default=True))
    return run_app(settings, opening)


def _log_to(path: "os.PathLike[str]") -> None:
    import logging

    os.makedirs(os.path.dirname(path), exist_ok=True)
    if os.path.exists(path) and os.path.getsize(path) > MAX_LOG_BYTES:
        os.replace(path, f"{path}.1")
    handler = logging.FileHandler(path, encoding="utf-8", errors="replace", delay=True)
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s")
    logging.captureWarnings(capture=True)
    logging.raiseExceptions = False  # on a full disk, a traceback for each lost line would wreck the screen
