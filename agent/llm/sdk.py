"""The `openai` package's client, without the package's thousands of response types.

`import openai` builds a pydantic class for every object of every API, which takes most of a second. We send and read
raw JSON, so we load only the client's own modules. They go under another package name, whose `__init__` files are left
empty: nothing is patched, and a real `import openai` elsewhere in the process is untouched.
"""

import importlib
import importlib.machinery
import importlib.util
import logging
import os
import sys
from typing import TYPE_CHECKING

ALIAS = "_openai_client_only"


def _load() -> object:
    spec = importlib.machinery.PathFinder.find_spec("openai")
    try:
        if spec is None or spec.origin is None:
            raise ImportError("openai is not a folder on the path")
        for parts in ((), ("lib",), ("types",), ("types", "shared")):
            hollow = importlib.machinery.ModuleSpec(".".join((ALIAS, *parts)), None, is_package=True)
            hollow.submodule_search_locations = [os.path.join(os.path.dirname(spec.origin), *parts)]
            sys.modules[hollow.name] = importlib.util.module_from_spec(hollow)
        client = importlib.import_module(f"{ALIAS}._client")
        return client.AsyncOpenAI, client.Omit, importlib.import_module(f"{ALIAS}._exceptions").APIConnectionError
    except (ImportError, AttributeError) as error:
        logging.getLogger(__name__).info("Importing all of openai, since its layout has changed: %s", error)
        import openai

        return openai.AsyncOpenAI, openai.Omit, openai.APIConnectionError


if TYPE_CHECKING:
    from openai import APIConnectionError, AsyncOpenAI, Omit
else:
    AsyncOpenAI, Omit, APIConnectionError = _load()

__all__ = ["APIConnectionError", "AsyncOpenAI", "Omit"]
