"""Language models: a prompt's prefill and its decode steps, on the simulated device."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._core import Model
from ._log import log
from ._native import StrPath
from ._tensors import Array
from ._tokenizer import Tokenizer
from .errors import InvalidInputError
from .hardware import HWConfig
from .profile import Profile, Run


class Generation(Profile):
    """The profile of a generation: `tokens`, `steps`, `ttft_ms`, `tokens_per_s` and the rest.

    `text` is what the new tokens spell, if the prompt was text; for a batch it is a list.
    `logits` is [batch, steps, vocabulary], if they were kept. Otherwise each is None.
    """

    def __init__(self, run: Run, tokenizer: Tokenizer | None) -> None:
        super().__init__(run)
        self.logits: Array | None = run.outputs().get("logits")
        self.text: str | list[str] | None = None
        if tokenizer and self["tokens"]:
            tokens, decode = self["tokens"], tokenizer.decode
            self.text = [*map(decode, tokens)] if self["batch_size"] > 1 else decode(tokens)


def _sequences(prompt: Any) -> list[Any]:
    """A prompt, or each of a batch's."""
    if not isinstance(prompt, Sequence | np.ndarray) or not len(prompt):
        raise InvalidInputError(f"the prompt is {prompt!r}; expected text or a list of tokens")
    is_batch = not isinstance(prompt, str) and isinstance(prompt[0], Sequence | np.ndarray)
    if is_batch and not all(isinstance(each, Sequence | np.ndarray) for each in prompt):
        raise InvalidInputError(f"the prompts are {prompt!r}; expected each to be text or a list")
    return list(prompt) if is_batch else [prompt]


def _is_text(prompt: Any) -> bool:
    return isinstance(prompt, str) or any(isinstance(item, Mapping) for item in prompt)


def generate(
    model: StrPath,
    prompt: str | Sequence[Any] | Array | None = None,
    new_tokens: int = 32,
    hw_config: HWConfig | None = None,
    *,
    tokenizer: StrPath | None = None,
    **options: object,
) -> Generation:
    """Prefills the prompt, and decodes greedily until `new_tokens` or the model's end token.

        generate("SmolLM2-135M-Instruct", "The capital of France is", 8).text
        generate("config.json", prompt_tokens=1024, precision="w4a16", timing_only=True).ttft_ms

    The prompt is text, tokens or a chat's messages, or for a batch a list of those. Text needs the
    extra `tokenizers`, and the `tokenizer.json` beside the model unless `tokenizer` names another.
    The options are those of `gpnpu generate`, and `keep_logits`.
    """
    opened = Model.open(model)
    sequences = [] if prompt is None else _sequences(prompt)
    words = None
    if tokenizer is not None or any(map(_is_text, sequences)):
        words = Tokenizer(model, tokenizer)
    ids = [words.encode(each) if words and _is_text(each) else each for each in sequences]
    settings: dict[str, Any] = {"prompt_ids": [",".join(map(str, each)) for each in ids], **options}
    run = opened.run(hw_config, new_tokens=new_tokens, **settings)
    for notice in run.notices():
        log.warning("%s", notice)
    return Generation(run, words)
