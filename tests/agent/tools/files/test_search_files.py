import os
import subprocess

import pytest

from agent.tools.files import search_files
from agent.tools.files.searcher import Search
from agent.tools.files.walk import walk


def make(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode())


@pytest.fixture
def search(project, home):
    def search(pattern, path="", **arguments):
        places = {"root": str(project / path), "cwd": str(project), "home": str(project / "ours")}
        (search := Search({"pattern": pattern, **places, **arguments})).run()
        return search.result()[0]

    return search


async def test_a_search_runs_in_a_folder_with_its_own_agent_package(bench, project):
    make(project, {"agent/__init__.py": "raise SystemExit('needle')\n"})
    result = await bench.search_files(pattern="ne+dle")
    match = {"path": "agent/__init__.py", "line": 1, "content": "raise SystemExit('needle')"}
    assert (result.data, result.display) == ({"total_count": 1, "matches": [match]}, "1 matching line")


async def test_a_catastrophic_pattern_is_stopped(bench, project, monkeypatch):
    monkeypatch.setattr(search_files, "SEARCH_SECONDS", 0.2)
    make(project, {"f": "a" * 80 + "!"})
    result = await bench.search_files(pattern="(a+)+$")
    assert not result.ok
    assert "stopped after 0.2 s" in result.data["error"]


@pytest.mark.parametrize(
    ("arguments", "message"), [({"pattern": "*.py"}, "target"), ({"pattern": "a", "path": "no"}, "No such")]
)
async def test_a_bad_search_says_why(bench, arguments, message):
    assert message in (await bench.search_files(**arguments)).data["error"]


def test_the_walk_agrees_with_git(project):
    names = "a.log keep.log top sub/top sub/b.log sub/c.tmp build/x build/keep.log src/build docs/a/b.md"
    names += " data/a data/keep only/a/b.c only/a/b.o local .hidden"
    make(project, dict.fromkeys(names.split(), ""))
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    rules = "\ufeff*.log\r\n!keep.log\r\n\r\n# note\r\n/top\r\nbuild/\r\n"
    rules += "docs/**/*.md\r\nbroken\\\n[z-a]\n!\ndata/**\n!data/keep\n"
    make(
        project,
        {
            ".gitignore": rules,
            "sub/.gitignore": "!b.log\n*.tmp\n",
            "only/.gitignore": "*\n!*/\n!*.c\n",
            ".git/info/exclude": "local\n",
        },
    )
    listed = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=project, text=True).split()
    assert sorted(os.path.relpath(entry, project) for entry in walk(project)) == listed
    assert [entry.name for entry in walk(project / "sub")] == [".gitignore", "b.log", "top"]
    assert [entry.name for entry in walk(project / "build")] == ["keep.log", "x"]


def test_links_pipes_binaries_and_our_home_are_not_read(search, project, tmp_path):
    make(tmp_path, {"outside/secret": "hit"})
    make(project, {"text": "\ufeffhit\r\n", "binary": "hit\0", "ours/.env": "hit"})
    (project / "file-link").symlink_to(tmp_path / "outside/secret")
    (project / "folder-link").symlink_to(tmp_path / "outside")
    os.mkfifo(project / "pipe")
    assert search("^hit$", output_mode="files_only") == {"total_count": 1, "files": ["text"]}


def test_globs_counts_context_and_pages(search, project):
    make(project, {"a.py": "x\nhit\nhit\n", "src/b.ts": "hit\n", "c.md": "y" * 900 + "hit"})
    assert search("*.{py,ts}", target="files")["files"] == ["a.py", "src/b.ts"]
    assert search("hit", output_mode="count", file_glob="*.py") == {"total_count": 2, "counts": {"a.py": 2}}
    assert search("hit", "a.py", context=1)["matches"][0]["context"] == "1|x\n2|hit\n3|hit"
    page = search("h[[:alpha:]]t", offset=2, limit=1)
    assert (page["total_count"], page["next_offset"], page["matches"][0]["content"]) == (4, 3, f"…{'y' * 297}hit")
