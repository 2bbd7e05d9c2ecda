"""Brings memory, skills, templates and SOUL.md. What the user has here is never overwritten. These functions block."""

import hashlib
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from agent.common.files import read_text, write_atomically
from agent.common.text import counted
from agent.configuration.front_matter import split_front_matter
from agent.errors import UserError
from agent.importing.job import Job, fingerprint
from agent.learning import memory
from agent.learning.skills import files_in, skill_files, skill_name
from agent.store.locks import lock_file
from agent.templates.library import Library

MAX_SKILL_BYTES = 100 * 1024 * 1024
Tree = Mapping[str, bytes]  # by path within a folder; a lone file is "."


def bring_memory(job: Job) -> None:
    for file in memory.memory_files(job.settings).values():
        if not (theirs := job.source / "memories" / file.path.name).exists():
            continue
        with job.summary.trying(file.path.name), lock_file(job.outside_source(Path(f"{file.path}.lock")), wait=True):
            ours = file.read()
            keys = {
                entry: ("memory note", fingerprint((file.target, entry))) for entry in memory.parse(read_text(theirs))
            }
            if new := [entry for entry, key in keys.items() if key not in job.earlier and entry not in ours]:
                write_atomically(job.outside_source(file.path), memory.render(ours + new))
            job.brought |= {key: "" for entry, key in keys.items() if entry in ours}
            for entry in new:
                job.record(keys[entry])


def bring_soul(job: Job) -> None:
    if (soul := job.source / "SOUL.md").exists() and read_text(soul).strip():
        _bring(job, "SOUL.md file", "SOUL.md", soul, job.settings.home.soul)


def bring_templates(job: Job) -> None:
    shelf = Library(job.source / "session-templates").read()
    for fault in shelf.faults:
        job.summary.leave("Template", fault)
    for path in shelf.files:
        with job.summary.trying(f"Template {path.name}"):
            _bring(job, "template", path.name, path, job.settings.home.templates / path.name)


def bring_skills(job: Job) -> None:
    root, home = job.source / "skills", job.settings.home.skills
    manifest = read_text(root / ".bundled_manifest") if (root / ".bundled_manifest").exists() else ""
    shipped = dict(line.strip().partition(":")[::2] for line in manifest.splitlines())
    ours = {path.parent.name: path.parent for path in skill_files(home, [])}
    untouched = 0
    for path in skill_files(root, job.summary.left_behind):
        relative = path.parent.relative_to(root)
        try:
            name = skill_name(split_front_matter(read_text(path), str(path))[0], path.parent)
            tree = _read_tree(path.parent)
        except (UserError, OSError) as error:
            job.summary.leave(f"Skill {relative}", str(error))
            continue
        if shipped.get(name) == _shipped_hash(tree):
            untouched += 1
            continue
        with job.summary.trying(f"Skill {relative}"):
            target = ours.get(relative.name, home / (relative if relative.name else name))
            _bring(job, "skill", str(relative), path.parent, target)
    if untouched:
        job.summary.leave(
            counted(untouched, "skill"), "shipped with Hermes Agent, unchanged, and written for its tools"
        )


def _bring(job: Job, kind: str, name: str, source: Path, target: Path) -> None:
    """Copy a file or folder that is new, or that has changed there and not here since the last import."""
    theirs, before = _read_tree(source), job.earlier.get((kind, name))
    ours = _read_tree(target) if target.exists() else None
    if ours == theirs or _tree_fingerprint(theirs) == before or (before and ours is None):
        return
    if ours is not None and _tree_fingerprint(ours) != before:
        job.summary.leave(name, f"{target} differs, and was kept")
        return
    job.outside_source(target).parent.mkdir(parents=True, exist_ok=True)
    if ours is None:
        with tempfile.TemporaryDirectory(dir=job.settings.home.path) as folder:  # so that nobody sees half a skill
            _write_tree(job, theirs, source, Path(folder, "new"))
            shutil.move(Path(folder, "new"), target)
    else:
        # File by file, since the folder may also hold what no comparison sees, such as the user's own .git.
        _write_tree(job, theirs, source, target)
        for relative in ours.keys() - theirs.keys():
            (target / relative).unlink()
    job.record((kind, name), _tree_fingerprint(theirs))


def _write_tree(job: Job, tree: Tree, source: Path, target: Path) -> None:
    for relative, content in tree.items():
        executable = (source / relative).stat().st_mode & 0o100
        write_atomically(job.outside_source(target / relative), content, 0o600 | executable)


def _read_tree(path: Path) -> Tree:
    files = [file for file in files_in(path) if file.is_file()] if path.is_dir() else [path]
    if sum(file.stat().st_size for file in files) > MAX_SKILL_BYTES:
        raise UserError(f"{path} holds over {MAX_SKILL_BYTES // 2**20} MiB. Name its parent in skills.external_dirs.")
    return {str(file.relative_to(path)): file.read_bytes() for file in files}


def _tree_fingerprint(tree: Tree) -> str:
    """By digests, since the bytes themselves, spelt out, would take many times their size."""
    return fingerprint({name: hashlib.sha256(data).hexdigest() for name, data in tree.items()})


def _shipped_hash(tree: Tree) -> str:
    """A skill's hash, worked out as for Hermes Agent's manifest."""
    digest = hashlib.md5(usedforsecurity=False)
    for name, data in tree.items():
        digest.update(name.encode(errors="replace"))
        digest.update(data)
    return digest.hexdigest()
