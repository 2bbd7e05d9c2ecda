from agent.messages import AssistantMessage, UserMessage
from agent.options import Options
from tests.support.learning import use


async def past(runtime, project, *texts, scope=""):
    history = [(UserMessage, AssistantMessage)[n % 2](text) for n, text in enumerate(texts)]
    return (await runtime.start(Options(project, scope=scope), history)).id


async def search(conversation, model, **arguments):
    return (await use(conversation, model, ("session_search", arguments)))[0]


async def test_it_finds_a_past_conversation_and_reads_on_from_there(conversation, runtime, project, model):
    wanted = await past(runtime, project, "Hi", "Hello", "Which port for Postgres?", "5433.", "Thanks", "Welcome")
    other = await past(runtime, project, "Which colour?", "Blue.")
    await conversation.ask("Postgres port again")

    [hit] = (await search(conversation, model, query="postgres port"))["results"]
    assert hit["session_id"] == wanted and hit["messages"][-1] == {"id": 3, "role": "assistant", "content": "5433."}
    loose = await search(conversation, model, query='which "postgres" port did we choose? (OR')
    assert [hit["session_id"] for hit in loose["results"]] == [wanted, other]
    read = await search(conversation, model, session_id=wanted, around_message_id=5, window=1)
    assert [message["content"] for message in read["messages"]] == ["Thanks", "Welcome"]
    assert [hit["session_id"] for hit in (await search(conversation, model))["results"]] == [other, wanted]


async def test_the_operator_and_each_room_see_only_their_own_sessions(runtime, project, model):
    ids = {scope: await past(runtime, project, "The launch date", "Friday", scope=scope) for scope in ("", "a", "b")}
    for scope in ("", "a"):
        asking = await runtime.start(Options(project, scope=scope))
        for arguments in ({"query": "launch"}, {"query": "launch unheard"}, {}):
            assert [hit["session_id"] for hit in (await search(asking, model, **arguments))["results"]] == [ids[scope]]
        readable = [other for other in ids if "messages" in await search(asking, model, session_id=ids[other])]
        assert readable == [scope]
