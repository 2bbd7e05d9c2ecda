"""Takes a shell script apart into plain commands, or says why it cannot.

tree-sitter gives the structure. It is an editor's parser and more lenient than bash, so nothing is taken on its word
alone: every piece must also match a strict pattern, and nothing but blanks may lie between the pieces.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from agent.policy.here_documents import lift

MAX_SCRIPT_CHARACTERS = 10_000
BASH = Language(tree_sitter_bash.language())
_CONTAINERS = {"program", "list", "pipeline", "redirected_statement", "command", "command_name", "declaration_command"}
_WORDS = {"word", "number", "string", "raw_string", "concatenation", "variable_assignment", "export"}
_OPERATORS = {"&&", "||", ";", "|", "|&"}
_CONSTRUCTS = {
    "command_substitution": "a command substitution",
    "process_substitution": "a process substitution",
    "simple_expansion": "a variable",
    "expansion": "a variable",
    "heredoc_redirect": "a here-document",
    "herestring_redirect": "a here-string",
    "subshell": "a subshell",
    "function_definition": "a function",
    "for_statement": "a loop",
    "while_statement": "a loop",
    "if_statement": "a condition",
    "test_command": "a condition",
    "&": "a background job",
}
_PIECE = re.compile(
    r"""'(?P<single>[^']*)'"""
    r"""|"(?P<double>(?:[^"\\$`]|\\[^\n]|\$(?=["|]))*)\""""
    r"""|\\(?P<escaped>[^\n])"""
    r"""|(?P<bare>[\w./:=,+@%^~*?-]|(?<=.)\#|(?<=@)\{\w+\})"""
)
_HARMLESS_REDIRECTION = re.compile(r"[12]?>&[12]|[12&]?>>? *(/dev/null)")
# In an import path, these stand for the working folder and for what the user has set already.
_IMPORT_PATH = re.compile(r"(PYTHONPATH|MYPYPATH|NODE_PATH)=")
_WORKING_FOLDER = re.compile(r"(?<=[=:\"])\$(?:PWD|\{PWD\}|\(pwd\))(?=[/:\"]|$)")
_UNREADABLE = "The command uses shell syntax whose effect cannot be judged."
_BLANKS = re.compile(r"[ \t]+(?:\\\n[ \t]*)*")


class Unclear(Exception):
    """What the script does cannot be told from its text. The message says why, as a sentence."""


@dataclass(frozen=True)
class Word:
    text: str  # as the program gets it, unless it is a glob
    glob: str = ""  # the pattern, when it has an unquoted * or ?
    home: bool = False  # it starts with an unquoted ~
    source: str = field(default="", compare=False)


@dataclass
class Command:
    source: str = ""
    words: list[Word] = field(default_factory=list)
    assignments: list[str] = field(default_factory=list)
    inputs: list[Word] = field(default_factory=list)  # after `<`
    fed: bool = False  # a pipe or a here-document leads into it
    feeds: bool = False  # a pipe leads out of it


def parse(script: str) -> list[Command]:
    if len(script) > MAX_SCRIPT_CHARACTERS:
        raise Unclear("The command is too long to judge.")
    if not script.replace("\n", "").replace("\t", "").isprintable():
        raise Unclear("The command holds invisible characters.")
    script, documents = lift(script)
    data = script.encode()
    root = Parser(BASH).parse(data).root_node
    if root.has_error:
        raise Unclear(_UNREADABLE)
    commands, end = [Command()], 0
    for node in _pieces(root):
        gap, text = data[end : node.start_byte].decode(), data[node.start_byte : node.end_byte].decode()
        operator = node.type in _OPERATORS
        if gap.strip(" \t\n") and not _BLANKS.fullmatch(gap):
            raise _unclear(node)
        if "\n" in gap.replace("\\\n", "") and commands[-1].source:
            commands.append(Command())
        command, end = commands[-1], node.end_byte
        if command.source and not gap and not operator:
            raise Unclear("The command has a redirection or a word that cannot be told apart.")
        if operator:
            command.feeds = node.type in ("|", "|&")
            commands.append(Command(fed=command.feeds))
        elif text in documents and node.type in ("word", "file_redirect"):
            document, command.fed = documents.pop(text), True
            command.source = f"{command.source} …".lstrip()
            if node.type == "word":
                command.words.append(Word(document, source="…"))
        elif node.type != "comment" or "\n" in text:
            _extend(command, node, text)
    if documents or data[end:].strip(b" \t\n"):
        raise Unclear(_UNREADABLE)
    if any(command.source and not command.words for command in commands):
        raise Unclear("The command sets a variable or redirects, and runs nothing.")
    return [command for command in commands if command.words]


def _pieces(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        if (node := pending.pop()).type in _CONTAINERS:
            pending += reversed(node.children)
        else:
            yield node


def _extend(command: Command, node: Node, text: str) -> None:
    command.source = f"{command.source} {text}".lstrip()
    program = command.words[0].text if command.words else ""
    if program == "echo":
        text = text.replace("$?", "0")  # only ever a number
    elif program in ("", "export", "env") and (name := _IMPORT_PATH.match(text)):
        text = re.sub(rf':\$(?:{name[1]}|\{{{name[1]}\}})(?="?$)', "", _WORKING_FOLDER.sub(".", text))
    if node.type == "file_redirect":
        if source := re.fullmatch(r"< *([^<>&(].*)", text):
            command.inputs.append(_word(source[1], node))
        elif not _HARMLESS_REDIRECTION.fullmatch(text):
            raise Unclear("The command redirects output to a file.")
    elif node.type not in _WORDS:
        raise _unclear(node)
    elif not command.words and re.match(r"\w+\+?=", text):
        command.assignments.append(_word(text, node).text)
    else:
        command.words.append(_word(text, node))


def _word(source: str, node: Node) -> Word:
    text = pattern = ""
    is_glob, at = False, 0
    while at < len(source):
        if not (piece := _PIECE.match(source, at)) or not piece.lastgroup:
            raise _unclear(node)
        value = piece[piece.lastgroup]
        if piece.lastgroup == "double":
            value = re.sub(r'\\([$`"\\])', r"\1", value)
        if piece["bare"] == "~" and (source[at - 1] in "=:" if at else source[1:2] not in ("", "/")):
            raise Unclear("The command uses a ~ that is not the home folder.")
        wild = piece["bare"] in ("*", "?")
        is_glob |= wild
        text += value
        pattern += value if wild else re.sub(r"[*?[]", r"[\g<0>]", value)
        at = piece.end()
    return Word(text, pattern if is_glob else "", source.startswith("~"), source)


def _unclear(node: Node) -> Unclear:
    kinds = (part.type for child in (node, *node.children) for part in (child, *child.children))
    construct = next((_CONSTRUCTS[kind] for kind in kinds if kind in _CONSTRUCTS), "shell syntax")
    return Unclear(f"The command uses {construct} whose effect cannot be judged.")
