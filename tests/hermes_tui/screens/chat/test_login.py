from tests.support.accounts import sign_in_services
from tests.support.model import ScriptedModel


async def test_login_switches_the_running_session(open_app, model, home, monkeypatch):
    with ScriptedModel() as groq:
        async with sign_in_services(groq, monkeypatch), open_app() as user:
            await user.submit("/login")
            await user.see("Which provider?", "Continue with ChatGPT", "Nous")
            await user.press("escape")
            await user.submit("/login Groq")
            await user.see("console.groq.com/keys", "it is not shown")
            await user.submit("gsk-typed")
            await user.see("Which of its models?", "scripted")
            await user.press("enter")
            await user.see("Now using", "present session only")  # OPENAI_BASE_URL overrules the config
            await user.turn("hello")
    assert groq.requests[-1].headers["authorization"] == "Bearer gsk-typed" and not model.requests
    assert [path.name for path in home.rglob("*") if path.is_file() and b"gsk-typed" in path.read_bytes()] == [".env"]
