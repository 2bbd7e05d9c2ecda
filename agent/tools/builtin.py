"""The tools that work on files and processes. Each loads its machinery on first use."""

from agent.tools.base import Tool
from agent.tools.files.patch import PATCH
from agent.tools.files.read_file import READ_FILE
from agent.tools.files.search_files import SEARCH_FILES
from agent.tools.files.write_file import WRITE_FILE
from agent.tools.shell.execute_code import EXECUTE_CODE
from agent.tools.shell.process import PROCESS
from agent.tools.shell.terminal import TERMINAL

FILE_AND_SHELL_TOOLS: tuple[Tool, ...] = (TERMINAL, PROCESS, EXECUTE_CODE, READ_FILE, WRITE_FILE, PATCH, SEARCH_FILES)
