"""Everyday work must not notice the sandbox. The programs are real, and the package index is the test's own."""

import base64
import hashlib
import io
import json
import shutil
import subprocess
import sys
import tarfile
import zipfile
from functools import cache
from importlib.metadata import distribution

import pytest

from tests.conftest import OWN_ENVIRON, PYTHON
from tests.support.sandbox import git
from tests.support.waiting import until


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {' and '.join(programs)}")


@cache
def python_index():
    """Wheels made from the installed pytest and what it needs, in the simple repository format (PEP 503)."""
    pages = {}
    for name in ("pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        installed, packed = distribution(name), io.BytesIO()
        with zipfile.ZipFile(packed, "w") as wheel:
            for file in installed.files:
                if file.parts[0] != ".." and file.suffix != ".pyc":
                    wheel.write(file.locate(), str(file))
        filename = f"{name}-{installed.version}-py3-none-any.whl"
        pages |= {
            f"/{filename}": packed.getvalue(),
            f"/simple/{name}/": f'<a href="/{filename}">{filename}</a>'.encode(),
        }
    return pages


@pytest.fixture
def programs(environ, tmp_path):
    """A PATH without version managers' shims, which need the developer's own home."""
    (folder := tmp_path / "bin").mkdir()
    (folder / "python3").symlink_to(sys.executable)
    if shutil.which("uv"):
        uv = subprocess.run(
            ["uv", "run", "--no-project", "sh", "-c", "echo $UV"],
            capture_output=True,
            text=True,
            cwd="/",
            env=OWN_ENVIRON,
        )
        (folder / "uv").symlink_to(uv.stdout.strip())
    return {"PATH": f"{folder}:{environ['PATH']}", "UV_PYTHON": sys.executable}


@needs("uv", "make")
async def test_a_bug_fix_with_tests_and_a_commit_asks_nothing(box, project, site, programs):
    (project / "pyproject.toml").write_text(
        '[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.11"\n'
        'dependencies = ["pytest"]\n[tool.pytest.ini_options]\n'  # so that none above is read
        "[tool.uv]\nenvironments = [\"sys_platform == 'linux'\"]\n"
    )
    (project / "test_calc.py").write_text("from calc import add\ndef test_add():\n    assert add(1, 2) == 3\n")
    (project / "Makefile").write_text("test:\n\tuv run pytest -q\n")
    (project / ".gitignore").write_text("__pycache__\n")
    (box.user / ".cache").mkdir()
    await box.start(env=programs | {"UV_DEFAULT_INDEX": f"{site(python_index()).url}/simple"})
    assert "1 failed" in (result := await box.run("uv run pytest -q"))["output"] and "warning" not in result["output"]
    await box.use("read_file", path="calc.py")
    await box.use("patch", path="calc.py", old_string="a - b", new_string="(a + b)")
    assert "1 passed" in await box.output("make test")
    await box.output("git checkout -b fix && git add -A && git commit -m 'Add, do not subtract'")
    committed = git(project, "show", "--name-only", "--format=").split()
    assert committed == [".gitignore", "Makefile", "calc.py", "pyproject.toml", "test_calc.py", "uv.lock"]
    assert not box.asked and not git(project, "status", "--porcelain") and not any((box.user / ".cache").iterdir())


async def test_pip_installs_into_a_venv_from_the_users_mirror(box, site, programs):
    (box.user / ".config/pip").mkdir(parents=True)
    index = site(python_index()).url.replace("://", "://me:s3cret@")
    (box.user / ".config/pip/pip.conf").write_text(f"[global]\nindex-url = {index}/simple\n")
    await box.start(env=programs)
    await box.output(
        "python3 -m venv .venv && .venv/bin/pip install iniconfig && .venv/bin/python -c 'import iniconfig'"
    )
    assert not box.asked


@needs("npm")
async def test_npm_ci(box, project, site):
    manifest, packed = b'{"name": "tiny", "version": "1.0.0", "main": "package.json"}', io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        (entry := tarfile.TarInfo("package/package.json")).size = len(manifest)
        archive.addfile(entry, io.BytesIO(manifest))
    proxy = site({"/tiny/-/tiny-1.0.0.tgz": packed.getvalue()})
    integrity = f"sha512-{base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()}"
    package = {"name": "app", "dependencies": {"tiny": "1.0.0"}}
    locked = {"version": "1.0.0", "resolved": "http://npm.test/tiny/-/tiny-1.0.0.tgz", "integrity": integrity}
    lock = {"name": "app", "lockfileVersion": 3, "packages": {"": package, "node_modules/tiny": locked}}
    (project / "package.json").write_text(json.dumps(package))
    (project / "package-lock.json").write_text(json.dumps(lock))
    (box.user / ".npmrc").write_text("registry=http://npm.test/\n//npm.test/:_authToken=s3cret\naudit=false\n")
    await box.start(env={"http_proxy": proxy.url, "https_proxy": proxy.url})
    assert (await box.output("npm ci && node -p 'require(\"tiny\").name'")).endswith("tiny")
    assert not box.asked and not (box.user / ".npm").exists()
    assert not any(headers["Authorization"] for _, headers in proxy.requests)


async def test_git_in_a_worktree(box, project):
    git(project, "remote", "add", "origin", project)
    git(project, "fetch", "origin")
    git(project, "worktree", "add", box_project := project / ".worktrees/one")
    box.project = box_project
    await box.start()
    await box.output("git checkout -b fix origin/main && echo x >new && git add new && git commit -m new")
    assert git(project, "log", "-1", "--format=%s", "fix") == "new\n" and not git(box_project, "status", "--porcelain")
    await box.run(f"echo x >{project}/calc.py")
    assert "def add" in (project / "calc.py").read_text() and not box.asked


async def test_git_init_in_a_new_project(box, project):
    shutil.rmtree(project / ".git")
    await box.start()
    await box.output("git init -q && git add . && git commit -m start")
    assert git(project, "ls-files") == "calc.py\n" and not box.asked


async def test_multiprocessing_sockets_and_pipelines(box, project):
    (project / "pools.py").write_text(
        "import asyncio, multiprocessing as m, socket\n"
        "async def echo():\n"
        "    server = await asyncio.start_server(lambda r, w: w.write(b'hi'), '127.0.0.1', 0)\n"
        "    reader, _ = await asyncio.open_connection('localhost', server.sockets[0].getsockname()[1])\n"
        "    print((await reader.read(2)).decode())\n"
        "if __name__ == '__main__':\n"
        "    for way in ('fork', 'forkserver', 'spawn'):\n"
        "        with m.get_context(way).Pool(1) as pool: print(*pool.map(abs, [-1]))\n"
        "    asyncio.run(echo())\n"
    )
    await box.start()
    assert (await box.output(f"{PYTHON} pools.py")).split() == ["1", "1", "1", "hi"]
    assert await box.output("yes | head -1 >/dev/stdout") == "y"
    assert "`false` failed" in (await box.run("false | cat"))["error"] and not box.asked


async def test_the_sandbox_keeps_watch_while_a_job_runs_and_rests_after_it(box, project):
    await box.start()
    await box.run("true")
    sandbox = box.conversation.workspace.sandbox
    await until(lambda: not sandbox._in_use.is_set())
    await box.run("until [ -e go ]; do sleep 0.02; done", background=True)  # which takes several ticks to start
    assert sandbox._in_use.is_set()
    (project / "go").touch()
    await until(lambda: not sandbox._in_use.is_set())
