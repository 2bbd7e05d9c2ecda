"""When the review is due, and how much it may spend."""

from dataclasses import dataclass

from agent.configuration.config import Section


@dataclass(frozen=True)
class ReviewSettings:
    enabled: bool
    turns: int  # 0: turns never make it due
    rounds: int
    max_rounds: int
    token_budget: int
    timeout: float
    sentence_approval: bool = True  # on, since a small model picks too much junk: see docs/measurements.md

    @classmethod
    def read(cls, config: Section) -> "ReviewSettings":
        own = config.section("auxiliary").section("background_review")
        return cls(
            enabled=own.flag("enabled", default=True),
            turns=config.section("memory").integer("nudge_interval", 10),
            rounds=config.section("skills").integer("creation_nudge_interval", 10),
            max_rounds=own.integer("max_rounds", 8, minimum=1),
            token_budget=own.integer("token_budget", 200_000, minimum=1),
            timeout=own.number("timeout", 120, minimum=0.01),
            sentence_approval=own.flag("sentence_approval", default=True),
        )
