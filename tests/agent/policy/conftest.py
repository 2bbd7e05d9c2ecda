import pytest

from agent.configuration.home import Home
from agent.policy.actions import RunCommand
from agent.policy.rules import Policy


@pytest.fixture
def policy(home, project, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    (project / "sub").mkdir()
    (project / "a.txt").write_text("b\na\n")
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret").write_text("TOP-SECRET\n")
    (project / "sub/link").symlink_to(tmp_path / "outside/secret")
    (project / "sub/door").symlink_to(tmp_path / "outside")
    return Policy(Home(home), project)


@pytest.fixture
def judge(policy, project):
    return lambda command, mode="ask": policy.judge(RunCommand(command, project), mode)
