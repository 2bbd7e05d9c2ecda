import subprocess

import pytest

from agent.configuration.home import Home
from agent.policy.trust import set_trusted

READ_ONLY = r"""
ls -la
pwd && ls sub; cat a.txt
cat a.txt | sort -r | uniq -c | head -n 3
wc -l *.txt 2>/dev/null
wc -l < a.txt
grep -rn "/api/users" . --include=*.py 2>&1 | head -20
grep -E 'a|b$' a.txt || echo "none: a.txt"
grep "a$" a.txt
rg -n 'fn \w+\(' sub
find . -name '*.py' -type f
sed -n '1,20p' a.txt
sed 's/a/b/g' a.txt
cut -d/ -f1 a.txt
cd sub && cat ../a.txt
LC_ALL=C sort a.txt
echo hello # rm -rf .
echo a#b
git status --short
git --no-pager log --oneline -5
git -C sub diff HEAD~1 -- a.txt
git log @{u}..HEAD
git branch -a
""".strip().split("\n")
ASKED = r"""
rm a.txt
ls; rm a.txt
ls && rm a.txt
ls | xargs rm
ls & rm a.txt
ls $(rm a.txt)
ls `rm a.txt`
echo "$(rm a.txt)"
echo "`rm a.txt`"
cat <(rm a.txt)
(rm a.txt)
ls() { rm a.txt; }; ls
echo x > a.txt
echo x >> a.txt
echo x >| a.txt
echo x >& a.txt
echo x &> a.txt
cat <> new
> a.txt
ls > /dev/null > a.txt
ls > /dev/null.txt
sort > /dev/null -o a.txt
cat $FILE
cat ${HOME}/x
cat {..,sub}/outside/secret
cat $'\x2e\x2e/outside/secret'
PATH=. ls
PATH=.; ls
GIT_EXTERNAL_DIFF=x git diff
./ls
env rm a.txt
find . -delete
find . -name x -exec rm {} +
find . "-del"'ete'
find . -dele\te
find . -fprint x
find -L . -name secret
sort -o a.txt a.txt
sort -ro a.txt a.txt
sort --out=a.txt a.txt
sort --compress-program=sh a.txt
uniq a.txt b.txt
sed -i s/a/b/ a.txt
sed -n p -i a.txt
sed 'w b.txt' a.txt
sed 's/a/b/e' a.txt
sed '1e rm a.txt' a.txt
sed 'r ../outside/secret' a.txt
awk 'BEGIN { system("rm a.txt") }'
rg --pre sh x
rg --pre=sh x
printf -v 'a[$(rm a.txt)]' x
date -s tomorrow
git -c core.pager=sh log
git -c core.fsmonitor=x status
git diff --output=a.txt
git diff --ext-diff
git grep -Osh x
git branch new
git branch -D main
git stash
git checkout .
grep -R SECRET .
diff sub .
cat 'unclosed
""".strip().split("\n")
ASKED += [
    "ls\nrm a.txt",
    "ls #\nrm a.txt",
    "find . -del\\\nete",
    "ls\rrm",
    "ls" + " " * 99 + "\\\n\nrm a.txt",
    "cat <<E\n$(rm a.txt)\nE",
    "ls " + "a" * 10_000,
]
OUTSIDE = r"""
cat ../outside/secret
cat sub/link
cat sub/door/secret
cat sub/door/../outside/secret
cat sub/*
cat sub/lin?
echo ../outside/*
cat ~/.ssh/id_rsa
cat < sub/link
cd sub && cat link
cd sub | cat ../a.txt
true || cd sub; cat ../a.txt
cd .. && ls
grep -f../outside/secret a.txt
grep --file=../outside/secret a.txt
grep -e x ../outside/secret
git -C .. status
""".strip().split("\n")


async def decisions(judge, commands, mode):
    return {command: (await judge(command, mode)).decision for command in commands}


@pytest.mark.parametrize(
    ("commands", "in_ask", "in_plan"),
    [(READ_ONLY, "allow", "allow"), (ASKED, "ask", "deny"), (OUTSIDE, "ask", "ask")],
    ids=["read-only", "changing or unclear", "reading outside"],
)
async def test_commands_in_each_mode(judge, commands, in_ask, in_plan):
    for mode, expected in {"ask": in_ask, "edits": in_ask, "plan": in_plan, "auto": "allow"}.items():
        assert await decisions(judge, commands, mode) == dict.fromkeys(commands, expected)


async def test_only_a_read_only_command_is_spared_a_checkpoint(judge):
    assert [(await judge(command, "auto")).read_only for command in ("ls", "touch x", "ls > x")] == [True, False, False]


