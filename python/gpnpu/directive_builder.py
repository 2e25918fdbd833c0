"""Writing directives from Python. docs/quantization.md has their keys.

DirectiveBuilder().add(pattern="layer4.*", precision="fp16").save("choices.json")
"""

import json
from pathlib import Path
from typing import Any, Self

from ._guard import guarded
from ._native import StrPath, as_path
from .errors import InvalidInputError


class DirectiveBuilder(list[dict[str, Any]]):
    """A list of directives, which a job also takes as it is. Compiling checks them."""

    def add(self, **directive: Any) -> Self:
        self.append(directive)
        return self

    def save(self, path: StrPath) -> Path:
        try:
            text = json.dumps({"version": 1, "directives": self}, indent=2)
        except (TypeError, ValueError) as cause:
            raise InvalidInputError(f"the directives cannot be written: {cause}") from None
        with guarded(file := as_path(path)):
            file.write_text(text + "\n", "utf-8")
        return file
