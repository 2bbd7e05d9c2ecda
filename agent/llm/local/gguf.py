"""The few facts that we need from a GGUF file's header. Reading blocks: call it in a thread."""

import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from agent.errors import UserError

MAX_HEADER_BYTES = 256 * 1024 * 1024  # real ones, vocabulary included, stay under 20 MB
MAX_ITEMS = 5_000_000
_STRING, _ARRAY = 8, 9
_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_CHATML_ARCHITECTURES = ("llama", "qwen2", "qwen3", "qwen3moe")


@dataclass(frozen=True)
class Header:
    architecture: str
    context_length: int  # what it was trained for; 0 when the file does not say
    template: str

    @property
    def shows_tools(self) -> bool:
        return "tools" in self.template

    @property
    def is_chatml(self) -> bool:
        return "<|im_start|>" in self.template

    @property
    def is_smollm3(self) -> bool:
        return self.architecture == "smollm3"

    @property
    def fits_our_template(self) -> bool:
        """Whether ChatML with JSON in `<tool_call>` tags is what this model expects, or the best that it can get."""
        json_calls = "<tool_call>" in self.template and "<function=" not in self.template
        chatml = self.architecture in _CHATML_ARCHITECTURES and self.is_chatml
        return self.is_smollm3 or (chatml and (json_calls or not self.shows_tools))


def read_header(path: Path) -> Header:
    if not path.is_file():
        raise UserError(f"There is no file {path}. Give the path of a .gguf file, or none for the default model.")
    try:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise UserError(f"{path} is not a GGUF file. Download the model's .gguf version.")
            _version, _tensors, count = struct.unpack("<IQQ", file.read(20))
            values = {_text(file): _value(file, _number(file, "I")) for _ in range(_bounded(count, 100_000))}
        architecture = str(values.get("general.architecture", ""))
        templates = (values.get("tokenizer.chat_template.tool_use"), values.get("tokenizer.chat_template"))
        window = int(values.get(f"{architecture}.context_length", 0))
        return Header(architecture, window, str(templates[0] or templates[1] or ""))
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except (struct.error, KeyError, ValueError) as error:
        raise UserError(f"{path} is damaged or cut short. Download it again.") from error


def _value(file: BinaryIO, kind: int) -> str | int:
    if kind == _STRING:
        return _text(file)
    if kind != _ARRAY:
        return _number(file, _NUMBERS[kind])
    # Arrays hold the vocabulary, which we only step over.
    kind, count = _number(file, "I"), _bounded(_number(file, "Q"), MAX_ITEMS)
    if kind == _STRING:
        for _ in range(count):
            file.seek(_bounded(_number(file, "Q"), MAX_HEADER_BYTES), os.SEEK_CUR)
    else:
        file.seek(count * struct.calcsize(_NUMBERS[kind]), os.SEEK_CUR)
    _bounded(file.tell(), MAX_HEADER_BYTES)
    return ""


def _text(file: BinaryIO) -> str:
    return file.read(_bounded(_number(file, "Q"), MAX_HEADER_BYTES - file.tell())).decode(errors="replace")


def _number(file: BinaryIO, code: str) -> int:
    number: int = struct.unpack(f"<{code}", file.read(struct.calcsize(code)))[0]
    return number


def _bounded(number: int, limit: int) -> int:
    if number > limit:
        raise ValueError(number)
    return number
