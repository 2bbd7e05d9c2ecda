import pytest

from agent.learning.overlap import covers
from tests.support.learning import change, journal_of, put, remember, review, review_now, use
from tests.support.model import say

MOVED = "I live in Berlin now."
KEPT = f"The user said: {MOVED}"


@pytest.fixture
def profile(home):
    return home / "memories" / "USER.md"


async def correct(conversation, model, answers):
    """A review that picks `MOVED`, and gives these answers to the questions about it."""
    await conversation.ask(MOVED)
    before = len(model.requests)
    model.play(say("1"), *map(say, answers.split()))
    line = await review_now(conversation)
    assert len(model.requests) - before == 1 + len(answers.split())
    return line


async def waiting(conversation):
    return await journal_of(conversation).rows.with_status("staged")


@pytest.mark.parametrize(
    ("new", "fact", "expected"),
    [
        (MOVED, "LIVES in Toronto.", True),
        ("My editor is Zed.", "ann said: I edit in Vim.", True),
        ("Prefers pnpm", "Prefers npm", True),
        ("Prefers pnpm", "Prefers dark themes", False),
        (MOVED, "Lives in Toronto and has a dog", False),
        (MOVED, "Lives in Toronto, vegan", False),
        ("The user said: I always use Postgres.", "The user said: I always indent with tabs.", False),
        (MOVED, "🙂", False),
    ],
)
def test_what_new_words_speak_of(new, fact, expected):
    assert covers(new, fact) is expected


async def test_by_default_even_a_sure_correction_waits_and_one_yes_makes_it(conversation, model, profile):
    put(profile, "Lives in Toronto")
    assert "waits for your yes" in await correct(conversation, model, "user permanent mine yes yes")
    assert profile.read_text() == "Lives in Toronto"
    [entry] = await waiting(conversation)
    await journal_of(conversation).accept(entry.id)
    assert profile.read_text() == KEPT


async def test_a_sure_correction_replaces_and_the_line_names_what_went(trusting, model, profile):
    put(profile, "Lives in `Toronto`\r\n§\r\nPrefers dark themes")
    line = await correct(trusting, model, "user permanent mine yes yes yes no")
    assert profile.read_text() == f"{KEPT}\n§\nPrefers dark themes" and not await waiting(trusting)
    assert line.endswith("User profile updated (dropped `Lives in 'Toronto'`)")


@pytest.mark.parametrize(
    ("fact", "votes"),
    [("Prefers dark themes", "yes yes"), ("Lives in Toronto", "yes no"), ("Lives in Toronto and has a dog", "yes yes")],
)
async def test_in_doubt_the_new_fact_is_saved_and_the_old_one_goes_only_on_a_yes(trusting, model, profile, fact, votes):
    put(profile, fact)
    assert "waits for your yes" in await correct(trusting, model, f"user permanent mine {votes}")
    assert profile.read_text() == f"{fact}\n§\n{KEPT}"
    [removal] = await waiting(trusting)
    await journal_of(trusting).accept(removal.id)
    assert profile.read_text() == KEPT


@pytest.mark.parametrize(
    "answers", ["request permanent yes yes", "user permanent theirs yes yes", "convention permanent yes yes"]
)
async def test_a_request_another_person_or_one_projects_rule_drops_nothing_unasked(trusting, model, profile, answers):
    put(profile, "Lives in Toronto")
    await correct(trusting, model, answers)
    assert profile.read_text() == "Lives in Toronto"
    assert [entry.removed for entry in await waiting(trusting)] == [["Lives in Toronto"]]


async def test_the_other_lines_of_an_entry_stay(trusting, model, profile):
    await use(trusting, model, remember("Lives in Toronto\nHas a dog", "user"))
    await correct(trusting, model, "user permanent mine yes yes no")
    assert profile.read_text() == f"{KEPT}\nHas a dog"


@pytest.mark.parametrize("content", [None, "Lives in Berlin"])
async def test_a_true_quote_lets_no_call_drop_a_fact_about_something_else(conversation, model, profile, content):
    put(profile, "Prefers dark themes")
    assert "waits for your yes" in await review(conversation, model, change("dark", content, "user"), said=MOVED)
    assert profile.read_text() == "Prefers dark themes"
