"""Stand-ins for what a local model needs: a GGUF file, an engine, and a conda channel that offers one."""

import hashlib
import io
import json
import shutil
import struct
import tarfile
from pathlib import Path

from tests.conftest import PYTHON

TOOL_TEMPLATE = "<|im_start|>{{ tools }}<tool_call>"
# A `#!` line cannot hold a path with a space. To Python, the second line is a string.
_START = f"""#!/bin/sh\n'''exec' {PYTHON} "$0" "$@" #'''\n"""
PROGRAM = _START + Path(__file__).with_name("engine_program.py").read_text()


def gguf_bytes(template=TOOL_TEMPLATE, architecture="qwen3", window=262_144, weights=b""):
    def text(value):
        return struct.pack("<Q", len(value.encode())) + value.encode()

    entries = [
        text("general.architecture") + struct.pack("<I", 8) + text(architecture),
        text(f"{architecture}.context_length") + struct.pack("<II", 4, window),
        text("tokenizer.ggml.tokens") + struct.pack("<IIQ", 9, 8, 2) + text("a") + text("é"),
        text("tokenizer.ggml.token_type") + struct.pack("<IIQii", 9, 5, 2, 1, 1),
        text("tokenizer.chat_template") + struct.pack("<I", 8) + text(template),
    ]
    return b"GGUF" + struct.pack("<IQQ", 3, 0, len(entries)) + b"".join(entries) + weights


def search_path(folder, *engines):
    """A PATH that has these engines, and none of the developer's."""
    folder.mkdir(exist_ok=True)
    if not (folder / "sleep").exists():
        (folder / "sleep").symlink_to(shutil.which("sleep"))
    for engine in engines:
        (folder / engine).write_text(PROGRAM)
        (folder / engine).chmod(0o755)
    return str(folder)


ENGINES = {"ollama": ("0.24.0", "ollama", PROGRAM), "llama.cpp": ("9222", "llama-server", PROGRAM)}


def make_channel(folder, packages=ENGINES):
    """A channel on disk. Returns its address and each package's size."""
    (noarch := folder / "noarch").mkdir(parents=True)
    records = {}
    for name, (version, program, script) in packages.items():
        index = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
        files = {f"bin/{program}": script, "info/index.json": json.dumps(index), "info/files": f"bin/{program}\n"}
        with tarfile.open(package := noarch / f"{name}-{version}-0.tar.bz2", "w:bz2") as archive:
            for path, content in files.items():
                member = tarfile.TarInfo(path)
                member.size, member.mode = len(content.encode()), 0o755
                archive.addfile(member, io.BytesIO(content.encode()))
        data = package.read_bytes()
        records[package.name] = index | {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
    (noarch / "repodata.json").write_text(json.dumps({"info": {"subdir": "noarch"}, "packages": records}))
    return folder.as_uri(), {record["name"]: record["size"] for record in records.values()}
