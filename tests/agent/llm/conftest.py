import pytest

from tests.support.talk import Talk


@pytest.fixture
async def talk(model, monkeypatch):
    monkeypatch.setattr("agent.llm.remote.FIRST_DELAY", 0)
    talk = Talk(model)
    yield talk
    for opened in talk.opened:
        await opened.close()
