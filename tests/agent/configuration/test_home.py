import subprocess

import pytest

from agent.configuration.home import Home, project_identity
from agent.policy.trust import is_trusted, set_trusted


@pytest.fixture
def worktree(project, tmp_path):
    script = "git init -q && git -c user.name=a -c user.email=a@example.com commit -qm first --allow-empty"
    subprocess.run(f"{script} && git worktree add -q ../side", shell=True, cwd=project, check=True)
    return (tmp_path / "side").resolve()


def test_a_worktree_belongs_to_its_project(worktree, project, home):
    (worktree / "sub").mkdir()
    assert project_identity(worktree / "sub") == project_identity(project) == project
    set_trusted(Home(home), project, True)
    assert is_trusted(Home(home), worktree)


def test_a_folder_cannot_claim_to_be_one(worktree, project, tmp_path):
    (stranger := tmp_path / "stranger").mkdir()
    (stranger / ".git").write_text((worktree / ".git").read_text())
    assert project_identity(stranger) == stranger


def test_a_worktree_keeps_the_trust_that_an_earlier_release_gave_it_alone(worktree, project, home):
    (own := Home(home).checkout_state(worktree)).mkdir(parents=True)
    (own / "trusted").touch()
    assert is_trusted(Home(home), worktree) and not is_trusted(Home(home), project)
