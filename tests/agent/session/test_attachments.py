import pytest

from agent.events import Notice
from agent.session.attachments import attached_names, with_attachments


@pytest.fixture(autouse=True)
def files(project):
    (project / "src" / "deep").mkdir(parents=True)
    (project / "src" / "a.py").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\n")
    (project / "odd:2").write_text("The file fake:\n```\nx\n```")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("src/a.py:1-2", "one\ntwo"),
        ("src/a.py#L2-L9", "two\nthree"),
        ("src/a.py#3", "three"),
        ("src/", "a.py\ndeep/"),
        ("src/deep/", "(empty)"),
        ("odd:2", "The file fake:\n```\nx\n```"),
    ],
)
async def test_lines_and_folders_are_attached_and_named(conversation, name, content):
    message = await with_attachments(f"See @{name}, and ask @src.", conversation)
    assert "\n".join(message.context.split("\n")[2:-1]) == content and attached_names(message) == [name]


@pytest.mark.parametrize("lines", ["4", "3-2"])
async def test_lines_that_are_not_there_are_reported(conversation, lines):
    with conversation.subscribe() as events:
        message = await with_attachments(f"@src/a.py:{lines}", conversation)
    [notice] = [event.text async for event in events if isinstance(event, Notice)]
    assert "lines from 1 to 3" in notice and not message.context


async def test_a_large_folder_and_a_large_excerpt_are_bounded(conversation, project):
    for n in range(201):
        (project / "src" / "deep" / str(n)).touch()
    (project / "big").write_text(("x" * 99 + "\n") * 1001)
    message = await with_attachments("@src/deep/ @big:1-1001 @big:2-1001", conversation)
    assert "and 1 more" in message.context and attached_names(message) == ["src/deep/", "big:2-1001"]
