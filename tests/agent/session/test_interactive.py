import pytest

from agent.session.interactive import wants_terminal

ASKING = """
git add -p
git -C shop commit
git commit --amend
git rebase -i HEAD~3
git stash push --patch
git log | less
python
.venv/bin/python3.12 -i tool.py
uv run python
python -m pdb tool.py
pytest --pdb
node
bash
vi
cd src && TERM=xterm vim "my notes.md"
$EDITOR a.txt
top
sudo apt install jq
ssh build
sqlite3 shop.db
psql shop
docker run --rm -it debian
gh auth login
npm init
timeout 60 vi a.txt
git tag -a v1
rm -ri build
read -r name; echo $name
"""
SILENT = """
git add -A
git commit -am "use vi"
git commit --amend --no-edit
git log -p
git grep -i less
python tool.py -i
python --version
echo 'print(1)' | python
python < tool.py
bash -c 'ls'
sed -i s/a/b/ top
echo "a; vi"
sqlite3 shop.db .tables
psql -c 'select 1'
docker build -t shop .
npm init -y
timeout 60 make
git tag -a v1 -m One
echo 'open
"""


@pytest.mark.parametrize(("lines", "wanted"), [(ASKING, True), (SILENT, False)], ids=["asking", "silent"])
def test_which_commands_get_the_terminal(lines, wanted):
    assert [line for line in lines.strip().split("\n") if wants_terminal(line) != wanted] == []


def test_a_here_document_is_not_read_as_commands():
    assert not wants_terminal("cat <<END\nless\nEND")
