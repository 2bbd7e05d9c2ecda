"""Tells a command's changes from those that other sessions made in the same folder while it ran. This blocks."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from agent.checkpoints.shadow import ABSENT, Baseline, Change, Origin, State, Transaction


class Owners:
    def __init__(self, store: Transaction, baseline: Baseline, is_running: Callable[[str], bool]) -> None:
        """`is_running` says whether the session with that id is in a call now, and not one that was killed in it."""
        self._named = set(baseline.named)
        self._under_way = store.others_baselines(is_running)
        self._ended: dict[str, list[Change]] = defaultdict(list)
        for change in store.others_changes_after(baseline.last_change) if baseline.last_change is not None else ():
            self._ended[change.path].append(change)

    def ours(self, path: str, before: State, after: State) -> Iterator[tuple[State, State, Origin]]:
        """The steps from `before` to `after` that no other session's file tool took."""
        if path in self._named:
            yield before, after, "named"
            return
        theirs = [(change.before, change.after) for change in self._ended[path] if change.origin == "named"]
        theirs += [(other.files[path][0], after) for other in self._under_way if path in other.named]
        origin: Origin = "unsure" if self._may_be_their_command(path, after) else "scanned"
        for their_before, their_after in theirs:
            if before not in (their_before, their_after):
                yield before, their_before, origin
            before = their_after
        if before != after:
            yield before, after, origin

    def _may_be_their_command(self, path: str, after: State) -> bool:
        if any(change.origin != "named" for change in self._ended[path]):
            return True
        # A command that began after this change has it in its baseline already.
        return any(other.whole and other.files.get(path, (ABSENT, ""))[0] != after for other in self._under_way)
