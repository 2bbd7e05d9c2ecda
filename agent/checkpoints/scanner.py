"""Reads the state of a whole project, again and again, for little more than one `lstat` a file. This blocks.

No watcher of the system is used: one misses what is written through a hard link, a memory map or a network share.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from agent.checkpoints.disk import Reader
from agent.checkpoints.shadow import LAST_SCAN, Baseline, Listing, Transaction

if TYPE_CHECKING:
    from agent.tools.files.walk import Verdicts

MAX_DIFFERENCES = 500  # from the stored listing, before a new one is stored


class Scanner:
    def __init__(self, project: Path, skip: str) -> None:
        self._latest: Baseline | None = None
        self.listing: Listing | None = None  # it is in the store, and close to the latest scan
        self._project = project
        self._skip = {skip}
        self._verdicts: Verdicts = {}
        self._too_many = False

    def scan(self, store: Transaction, max_paths: int, max_bytes: int) -> Baseline | None:
        """None when there are too many files. The result is `whole` unless there were too many bytes."""
        from agent.tools.files.walk import survey

        if self._too_many:
            return None
        listed: list[os.DirEntry[str]] = []
        scan = Baseline()
        for entry, ignored in survey(self._project, self._skip, self._verdicts):
            if ignored:
                scan.hidden.append(entry.path)
            else:
                listed.append(entry)
            if len(listed) > max_paths or len(scan.hidden) > 10 * max_paths:
                self._too_many, self._verdicts = True, {}
                self.forget()
                return None
        listing = self.listing or store.listing(store.listing_of(LAST_SCAN))
        reader = Reader(store, (self._latest or listing).files, max_bytes)
        scan.files = reader.read_listed(listed)
        scan.whole = reader.room >= 0
        if not listing.digest or len(listing.differences(scan.files)) > MAX_DIFFERENCES:
            listing = store.keep_listing(scan.files)
            store.set_baseline(LAST_SCAN, Baseline(files=scan.files), listing)
        self._latest, self.listing = scan, listing
        return scan

    def forget(self) -> None:
        self._latest = self.listing = None
