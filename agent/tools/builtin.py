"""The tools that work on files and processes. Each loads its machinery on first use."""

from agent.tools.base import Tool
from agent.tools.execute_code import EXECUTE_CODE
from agent.tools.patch import PATCH
from agent.tools.process import PROCESS
from agent.tools.read_file import READ_FILE
from agent.tools.search_files import SEARCH_FILES
from agent.tools.terminal import TERMINAL
from agent.tools.write_file import WRITE_FILE

FILE_AND_SHELL_TOOLS: tuple[Tool, ...] = (TERMINAL, PROCESS, EXECUTE_CODE, READ_FILE, WRITE_FILE, PATCH, SEARCH_FILES)
