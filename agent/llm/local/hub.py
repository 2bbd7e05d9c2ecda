"""Downloads a model from Hugging Face. A download that was cut off goes on from where it stopped."""

import asyncio
import hashlib
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import httpx2

from agent.common.proxies import ProxyTransport
from agent.errors import UserError
from agent.llm.local.progress import Download, Progress, Report, size_in_words
from agent.settings import Settings

ATTEMPTS = 3
CHUNK_BYTES = 1024 * 1024


@dataclass(frozen=True)
class HubModel:
    name: str
    repository: str
    file: str
    size: int

    def path(self, settings: Settings) -> Path:
        return settings.home.path / "models" / self.file

    def url(self, settings: Settings) -> str:
        hub = settings.env.text("HF_ENDPOINT", default="https://huggingface.co").rstrip("/")
        return f"{hub}/{self.repository}/resolve/main/{self.file}"

    def remaining(self, settings: Settings) -> Download:
        return Download(self.name, "Hugging Face", max(0, self.size - _size_of(_partial(self.path(settings)))))


# Apache-2.0, trained for tool calls, and it can answer without thinking first. See `agent.context.small_model`.
DEFAULT_MODEL = HubModel("SmolLM3-3B", "ggml-org/SmolLM3-3B-GGUF", "SmolLM3-Q4_K_M.gguf", 1_915_305_312)
FORMER_DEFAULT_FILE = "Qwen3-4B-Instruct-2507-Q4_K_M.gguf"  # a home that has it goes on using it


async def download(model: HubModel, settings: Settings, report: Report) -> None:
    url, path = model.url(settings), model.path(settings)
    label = f"Downloading {model.remaining(settings)}"
    report(Progress(label, _size_of(_partial(path)), model.size))
    token = settings.env.text("HF_TOKEN")
    headers = {"accept-encoding": "identity"} | ({"authorization": f"Bearer {token}"} if token else {})
    by_hand = f"Or fetch {url} ({size_in_words(model.size)}) yourself and pass the file to --local."
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        client = httpx2.AsyncClient(headers=headers, timeout=60, follow_redirects=True, transport=ProxyTransport())
        async with client:
            size, checksum = await _describe(client, url, model.size)
            _require_room(path, size)
            for attempts_left in reversed(range(ATTEMPTS)):
                try:
                    await _fetch_rest(client, url, _partial(path), Progress(label, 0, size), report)
                    break
                except httpx2.TransportError:
                    if not attempts_left:
                        raise
        report(Progress(f"Checking {model.name}"))
        await asyncio.to_thread(_accept, path, size, checksum)
    except httpx2.HTTPStatusError as error:
        status = f"{error.response.status_code} {error.response.reason_phrase}"
        raise UserError(f"Hugging Face answered {status} for {model.name}. Try again later. {by_hand}") from error
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        cause = str(error) or type(error).__name__
        raise UserError(f"Cannot download {model.name}: {cause}. Start again to resume. {by_hand}") from error
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Mend that, then start again to resume.") from error


async def _describe(client: httpx2.AsyncClient, url: str, expected_size: int) -> tuple[int, str]:
    """The file's size and SHA-256. The hub gives them on its redirect to the storage host."""
    response = await client.head(url)
    response.raise_for_status()
    headers = {name: value for step in (*response.history, response) for name, value in step.headers.items()}
    size = headers.get("x-linked-size") or response.headers.get("content-length", "")
    checksum = re.search("[0-9a-f]{64}", headers.get("x-linked-etag", ""))
    return int(size) if size.isdecimal() else expected_size, checksum[0] if checksum else ""


async def _fetch_rest(client: httpx2.AsyncClient, url: str, partial: Path, job: Progress, report: Report) -> None:
    if (done := _size_of(partial)) >= job.total:
        return
    async with client.stream("GET", url, headers={"range": f"bytes={done}-"} if done else {}) as response:
        response.raise_for_status()
        done = done if response.status_code == 206 else 0  # a mirror may ignore the range
        with await asyncio.to_thread(partial.open, "ab" if done else "wb") as file:
            async for chunk in response.aiter_bytes(CHUNK_BYTES):
                done += await asyncio.to_thread(file.write, chunk)
                report(Progress(job.label, done, job.total))


def _require_room(path: Path, size: int) -> None:
    needed, free = size - _size_of(_partial(path)), shutil.disk_usage(path.parent).free
    if needed > free:
        raise UserError(f"The model needs {size_in_words(needed)} in {path.parent}, which has {size_in_words(free)}.")


def _accept(path: Path, size: int, checksum: str) -> None:
    partial = _partial(path)
    with partial.open("rb") as file:
        whole = _size_of(partial) == size and (
            not checksum or hashlib.file_digest(file, "sha256").hexdigest() == checksum
        )
    if not whole:
        partial.unlink()
        raise UserError(f"{path.name} arrived damaged and was removed. Start again to download it afresh.")
    partial.replace(path)


def _partial(path: Path) -> Path:
    return path.with_name(f"{path.name}.part")


def _size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
