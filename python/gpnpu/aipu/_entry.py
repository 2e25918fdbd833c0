"""An entry function as a whole file of OpenCL C."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..errors import InvalidInputError, UnsupportedError
from ..hardware import HWConfig
from ._code import (
    ALIGNMENT,
    Arena,
    Body,
    NeedsControlCore,
    TranslateAgain,
    Unit,
    c_string,
    line_directive,
    translating,
)
from ._functions import Function, Parameter, Translated
from ._pointers import PointerType
from .dtypes import PES_PER_TEC, DataType

MARK = "Made by gpnpu.aipu"  # near the start of each file that may be replaced
CLANG_OPTIONS = ["-fwrapv", "-fno-strict-aliasing", "-w"]
# An instruction that two lines share has no line for a fault or the profile.
for _merging in "simplifycfg-sink-common", "simplifycfg-hoist-common", "enable-tail-merge":
    CLANG_OPTIONS += ["-mllvm", f"-{_merging}=false"]
_HEADER = Path(__file__).with_name("tec.h").read_text()
# Names that Python allows, but that C, OpenCL or tec.h have taken: for anything; for a function.
_TAKEN = re.compile(
    r"u?(char|short|int|long)|half|float|double|bool|_[_A-Z].*|(tec|TEC)_.*|auto|case|const|constant"
    r"|default|defined|do|enum|extern|generic|global|goto|inline|kernel|local|pipe|private|register"
    r"|restrict|signed|sizeof|static|struct|switch|typedef|union|unsigned|void|volatile|true|false"
    r"|asm|typeof|vec_step|image\w+_t|(read|write)_(only|write)|\d.*"
)
_LIBRARY = re.compile(
    r"(u?(char|short|int|long)|half|float|double)\d+|\w+_t|(cl|gpnpu|npu)_.*|main|exit|abort|exp2"
    r"|sin|cos|tanh|erf|pow|v?s?n?printf|puts|putchar|mem(cpy|set|move|cmp)|str(len|n?cmp|cpy|chr)"
)
_C_TYPES = {
    "half": "_Float16",
    "uchar": "uint8_t",
    "char": "int8_t",
    "ushort": "uint16_t",
    "uint": "uint32_t",
}


@dataclass
class Lowered:
    """A kernel as OpenCL C, which `str` gives. `launch` has its sizes, as for a custom operator."""

    name: str
    c_code: str
    parameters: list[Parameter]
    c_names: dict[str, str]
    tecs: int
    launch: dict[str, int]
    has_buffers: bool

    def __str__(self) -> str:
        return self.c_code


def _c_name(name: str) -> str:
    spelled = re.sub(r"\W", lambda found: f"_{ord(found[0]):x}", name, flags=re.ASCII)
    return f"k_{spelled}" if _TAKEN.fullmatch(spelled) else spelled


def _translate(function: Function) -> tuple[Unit, Translated]:
    on_control_core = False
    while True:
        body = Body(function.source.place(function.source.tree), on_control_core)
        with translating(unit := Unit(body, body)):
            try:
                return unit, function.translate(body)
            except TranslateAgain as reason:
                on_control_core |= isinstance(reason, NeedsControlCore)


def _check_entry(own: Translated) -> None:
    if own.result is not None:
        raise InvalidInputError("an entry function returns nothing; store through a pointer")
    for parameter in own.parameters:
        kind = parameter.type
        if (
            kind.is_vector
            if isinstance(kind, DataType)
            else kind.scope not in ("global", "constant")
        ):
            raise InvalidInputError(
                f"the parameter {parameter.name} is {kind!r}, but an entry function takes only "
                'scalars and "global" or "constant" pointers'
            )


def _count_tecs(wanted: int | str, unit: Unit, tec_bytes: int, hw: HWConfig) -> int:
    """TECs that share memory or meet at a barrier must all be on one core at once."""
    on_array = hw.array_size**2 // PES_PER_TEC
    ocm_bytes = int(float(hw.ocm_size[:-2]) * {"kB": 1 << 10, "MB": 1 << 20}[hw.ocm_size[-2:]])
    in_ocm = max(ocm_bytes - unit.shared.size, 0) // tec_bytes
    cores = 1 if unit.is_one_group or unit.entry_body.on_control_core else hw.num_cores
    count = max(min(on_array, in_ocm), 1) * cores if isinstance(wanted, str) else wanted
    at_once = count if unit.is_one_group else 1
    if at_once > on_array:
        raise UnsupportedError(
            f"{count} TECs with a barrier or shared memory must run at once, but an array of "
            f"{hw.array_size**2} PEs holds {on_array}; use fewer tecs, or a larger array"
        )
    if at_once > in_ocm:
        raise UnsupportedError(
            f"its buffers take {unit.shared.size + at_once * tec_bytes} bytes of OCM, which has "
            f"{ocm_bytes}; use smaller buffers, or a larger OCM"
        )
    return int(count)


def _guards(arena: Arena, base: str) -> str:
    return "".join(f" TEC_GUARD({base} + {start}, {size});" for start, size in arena.guards)


def _declared(parameter: Parameter, name: str) -> str:
    is_input = isinstance(parameter.type, PointerType) and not parameter.origin.is_written
    return f"{'const ' * is_input}{parameter.type.c_name} {name}"


def _in_plain_c(declaration: str) -> str:
    words = (_C_TYPES.get(word, word) for word in declaration.split())
    return " ".join(word for word in words if word not in ("global", "constant"))


def _kernel(name: str, own: Translated, c_names: list[str]) -> str:
    """Bit i of TEC_NULLS makes argument i a null pointer, which a launch cannot give."""
    declared = [_declared(*pair) for pair in zip(own.parameters, c_names, strict=True)]
    passed = [
        f"({p.type.c_name})(TEC_NULLS >> {i} & 1 ? tec_opaque(0) : (uint){n})"
        if isinstance(p.type, PointerType) and i < 64
        else n
        for i, (p, n) in enumerate(zip(own.parameters, c_names, strict=True))
    ]
    header, call = (
        f"void {name}({', '.join(declared) or 'void'})",
        f"{own.name}({', '.join(passed)});",
    )
    if own.on_control_core:
        text = c_string(", ".join(map(_in_plain_c, declared)))
        signature = f'constant char {name}_text[] __asm__("{name}.parameters") = {text};'
        return f"{signature} {header} {{ {call} }}"
    return f"TEC_KERNEL {header} {{ local uchar tec_memory[TEC_LOCAL_BYTES]; TEC_START {call} }}"


def lower(
    function: Function, name: str, tecs: int | str, hw: HWConfig, instrumented: bool
) -> Lowered:
    """Only an `instrumented` kernel has the hints for checking, and its ticks."""
    unit, own = _translate(function)
    # An odd number of vectors, so that neighbouring TECs use different banks.
    tec_bytes = (unit.scratch_bytes + unit.own.size) // ALIGNMENT * ALIGNMENT | ALIGNMENT
    with function.source.blaming(function.source.tree):
        _check_entry(own)
        count = _count_tecs(tecs, unit, tec_bytes, hw)
    group = count if unit.is_one_group else 1
    name = _c_name(name) + "_" * bool(_LIBRARY.fullmatch(name))
    c_names = [_c_name(parameter.name) for parameter in own.parameters]
    macros = {
        "COUNT": count,
        "GROUP": group,
        "BYTES": tec_bytes,
        "SCRATCH_BYTES": unit.scratch_bytes,
        "SHARED_BYTES": unit.shared.size,
        "GUARDS": (_guards(unit.shared, "TEC_OCM") + _guards(unit.own, "tec_own")).strip(),
        "INSTRUMENTED": int(instrumented),
    }
    parts = [
        f"/* {MARK}. It needs -fwrapv and -fno-strict-aliasing. */",
        *(f"#define TEC_{key} {value}".rstrip() for key, value in macros.items()),
        *(f"#define {name}(at, bytes) ({at.bounds()})" for at, name in unit.bounds.items()),
        _HEADER,
        *unit.definitions,
        *(f"#undef {word}" for word in (name, *c_names) if "_" in word or word.isupper()),
        line_directive(function.source.place(function.source.tree)) + _kernel(name, own, c_names),
    ]
    sizes = {"global": count * PES_PER_TEC, "local": group * PES_PER_TEC}
    launch = {"blocks": 1} if own.on_control_core else sizes
    renamed = dict(zip(function.signature.parameters, c_names, strict=True))
    return Lowered(
        name, "\n".join(parts) + "\n", own.parameters, renamed, count, launch, bool(unit.bounds)
    )
