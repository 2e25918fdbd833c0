"""The description of the simulated hardware."""

import json
from typing import Any, Self

from ._native import Handle, StrPath, call, encode, fetch, lib, setting, text
from .errors import InvalidInputError


class HWConfig:
    """Hardware parameters, as `gpnpu hw` lists them: `HWConfig("QC-P", ocm_size="4MB")`.

    What is not given is the default, or what a compiled model was made for. Each parameter reads
    back, resolved, as an attribute. `hw_version` is a label that is recorded with the runs.
    """

    def __init__(
        self,
        product: str | None = None,
        ocm_size: str | float | None = None,
        lrm_size: str | float | None = None,
        ext_rd_bw: str | float | None = None,
        ext_wr_bw: str | float | None = None,
        macs_per_pe: int | None = None,
        clock_freq_ghz: str | float | None = None,
        num_cores: int | None = None,
        hw_version: str | None = None,
        **others: StrPath | float | None,
    ) -> None:
        given = {
            "product": product,
            "ocm_size": ocm_size,
            "lrm_size": lrm_size,
            "ext_rd_bw": ext_rd_bw,
            "ext_wr_bw": ext_wr_bw,
            "macs_per_pe": macs_per_pe,
            "clock_freq_ghz": clock_freq_ghz,
            "num_cores": num_cores,
            "hw_version": hw_version,
            **others,
        }
        self._settle({key: value for key, value in given.items() if value is not None}, None)

    def _settle(self, given: dict[str, Any], file: StrPath | None) -> None:
        handle = Handle(fetch("gpnpu_hw *", lib.gpnpu_hw_create), lib.gpnpu_hw_free)
        if file is not None:
            call(lib.gpnpu_hw_load, handle, encode(file))
        for key, value in given.items():
            if key != "hw_version":
                call(lib.gpnpu_hw_set, handle, key, setting(value))
        self._resolved = json.loads(text(lib.gpnpu_hw_describe, handle, lib.GPNPU_JSON))
        self._given, self._file, self._handle = given, file, handle

    @classmethod
    def load(cls, path: StrPath, **overrides: StrPath | float) -> Self:
        """Reads a JSON file, as `--hw` does."""
        config = cls.__new__(cls)
        config._settle(overrides, path)
        return config

    def replace(self, **changes: Any) -> Self:
        """A copy with some parameters changed. None takes a parameter back to not given."""
        given = {**self._given, **changes}
        config = type(self).__new__(type(self))
        config._settle({k: v for k, v in given.items() if v is not None}, self._file)
        return config

    def to_dict(self) -> dict[str, Any]:
        """Every parameter in use, as `gpnpu hw --json` prints them."""
        return dict(self._resolved)

    @property
    def hw_version(self) -> str | None:
        return self._given.get("hw_version")

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key not in self._resolved:
            raise AttributeError(f"HWConfig has no parameter {key!r}; see to_dict()")
        return self._resolved[key]

    def __setattr__(self, key: str, value: Any) -> None:
        if not key.startswith("_"):
            raise AttributeError(f"an HWConfig does not change; use replace({key}=...)")
        super().__setattr__(key, value)

    def __getstate__(self) -> tuple[dict[str, Any], StrPath | None]:
        return self._given, self._file

    def __setstate__(self, state: tuple[dict[str, Any], StrPath | None]) -> None:
        self._settle(*state)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, HWConfig) and self._resolved == other._resolved

    def __hash__(self) -> int:
        return hash(json.dumps(self._resolved))

    def __repr__(self) -> str:
        words = [] if self._file is None else [repr(self._file)]
        words += [f"{key}={value!r}" for key, value in self._given.items()]
        return f"HWConfig{'' if self._file is None else '.load'}({', '.join(words)})"

    def __str__(self) -> str:
        return text(lib.gpnpu_hw_describe, self._handle, lib.GPNPU_TEXT)


def hardware_handle(config: HWConfig | None) -> Handle | None:
    """The `gpnpu_hw` to pass to the library."""
    if config is not None and not isinstance(config, HWConfig):
        raise InvalidInputError(f"hw_config is a {type(config).__name__}; expected an HWConfig")
    return None if config is None else config._handle
