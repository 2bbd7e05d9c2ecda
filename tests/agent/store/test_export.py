from agent.store.export import session_markdown
from tests.support.model import call, say


async def test_markdown_shows_each_call_with_its_result_as_text(conversation, model):
    model.play(call(("terminal", {"command": "echo one\necho two"}), ("todo", {})), say("Done."))
    await conversation.ask("go")
    markdown = session_markdown(conversation.history.session, conversation.history)
    assert "**terminal**: ok\n\n```\ncommand: echo one\necho two\n```\n\n```\none\ntwo\n```\n\n**todo**" in markdown
    unanswered = session_markdown(conversation.history.session, conversation.history[:2])
    assert "**terminal**: interrupted\n\n```\ncommand: echo one" in unanswered
