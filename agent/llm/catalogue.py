"""A hosted model's window and list prices from `genai-prices`, for when its server does not say.

The catalogue is a large Python module. A child process reads it, so that ours keeps its memory and its event loop.
"""

import asyncio
import json
import logging
import re
import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # the child process loads none of our modules
    from agent.configuration.endpoints import Endpoint
    from agent.llm.discovery import Facts

SECONDS = 15
OPENAI_OUTPUT = 128_000
# Names that only their vendor serves, so they mean the same model behind any gateway.
VENDORS_OWN = re.compile(r"(gpt-\d|o\d\b|claude-|gemini-|grok-)")
_PRICES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}
logger = logging.getLogger(__name__)


def plain_name(model: str) -> str:
    return model.lower().rpartition("/")[2]


async def fill_in(facts: "Facts", endpoint: "Endpoint", *, local: bool) -> None:
    """Add what the server left out. A model that runs here has no list price, and the window that it was given."""
    needs_prices = not (facts.prices or endpoint.prices or endpoint.token_file)  # a plan is not paid by the token
    runs_here = local and (facts.enlarge or not VENDORS_OWN.match(plain_name(endpoint.model)))
    if not runs_here and (needs_prices or not (facts.window or endpoint.context_length)):
        known = await look_up(endpoint.base_url, endpoint.model)
        facts.window = facts.window or known.get("window")
        if needs_prices:
            facts.prices = known.get("prices", {})


async def look_up(base_url: str, model: str) -> dict[str, Any]:
    """`window` and `prices`, as far as they are known."""
    from agent.common.programs import run_program

    command = (sys.executable, "-E", "-P", __file__)  # deaf to PYTHONPATH, and to the modules beside this one
    try:
        child = await asyncio.wait_for(run_program(*command, given=json.dumps([base_url, model]).encode()), SECONDS)
        if not child.returncode:
            return dict(json.loads(child.stdout))
        logger.warning("The catalogue of models failed: %s", child.stderr.decode(errors="replace"))
    except (OSError, ValueError) as error:
        logger.warning("The catalogue of models failed: %r", error)
    return {}


def entry(base_url: str, model: str) -> dict[str, Any]:
    """What the child process does."""
    from genai_prices.data_snapshot import get_snapshot

    name = plain_name(model)
    by_name = [(None, name), (None, name.replace(".", "-"))] if VENDORS_OWN.match(name) else []
    for url, reference in [(base_url, model), (base_url, name), *by_name]:
        try:
            found = get_snapshot().find_provider_model(reference, None, None, url)[1]
        except LookupError:
            continue
        window, listed = found.context_window, vars(found.get_prices(datetime.now(UTC)))
        if name.startswith("gpt-") and window in (400_000, 1_050_000):
            window -= OPENAI_OUTPUT  # OpenAI's figure includes the longest reply, which the prompt cannot use
        # Where a long prompt costs more, `base` is the price of a short one.
        prices = {kind: getattr(listed.get(key), "base", listed.get(key)) for kind, key in _PRICES.items()}
        return {"window": window, "prices": {kind: float(price) for kind, price in prices.items() if price is not None}}
    return {}


if __name__ == "__main__":
    print(json.dumps(entry(*json.load(sys.stdin))))
