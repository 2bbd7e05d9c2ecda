"""Whether an action goes ahead, is put to the user or is refused, by the mode and by what the user has allowed."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, assert_never

from agent.configuration.home import Home
from agent.policy import secrets
from agent.policy.actions import Action, Confinement, EditFiles, Learn, Opaque, ReadPath, RunCommand
from agent.policy.places import Places, real
from agent.policy.saved import SavedRules
from agent.settings import Mode

if TYPE_CHECKING:
    from agent.policy.destructive import Harm

PROJECT_EDITS = "edits inside this project"
_PLAN = "Plan mode changes nothing. Present your plan instead, for the user to approve."


@dataclass(frozen=True)
class Verdict:
    decision: Literal["allow", "ask", "deny"]
    reason: str = ""  # one short sentence, for the dialog or for the model
    rules: tuple[str, ...] = ()  # what "always" would allow; empty when it cannot be remembered
    read_only: bool = False  # it changes no file, so no checkpoint is needed
    shows_secrets: bool = False  # it prints a file such as `.env`


class Policy:
    def __init__(self, home: Home, project: Path, allowlist: Sequence[str] = ()) -> None:
        """`allowlist` is the config's `command_allowlist`."""
        self.allowlist = tuple(allowlist)
        self.session_rules: set[str] = set()
        self._places = Places(home, project)
        self._saved = SavedRules(home, project)

    async def judge(self, action: Action, mode: Mode) -> Verdict:
        def judge(session_rules: frozenset[str]) -> Verdict:
            verdict = self._judge(action, mode, session_rules)
            if mode == "auto" or verdict.decision == "deny":
                return verdict
            return self._with_secrets_guarded(action, verdict, session_rules)

        return await asyncio.to_thread(judge, frozenset(self.session_rules))

    async def harms(self, action: Action) -> "list[Harm]":
        """What it would destroy, the worst first."""
        if not isinstance(action, RunCommand):
            return []
        from agent.policy.destructive import harms

        return await asyncio.to_thread(harms, action.command, action.folder, self._places.project)

    async def remember(self, rules: Collection[str], *, forever: bool) -> None:
        """Raises `UserError` when they cannot be saved. They then hold for this session."""
        self.session_rules.update(rules)
        if forever:
            await asyncio.to_thread(self._saved.change, add=rules)
            self.session_rules.difference_update(rules)

    async def saved_rules(self) -> list[str]:
        return await asyncio.to_thread(self._saved.read)

    async def forget(self, rules: Collection[str] | None = None) -> None:
        """Forget those rules, or with None all."""
        self.session_rules = set() if rules is None else self.session_rules.difference(rules)
        await asyncio.to_thread(self._saved.change, remove=rules)

    def _judge(self, action: Action, mode: Mode, session_rules: frozenset[str]) -> Verdict:
        @cache
        def granted() -> frozenset[str]:
            return session_rules.union(self._saved.read())

        if isinstance(action, RunCommand) and (verdict := self._judge_by_sandbox(action, mode, granted)):
            return verdict
        match action:
            case Opaque(confinement=Confinement() as confinement) if _is_enough(confinement, mode):
                return Verdict("allow", read_only=confinement.read_only)
            case ReadPath(path):
                path = real(path)
                reason, rules = self._places.objection_to_reading(path), self._places.reading_rules(path)
                free = mode == "auto" or not reason or self._places.granted_reading(path, granted())
                return Verdict("allow", read_only=True) if free else Verdict("ask", reason, rules, read_only=True)
            case Learn():
                return Verdict("deny", _PLAN) if mode == "plan" else Verdict("allow", read_only=True)
            case EditFiles(changes):
                if mode in ("auto", "plan"):
                    return Verdict("allow") if mode == "auto" else Verdict("deny", _PLAN)
                paths = [real(Path(change.path)) for change in changes]
                return self._judge_edit(paths, granted() | ({PROJECT_EDITS} if mode in ("edits", "sandbox") else set()))
            case RunCommand():
                return self._judge_command(action, mode, frozenset if mode == "auto" else granted)
            case Opaque(description, _, rule, read_only):
                if mode == "plan" and not read_only:
                    return Verdict("deny", _PLAN)
                if mode == "auto" or (rule and _is_granted(rule, granted())):
                    return Verdict("allow", read_only=read_only)
                return Verdict("ask", description, (rule,) if rule else (), read_only)
            case _:
                assert_never(action)

    def _with_secrets_guarded(self, action: Action, verdict: Verdict, session_rules: frozenset[str]) -> Verdict:
        """Only a rule for the very file lets it be shown. One for its folder, or for the command, does not."""
        project, files = self._places.project, []
        if isinstance(action, ReadPath) and secrets.is_secret(action.path, project):
            files = [real(action.path)]
        elif isinstance(action, RunCommand):
            files = list(dict.fromkeys(secrets.printed_by(action.command, action.folder, project)))
        if not files:
            return verdict
        verdict, granted = replace(verdict, shows_secrets=True), session_rules.union(self._saved.read())
        if not (guarded := [path for path in files if f"reading: {path}" not in granted]):
            return verdict
        reason = f"{guarded[0].name} holds secrets, which would go to the model's provider and be stored."
        rules = tuple(f"reading: {path}" for path in guarded)
        if verdict.decision == "ask":
            reason = f"{reason} {verdict.reason}"
            rules = tuple(dict.fromkeys(verdict.rules + rules)) if verdict.rules else ()
        return replace(verdict, decision="ask", reason=reason, rules=rules)

    def _judge_by_sandbox(
        self, action: RunCommand, mode: Mode, granted: Callable[[], frozenset[str]]
    ) -> Verdict | None:
        """None leaves it to the usual rules."""
        if mode == "sandbox" and action.leaves_sandbox:
            rule = f"outside the sandbox, in {real(action.folder)}: {action.command.strip()}"
            reason = f"It asks to run outside the sandbox: {action.leaves_sandbox}"
            return Verdict("allow") if rule in granted() else Verdict("ask", reason, (rule,))
        if not action.confinement or not _is_enough(action.confinement, mode):
            return None
        from agent.policy.confined import plainly_changes, questions

        if mode == "plan" and (plainly_changes(action, self._places) or self._only_reads(action)):
            return None  # refused outright, or asked about when it reads outside the project
        for reason, rule in questions(action, action.confinement, self._places):
            if not rule or not _is_granted(rule, granted()):
                return Verdict("ask", reason, (rule,) if rule else (), read_only=mode == "plan")
        return Verdict("allow", read_only=mode == "plan" or self._only_reads(action))

    def _only_reads(self, action: RunCommand) -> bool:
        from agent.policy.commands import CommandJudge

        findings = CommandJudge(action, self._places, frozenset, (), vet_git=False).examine()
        return all(finding.read_only for finding in findings)

    def _judge_edit(self, paths: list[Path], granted: frozenset[str]) -> Verdict:
        if guarded := next(filter(None, map(self._places.objection_to_editing, paths)), ""):
            return Verdict("ask", guarded)
        outside = [path for path in paths if not path.is_relative_to(self._places.project)]
        needed = [f"edits to: {path}" if path in outside else PROJECT_EDITS for path in paths]
        if not (missing := tuple(rule for rule in dict.fromkeys(needed) if rule not in granted)):
            return Verdict("allow")
        reason = f"{outside[0]} is outside the project." if outside else "This edits files in the project."
        return Verdict("ask", reason, missing)

    def _judge_command(self, action: RunCommand, mode: Mode, granted: Callable[[], frozenset[str]]) -> Verdict:
        from agent.policy.commands import CommandJudge

        findings = CommandJudge(action, self._places, granted, self.allowlist, vet_git=mode != "auto").examine()
        read_only = all(finding.read_only for finding in findings)
        if mode == "plan" and not read_only:
            reason = next(finding.reason for finding in findings if not finding.read_only)
            return Verdict("deny", f"{reason} {_PLAN}")
        if mode == "auto" or not (open_points := [finding for finding in findings if not finding.granted]):
            return Verdict("allow", read_only=read_only)
        rules = tuple(dict.fromkeys(finding.rule for finding in open_points))
        return Verdict("ask", open_points[0].reason, rules if all(rules) else (), read_only)


def _is_granted(rule: str, granted: frozenset[str]) -> bool:
    """The user may have widened a host's rule to `*.example.com`."""
    return rule in granted or any(fnmatchcase(rule, each) for each in granted if each.startswith("network: "))


def _is_enough(confinement: Confinement, mode: Mode) -> bool:
    """Whether the sandbox can stand in for a question. The mode may have changed since the tool chose it."""
    if "secrets" in confinement.unguarded:
        return False
    return (
        mode in ("sandbox", "plan")
        if confinement.read_only
        else mode == "sandbox" and "home" not in confinement.unguarded
    )