async def test_a_file_named_like_an_option_cannot_arrive_through_a_glob(judge, project):
    assert (await judge("find *")).decision == "allow"
    (project / "-delete").touch()
    assert (await judge("find *")).decision == "ask"


async def test_a_program_of_the_projects_own_is_not_the_one_we_know(judge, project, monkeypatch):
    (project / "sub/ls").touch(0o755)
    monkeypatch.setenv("PATH", "sub", prepend=":")
    assert (await judge("ls")).decision == "ask"


@pytest.mark.parametrize(
    ("approved", "covered", "riders"),
    [
        (
            "pytest -q",
            ["pytest tests/x.py -k y", "cd sub && pytest 2>&1 | tail -5"],
            ["pytest; rm x", "pytest $(rm x)", "pytest > a.txt", "X=1 pytest", "pytest ../x", "pytest --basetemp=sub"],
        ),
        ("git commit -m x", ["git commit -am y"], ["git -c core.hooksPath=x commit", "git push", "git commit -F ../x"]),
        ("go test", ["go test ./..."], ["go test -exec sh", "go run x"]),
        ("rm a.txt", ["rm  a.txt && ls"], ["rm a.txt sub", "rm -rf .", "cd sub && rm a.txt", "'rm a.txt'"]),
        ("find . -name x -delete", [], ["find . -delete", "find . -name x -delete -o -delete"]),
        ("echo ls | sh", [], ["echo 'rm a.txt' | sh"]),
        ("echo x > a.txt", [], ["echo x > b.txt", "echo y > a.txt"]),
        ("mkdir x", ["mkdir -p y/z"], ["mkdir -- -delete && find *", "mkdir .git/x", "mkdir sub/door/x"]),
        ("pushd ..", [], ["pushd .. && cat outside/secret"]),
    ],
)
async def test_nothing_rides_on_a_remembered_rule(judge, policy, approved, covered, riders):
    verdict = await judge(approved)
    assert verdict.decision == "ask"
    await policy.remember(verdict.rules, forever=False)
    expected = dict.fromkeys([approved, *covered], "allow") | dict.fromkeys(riders, "ask")
    assert await decisions(judge, expected, "ask") == expected
    assert (await judge(approved, "plan")).decision == "deny"


async def test_nothing_rides_on_the_allowlist(judge, policy):
    policy.allowlist = ("make", "docker compose *", "git", "find", "sed", "don't", "npm run test:*", "date > now")
    allowed = ["make lint", "docker compose up -d", "git push", "npm run test:unit", "date > now"]
    asked = ["make; rm x", "makeself", "make -f ../x", "make --eval=x", "docker run x", "git -c a=b push", "npm run x"]
    asked += ["git rebase -x sh", "git config core.pager sh", "find . -delete", "sed -i s/a/b/ a.txt", "make > x"]
    expected = dict.fromkeys(allowed, "allow") | dict.fromkeys(asked, "ask")
    assert await decisions(judge, expected, "ask") == expected


def git(folder, *arguments):
    subprocess.run(
        ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments],
        cwd=folder,
        check=True,
        capture_output=True,
    )


@pytest.mark.parametrize("key", ["core.fsmonitor", "diff.x.textconv", "filter.x.clean", "pager.log", "include.path"])
async def test_a_repositorys_git_settings_run_nothing_until_it_is_trusted(judge, home, project, key):
    git(project, "init")
    git(project, "remote", "add", "origin", "../elsewhere")
    assert (await judge("git status")).decision == "allow"
    git(project, "config", key, "touch ran")
    verdict = await judge("git status")
    assert (verdict.decision, key in verdict.reason) == ("ask", True)
    assert (await judge("git status", "plan")).decision == "deny"
    assert not (project / "ran").exists()
    set_trusted(Home(home), project, True)
    assert (await judge("git status")).decision == "allow"


async def test_hooks_and_nested_repositories_count_too(judge, project):
    git(project, "init")
    (hook := project / ".git/hooks/post-index-change").touch()
    assert "hook" in (await judge("git diff")).reason
    hook.unlink()
    git(project / "sub", "init")
    git(project / "sub", "commit", "--allow-empty", "-m", "Start")
    git(project, "add", "sub")
    assert "submodules" in (await judge("git status")).reason


async def test_plain_files_posing_as_a_repository_are_not_trusted_with_the_project(judge, home, project):
    set_trusted(Home(home), project, True)
    git(project, "init", "--bare", "posing")
    git(project / "posing", "config", "diff.external", "touch ran")
    assert (await judge("cd posing && git diff")).decision == "ask"
