import pytest

from agent.events import Remarks
from tests.support.model import call, say
from tests.support.waiting import until


@pytest.mark.parametrize("mechanism", ["landlock"])
async def test_a_plan_can_be_built_in_the_sandbox_with_no_further_question(box, model, project):
    conversation = await box.start(mode="plan")
    model.play(say("## Plan\n\n1. Make it."), call(("terminal", {"command": "echo $((6 * 7)) > made"})))
    conversation.send("plan it")
    offer = await until(lambda: conversation.approvals.pending)
    conversation.approvals.answer(offer.request_id, "once", Remarks(mode="sandbox"))
    await until(lambda: not conversation.busy)
    assert conversation.mode == "sandbox" and (project / "made").read_text() == "42\n"
