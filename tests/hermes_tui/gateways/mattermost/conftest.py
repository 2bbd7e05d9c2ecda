import pytest

from tests.support.mattermost.team import assembled


@pytest.fixture
async def team(environ, project, model):
    async with assembled(environ, project) as team:
        yield team
    assert not [request.refused for request in model.requests if request.refused]


@pytest.fixture
def server(team):
    return team.server or pytest.skip("needs faults or insight that only the stand-in gives")
