"""Commands that only the full-screen app has. Each names the action that its key also runs."""

from agent.commands.base import Command

COMMANDS = (
    Command("switch", "Go to another live session", action="switch"),
    Command("close", "End this session and go to another; it can be resumed", action="close"),
    Command("detach", "Go back to the shell while the work goes on; `hermes-tui attach` returns", action="detach"),
    Command("unsend", "Take waiting messages back into the prompt; the turn goes on", action="unsend"),
    Command("terminal", "Give the terminal to a command, or to your shell", usage="[COMMAND]", action="terminal"),
    Command("sidebar", "Show or hide the tool sidebar", action="sidebar"),
    Command("details", "Unfold or fold all reasoning and tool output", aliases=("verbose",), action="details"),
    Command("find", "Search this conversation", usage="[TEXT]", aliases=("search",), action="find"),
    Command("copy", "Copy the last answer", action="copy"),
    Command("editor", "Write the message in your editor", action="editor"),
    Command("theme", "Choose a colour theme", usage="[NAME]", action="theme"),
    Command("login", "Connect a provider, and switch to it", usage="[PROVIDER]", action="login"),
    Command("keys", "List the keys", action="keys"),
    Command("redraw", "Draw the screen again", action="redraw"),
    Command("suspend", "Go back to the shell; `fg` returns", action="suspend"),
    Command("quit", "Leave; the session is already saved", aliases=("exit",), action="quit"),
)
