"""The two programs that can serve a GGUF file, and which of them to use."""

import asyncio
import hashlib
import os
import platform
import re
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import httpx2

from agent.errors import UserError
from agent.llm.base import LOCAL_SLOTS
from agent.llm.local.gguf import Header
from agent.settings import Settings

_HERE = Path(__file__).parent
SMOLLM3_TEMPERATURE = 0.2  # at the usual 0.8, chance decides whether it calls a tool


@dataclass(frozen=True)
class Launch:
    gguf: Path
    header: Header
    window: int  # for each slot
    port: int
    key: str
    folder: Path  # where the engines are kept

    @property
    def name(self) -> str:
        """The model's name, in a form that both engines take."""
        return re.sub(r"[^A-Za-z0-9_.-]+", "-", self.gguf.stem)[:80].strip("_.-") or "local"


class Package:
    """A program that we can fetch."""

    name: str
    program: str
    package: str

    def prefix(self, folder: Path) -> Path:
        return folder / self.program

    def installed_mark(self, folder: Path) -> Path:
        """Written last, so that an install that was cut off is done again."""
        return self.prefix(folder) / ".complete"

    def find(self, settings: Settings) -> str | None:
        """The user's own copy, else the one that we fetched."""
        folder = engines_folder(settings)
        fetched = str(self.prefix(folder) / "bin" / self.program) if self.installed_mark(folder).exists() else None
        return shutil.which(self.program, path=settings.environ.get("PATH", os.defpath)) or fetched


class Engine(Package, ABC):
    health_path: str

    @abstractmethod
    def prepare(self, launch: Launch) -> tuple[list[str], dict[str, str]]:
        """The arguments and environment variables to start it with."""

    @abstractmethod
    async def load(self, launch: Launch, client: httpx2.AsyncClient) -> None:
        """Once the server answers, make the model ready."""


class LlamaCpp(Engine):
    name = "llama.cpp"
    program = "llama-server"
    package = "llama.cpp >=9222"
    health_path = "/health"

    def prepare(self, launch: Launch) -> tuple[list[str], dict[str, str]]:
        arguments = ["--model", str(launch.gguf), "--alias", launch.name, "--jinja"]
        arguments += ["--host", "127.0.0.1", "--port", str(launch.port)]
        arguments += ["--parallel", str(LOCAL_SLOTS), "--ctx-size", str(LOCAL_SLOTS * launch.window)]
        arguments += ["--timeout", "86400"]
        if launch.header.is_smollm3:
            arguments += ["--chat-template-file", str(_HERE / "smollm3.jinja"), "--temp", str(SMOLLM3_TEMPERATURE)]
        elif not launch.header.shows_tools:
            arguments += ["--chat-template-file", str(_HERE / "chatml.jinja")]
        # Without a key any web page could use the server. In the arguments, other users could read it.
        return arguments, {"LLAMA_API_KEY": launch.key}

    async def load(self, launch: Launch, client: httpx2.AsyncClient) -> None:
        """It is healthy only once it has loaded the model."""


class Ollama(Engine):
    """A server of our own, with a store of its own: the user's Ollama and its models are left alone."""

    name = "Ollama"
    program = "ollama"
    package = "ollama 0.24.*"
    health_path = "/api/version"

    def prepare(self, launch: Launch) -> tuple[list[str], dict[str, str]]:
        store = launch.folder / "ollama-models" / self._digest(launch)[:16]
        # A link where Ollama looks for the weights saves it from copying them.
        blob = store / "blobs" / f"sha256-{self._digest(launch)}"
        blob.parent.mkdir(parents=True, exist_ok=True)
        if not blob.is_symlink():
            blob.symlink_to(launch.gguf)
        return ["serve"], {
            "HOME": str(store),
            "OLLAMA_MODELS": str(store),
            "OLLAMA_HOST": f"127.0.0.1:{launch.port}",
            "OLLAMA_CONTEXT_LENGTH": str(launch.window),
            # Not OLLAMA_MULTIUSER_CACHE, which would share the slots' caches: it crashes the llama.cpp runner of 0.24.
            "OLLAMA_NUM_PARALLEL": str(LOCAL_SLOTS),
            "OLLAMA_KEEP_ALIVE": "-1",
            "OLLAMA_LOAD_TIMEOUT": "1h",
            "OLLAMA_NOPRUNE": "1",
            "OLLAMA_NO_CLOUD": "1",
        }

    async def load(self, launch: Launch, client: httpx2.AsyncClient) -> None:
        # Ollama cannot run the file's own Jinja template. A model that never saw tool tags gets results in words.
        knows_tags = "{{ $knowsTags := " + str(launch.header.shows_tools).lower() + " }}"
        template = _HERE / ("smollm3.gotmpl" if launch.header.is_smollm3 else "chatml.gotmpl")
        sampling = {"temperature": SMOLLM3_TEMPERATURE} if launch.header.is_smollm3 else {}
        model = {
            "files": {"model.gguf": f"sha256:{self._digest(launch)}"},
            "template": knows_tags + await asyncio.to_thread(template.read_text),
            "parameters": {"stop": ["<|im_end|>"], "repeat_penalty": 1, **sampling},  # code and JSON repeat themselves
        }
        for path, body in (("/api/create", model), ("/api/generate", {})):
            response = await client.post(path, json={"model": launch.name, "stream": False, **body})
            if response.is_error:
                raise UserError(f"Ollama cannot load {launch.gguf}: {response.text[:500]}")

    def _digest(self, launch: Launch) -> str:
        """Ollama only names the blob by it, so the path's hash serves, and gigabytes need not be read."""
        return hashlib.sha256(os.fsencode(launch.gguf)).hexdigest()


def engines_folder(settings: Settings) -> Path:
    return settings.home.path / "engines"


def channel(settings: Settings) -> str:
    return settings.config.section("local").text("channel", default="conda-forge")


def choose_engine(settings: Settings, fits_our_template: bool) -> Engine:
    llama_cpp, ollama = LlamaCpp(), Ollama()
    section = settings.config.section("local")
    wanted = section.word("engine", ("auto", "llama.cpp", "ollama"), "auto")
    if wanted == "ollama" and not fits_our_template:
        raise section.error("engine", "is ollama, which cannot run this model's chat template. Use llama.cpp")
    if wanted != "auto":
        return ollama if wanted == "ollama" else llama_cpp
    if not fits_our_template or shutil.which(llama_cpp.program, path=settings.environ.get("PATH", os.defpath)):
        return llama_cpp
    # conda-forge builds llama.cpp for x86 without AVX2. Its Ollama picks kernels at run time and writes far faster.
    return ollama if ollama.find(settings) or platform.machine() == "x86_64" else llama_cpp
