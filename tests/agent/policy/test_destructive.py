import subprocess

import pytest

from agent.policy.destructive import beyond_restoring, harms

LASTING = r"""
git push --force
git push -uf origin main
git -C . -c a=b push origin +main
git push origin :old
git push --force-with-lease
git clean -fdx
git clean -f -X
git stash clear
git branch -D old
git reflog expire --expire=now --all
rm -rf .git
rm -rf ./.git/objects
rm -rf .[a-z]*
rm -rf {a.txt,.git}
rm -rf "$PWD"
mv .git /tmp/old
cd sub && rm -rf ../.git
d=.git; rm -rf $d
find . -delete
find . -name .git -exec rm -rf {} +
timeout 5 env A=b /bin/rm -r .git
bash -lc 'git push -f'
for r in a b; do git push $r --force; done
echo "$(git clean -xf)"
rm .env
echo A=1 > .env
rm -r data
""".strip().split("\n")
RESTORABLE = r"""
rm a.txt
rm -rf build node_modules sub
rm -f .git/index.lock
rm -rf "$scratch"
find . -name '*.pyc' -delete
git reset --hard
git checkout -- a.txt
git clean -fd
""".strip().split("\n")
HARMLESS = r"""
git push -u origin fix-force
git push --follow-tags
git push --dry-run --force
git clean -ndx
git checkout -b fix
git branch -d merged
git commit -m 'git push --force'
git restore --staged a.txt
echo rm -rf .git
echo A=1 >> .env
pytest > build/out.txt 2>&1
mv a.txt b.txt
""".strip().split("\n")


@pytest.mark.parametrize(("scripts", "expected"), [(LASTING, [True]), (RESTORABLE, [False]), (HARMLESS, [])])
def test_what_a_script_destroys(policy, project, scripts, expected):
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    (project / ".gitignore").write_text(".env\ndata/\nbuild/\n")
    for name in (".env", ".git/index.lock", "data/rows.csv", "build/out.txt"):
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).touch()
    found = {script: [harm.lasting for harm in harms(script, project, project)[:1]] for script in scripts}
    assert found == dict.fromkeys(scripts, expected)
    assert bool(beyond_restoring(scripts[0], project, project)) == any(expected)
