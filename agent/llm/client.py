"""Opening a model. Nothing heavy loads until a request is made or `preload` is called."""

from agent.configuration.endpoints import Endpoint
from agent.llm.base import Model


def open_model(endpoint: Endpoint) -> Model:
    """Opens no connection yet. One model serves any number of requests at once."""
    from agent.llm.remote import RemoteModel

    return RemoteModel(endpoint)


def preload() -> None:
    """Import what the first request needs. This blocks, so call it in a thread."""
    import agent.llm.connection
    import agent.llm.remote
    import agent.llm.wire.chat  # noqa: F401
