"""Text to tokens and back, by the files that transformers saves beside a model."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

from ._core import is_path
from ._native import StrPath
from .errors import InvalidInputError, import_extra


def _refuse_chat(reason: str) -> NoReturn:
    raise InvalidInputError(f"the chat template refuses the messages: {reason}")


class Tokenizer:
    """From `given`, a tokenizer.json or its folder, or else from the one beside the model."""

    def __init__(self, model: StrPath, given: StrPath | None) -> None:
        if given is not None and not is_path(given):
            raise InvalidInputError(f"the tokenizer is a {type(given).__name__}; expected a path")
        tokenizers = import_extra("tokenizers", "tokenizers", "a prompt of text")
        self._path = Path(model if given is None else given)
        if self._path.is_dir():
            self._path /= "tokenizer.json"
        elif given is None:
            self._path = self._path.with_name("tokenizer.json")
        try:
            read = tokenizers.Tokenizer.from_file(str(self._path))
        except Exception as cause:  # The library raises nothing narrower.
            raise InvalidInputError(
                f"cannot read the tokenizer '{self._path}': {cause}; name one with tokenizer="
            ) from cause
        # Version 1 adds this step, and transformers still requires an earlier one.
        self._tokenizer = read.compile() if hasattr(read, "compile") else read

    def encode(self, prompt: str | Sequence[Mapping[str, str]]) -> list[int]:
        if isinstance(prompt, str):
            return list(self._tokenizer.encode(prompt).ids)
        return list(self._tokenizer.encode(self._chat(prompt), add_special_tokens=False).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))

    def _chat(self, messages: Sequence[Mapping[str, str]]) -> str:
        sandbox = import_extra("jinja2.sandbox", "tokenizers", "a chat")
        file, own = map(self._path.with_name, ("tokenizer_config.json", "chat_template.jinja"))
        settings: dict[str, Any] = json.loads(file.read_bytes()) if file.is_file() else {}
        template = own.read_text("utf-8") if own.is_file() else settings.get("chat_template")
        if isinstance(template, list):
            template = {each["name"]: each["template"] for each in template}.get("default")
        if not template:
            raise InvalidInputError(f"there is no chat template in '{own}' or '{file}'; give text")
        special = {
            key: value["content"] if isinstance(value, dict) else value
            for key, value in settings.items()
            if key.endswith("_token") and value
        }
        environment = sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        text = environment.from_string(template).render(
            messages=messages,
            add_generation_prompt=True,
            raise_exception=_refuse_chat,
            strftime_now=datetime.now().strftime,
            **special,
        )
        return str(text)
