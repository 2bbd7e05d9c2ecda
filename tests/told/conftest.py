import json
import subprocess

import pytest


@pytest.fixture
def outcomes(cli):
    """Runs the real command to its end, and gives each call's outcome."""

    def run(*words):
        done = cli("-p", "go", "--yolo", "--json", *words)
        assert done.returncode == 0, done.stderr
        events = map(json.loads, done.stdout.splitlines())
        return [event["outcome"] for event in events if event["event"] == "tool.completed"]

    return run


@pytest.fixture
def git(project, environ):
    def run(*words):
        who = ("-c", "user.name=t", "-c", "user.email=t@example.com")
        subprocess.run(["git", *who, *words], cwd=project, env=environ, check=True, capture_output=True)

    run("init", "-b", "trunk")
    run("commit", "--allow-empty", "-m", "Lay the first stone")
    return run
