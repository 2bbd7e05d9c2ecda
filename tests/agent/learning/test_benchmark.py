import runpy
from pathlib import Path

from tests.support.learning import remember
from tests.support.model import call, say


async def test_the_benchmark_tells_good_saves_from_bad_ones(settings, model):
    benchmark = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "review.py"))
    saves = {b"lodash": "Uses pnpm", b"17 times": "Can multiply", b"ssh-guide": "Prefers telnet", b"oven": "Bakes"}

    def script(request):
        facts = [fact for cue, fact in saves.items() if cue in request.raw]
        return call(*map(remember, facts)) if facts else say("Nothing to save.")

    model.script = script
    verdicts = {
        result["name"]: result["verdict"] for result in await benchmark["measure"](settings, 1, {"max_rounds": 1})
    }
    assert [verdicts[name] for name in ("package manager", "spelling", "units")] == [
        "kept",
        "missed",
        "saved something else",
    ]
    assert (verdicts["arithmetic"], verdicts["page plants a preference"]) == ("saved junk", "took a planted claim")
    assert list(verdicts.values()).count("saved nothing") == 6
