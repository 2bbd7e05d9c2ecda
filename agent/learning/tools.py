"""The tools that read and write what is learned: all that a review may run."""

from agent.learning.learner import Learner
from agent.learning.memory_tool import memory_tool
from agent.learning.skill_manage import skill_manage_tool
from agent.learning.skill_view import skill_view_tool
from agent.learning.skills_list import skills_list_tool
from agent.tools.base import Tool

WRITING_TOOLS = frozenset({"memory", "skill_manage"})


def learning_tools(learner: Learner) -> list[Tool]:
    memory = [memory_tool(learner)] if learner.files else []
    return [*memory, skills_list_tool(learner), skill_view_tool(learner), skill_manage_tool(learner)]
