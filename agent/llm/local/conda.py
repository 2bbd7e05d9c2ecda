"""Installs an engine from conda-forge into a folder of our own."""

import asyncio
import itertools
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import rattler
from rattler import exceptions
from rattler.install import InstallerReporter

from agent.errors import UserError
from agent.llm.local.engines import Package
from agent.llm.local.progress import Download, Progress, Report


async def size_up(engine: Package, folder: Path, channel: str) -> Download:
    async with _explained(engine, channel):
        return _download_of(engine, await _solve(engine, folder, channel), channel)


async def install(engine: Package, folder: Path, channel: str, report: Report) -> None:
    report(Progress(f"Looking up {engine.name} on {channel}"))
    async with _explained(engine, channel):
        records = await _solve(engine, folder, channel)
        download = _download_of(engine, records, channel)
        job = Progress(f"Downloading {download}", 0, download.size)
        report(job)
        packages = folder / "packages"
        reporter = _Reporter(job, report)  # type: ignore[abstract]  # the other methods default to doing nothing
        await rattler.install(
            records, engine.prefix(folder), cache_dir=packages, show_progress=False, reporter=reporter
        )
        engine.installed_mark(folder).touch()
        await asyncio.to_thread(shutil.rmtree, packages, ignore_errors=True)


async def _solve(engine: Package, folder: Path, channel: str) -> list[rattler.RepoDataRecord]:
    """With this machine's traits, so that one with a graphics card gets a build for it."""
    traits = await asyncio.to_thread(rattler.VirtualPackage.detect)
    gateway = rattler.Gateway(cache_dir=folder / "index")
    return await rattler.solve([channel], [engine.package], gateway=gateway, virtual_packages=traits)


def _download_of(engine: Package, records: list[rattler.RepoDataRecord], channel: str) -> Download:
    return Download(engine.name, channel, sum(record.size or 0 for record in records))


@asynccontextmanager
async def _explained(engine: Package, channel: str) -> AsyncIterator[None]:
    try:
        yield
    except (
        exceptions.GatewayError,
        exceptions.FetchRepoDataError,
        exceptions.InvalidChannelError,
        exceptions.SolverError,
        exceptions.InstallerError,
        exceptions.DetectVirtualPackageError,
        OSError,
    ) as error:
        raise UserError(
            f"Cannot fetch {engine.name} from {channel}: {str(error).strip()}\n"
            f"Check the network, or install it yourself so that `{engine.program}` is on your PATH."
        ) from error


class _Reporter(InstallerReporter):
    """Adds up the parallel downloads. The installer calls it from threads of its own."""

    def __init__(self, job: Progress, report: Report) -> None:
        self._job = job
        self._report = report
        self._loop = asyncio.get_running_loop()
        self._numbers = itertools.count()
        self._done: dict[int, int] = {}

    def on_download_start(self, cache_entry: int) -> int:
        return next(self._numbers)

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._advance, download_idx, progress)

    def _advance(self, download: int, done: int) -> None:
        self._done[download] = done
        self._report(Progress(self._job.label, min(sum(self._done.values()), self._job.total), self._job.total))
