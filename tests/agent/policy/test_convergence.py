"""One "always" covers the same command however it is wrapped, and nothing that is another command."""

import pytest

from agent.policy.saved import as_typed
from tests.agent.policy.test_commands import decisions

MESSAGE = "\"$(cat <<'EOF'\n/api: don't drop `x` (or $y)\n\nEOF is fine here? No: see below\nEOF\n)\""
CASES = {
    "python -m pytest": (
        [
            "PYTHONPATH=src python -m pytest",
            "PYTHONPATH=$PWD/src:$PYTHONPATH python -m pytest -x",
            "timeout 60 python -m pytest",
            "timeout -k 5 2m env CI=1 PYTHONPATH=. nice -n 5 python3 -m pytest -q 2>&1 | tail -5",
            "time .venv/bin/pytest",
            "source .venv/bin/activate && python -m pytest",
            "set -euo pipefail; export PYTHONPATH=src NO_COLOR=1; . venv/bin/activate; pytest | head",
            'python -m pytest; echo "status $?"',
        ],
        [
            *(f"{name}=sub python -m pytest" for name in ("LD_PRELOAD", "PATH", "BASH_ENV", "PYTEST_ADDOPTS", "HOME")),
            "env LD_PRELOAD=x.so python -m pytest",
            "export PATH=sub; python -m pytest",
            "export PYTHONPATH=..; python -m pytest",
            "PYTHONPATH=src:../outside python -m pytest",
            "PYTHONPATH=sub/door python -m pytest",
            "PYTHONPATH=$(rm a.txt) python -m pytest",
            "PYTHONPATH=src pip list",
            "PYTHONWARNINGS=ignore::evil.W python -m pytest",
            "PAGER=sh git log",
            "env -C .. python -m pytest",
            "sudo python -m pytest",
            "timeout 60 rm a.txt",
            "timeout 1 cd sub; cat ../a.txt",
            "time -o a.txt python -m pytest",
            "time eval x; python -m pytest",
            "source sub/setup.sh && python -m pytest",
            "source ../.venv/bin/activate && python -m pytest",
            "source .venv/bin/activate && ls",
            "source .venv/bin/activate && python -m pytest && rm a.txt",
            "python -m pip install x",
            "python -c 'import pytest'",
        ],
    ),
    "git commit -m x": (
        [
            "git commit -am " + MESSAGE.replace("EOF is", "It is") + " && git status",
            "git commit -F - <<'EOF'\nFix $it\nEOF",
            "git commit -F- <<-EOF && git log -1\n\tFix it\n\tEOF\n",
        ],
        [
            "git commit -m " + MESSAGE,
            'git commit -m "$(cat <<EOF\n$(rm a.txt)\nEOF\n)"',
            "git commit -m \"$(cat <<'EOF'\nx\nEOF\nrm a.txt\n)\"",
            "git commit -F - <<EOF\n`rm a.txt`\nEOF",
            "git commit -F - <<'EOF'\nx\nEOF\nrm a.txt\nEOF",
            "git commit -F - <<'EOF' && rm a.txt\nx\nEOF",
            "git commit -m x # <<'EOF'\nrm a.txt\nEOF",
            "git commit -m ' <<E \n'; rm a.txt; '\nE\n'",
            "PYTHONPATH=sub git commit -m x",
            "GIT_EDITOR=sh git commit",
        ],
    ),
    "timeout 9 make test 2>&1": (["make test", "CI=1 make test | tail"], ["make deploy", "CC=x make test"]),
    "APP=dev pytest": (["APP=dev timeout 5 pytest -x"], ["APP=live pytest", "APP=dev A=b pytest"]),
    "python tools/gen.py a": (["python3 tools/gen.py b"], ["python tools/other.py", "python tools/gen.py ../x"]),
    "git checkout -b a": (["git checkout -b b"], ["git checkout .", "git checkout -b b -f"]),
    "python - <<'PY'\nprint(1)\nPY": ([], ["python - <<'PY'\nprint(2)\nPY"]),
}


@pytest.mark.parametrize("approved", CASES)
async def test_what_one_always_covers(judge, policy, approved):
    await policy.remember((await judge(approved)).rules, forever=False)
    covered, others = CASES[approved]
    expected = dict.fromkeys([approved, *covered], "allow") | dict.fromkeys(others, "ask")
    assert await decisions(judge, expected, "ask") == expected


async def test_asking_what_is_installed_needs_no_rule(judge, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    free = ["python --version", "pip list | grep x", "pip show a", "node -v", "command -v uv", "test -f a.txt"]
    asked = ["python -v", "pip list --log a.txt", "pip install x", "command rm a.txt", "test -v 'a[$(rm a.txt)]'"]
    expected = dict.fromkeys(free, "allow") | dict.fromkeys(asked, "ask")
    assert await decisions(judge, expected, "ask") == expected


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("python - <<'PY'\nprint(1)\nPY", "`python` runs the script that it is fed"),
        ("python - <<PY\nprint($A)\nPY", "a here-document"),
        ("cat > x <<'E'\na\nE", "redirects output to a file"),
        ("for f in a b; do ls; done", "a loop"),
        ("LD_PRELOAD=x ls", "sets LD_PRELOAD"),
        ("timeout 5 pytest", "runs the project's code"),
    ],
)
async def test_the_reason_is_the_true_one(judge, command, reason):
    assert reason in (await judge(command)).reason


@pytest.mark.parametrize("typed", ["git push", "the command: git push *", "commands starting with: git push"])
async def test_an_edited_rule_widens_but_never_to_what_cannot_be_restored(judge, policy, typed):
    await policy.remember([as_typed(typed, (await judge("git push origin a")).rules)], forever=False)
    expected = {"git push -u origin b": "allow", "git push --force": "ask", "git pull": "ask"}
    assert await decisions(judge, expected, "ask") == expected
