import json
from contextlib import AsyncExitStack

import pytest

from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings


@pytest.fixture
async def configured(environ, home, project):
    """`await configured(config, **options)` is a conversation in a runtime of its own, as another process has."""
    async with AsyncExitStack() as stack:

        async def start(config=None, resume=None, **options):
            if config is not None:
                (home / "config.yaml").write_text(json.dumps(config))
            runtime = await stack.enter_async_context(Runtime(load_settings(environ)))
            options = Options(project, **options)
            return await (runtime.resume(resume, options) if resume else runtime.start(options))

        yield start


@pytest.fixture
async def trusting(configured):
    """A conversation whose review saves the sentences that it is sure of, unasked."""
    return await configured({"auxiliary": {"background_review": {"sentence_approval": False}}})
