"""Python's operators on scalars and vectors."""

from collections.abc import Callable
from typing import Any

from ..errors import InvalidInputError
from ._code import emit, function_apart, require_tecs
from ._values import (
    Value,
    as_value,
    common_lanes,
    constant,
    convert,
    lanewise,
    plain,
    through_float,
)
from .dtypes import BOOL, FLOAT, INT, get_binary_op_result_type, get_range

COMPARISONS = {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "gt": ">", "ge": ">="}
_BINARY = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "and": "&",
    "or": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
}


def promoted(left: object, right: object) -> tuple[Value, Value]:
    operands = [plain(left), plain(right)]
    kinds = [x if isinstance(x, int | float) else as_value(x).dtype for x in operands]
    dtype = get_binary_op_result_type(*kinds)
    return convert(operands[0], dtype), convert(operands[1], dtype)


def library_function(name: str, *values: Value) -> Value:
    """One of OpenCL's float functions. They have branches."""
    require_tecs(name)
    count = range(len(values))
    call = f"return {name}({', '.join(f'x{i}' for i in count)});"
    function = function_apart("float", ["float"] * len(values), call)
    return through_float(f"{function}({', '.join(f'{{{i}}}' for i in count)})", *values)


def shift(symbol: str, x: Value, count: Value) -> Value:
    if not x.dtype.is_integer or count.dtype.is_floating:
        raise InvalidInputError(f"{symbol} takes integers, not {x.dtype} and {count.dtype}")
    if common_lanes([x, count]) == 1 or count.known in range(32):
        return lanewise(x.dtype, f"{{0}} {symbol} {{1}}", x, convert(count, INT))
    helper = "tec_shl" if symbol == "<<" else "tec_shr" if x.dtype.is_int else "tec_shru"
    return lanewise(x.dtype, helper + "({0}, {1})", x, count)


def _divide(symbol: str, x: Value, y: Value) -> Value:
    """Towards zero. In a vector, x / 0 and x % 0 are 0, and a quotient saturates."""
    dtype = x.dtype
    if y.known == 0:
        raise InvalidInputError("the divisor is zero")
    if common_lanes([x, y]) == 1 or (y.known or 0) > 0:
        if y.known is None and y.code != "TEC_COUNT":
            emit(f"TEC_DIVISOR({y.code});")
        return lanewise(dtype, "{0} % {1}" if symbol == "%" else "{0} / {1}", x, y)
    quotient = "tec_divu({0}, {1})" if dtype.is_uint else "tec_div({0}, {1})"
    if symbol == "%":
        quotient = f"{{0}} - {quotient} * {{1}}"
    elif dtype.is_int:
        quotient += f" - (({{0}} == {get_range(dtype)[0]}) & ({{1}} == -1))"
    return lanewise(dtype, f"tec_pick({{1}} != 0, {quotient}, 0)", x, y)


def _linear(symbol: str, x: Value, y: Value) -> dict[object, int]:
    """The form of the result, or nothing if it is a new term."""
    if symbol in "+-":
        sign = 1 if symbol == "+" else -1
        return {t: x.form.get(t, 0) + sign * y.form.get(t, 0) for t in {*x.form, *y.form}}
    for scaled, factor in (x, y.known), (y, x.known):
        if symbol == "*" and factor is not None:
            return {term: own * factor for term, own in scaled.form.items()}
    if symbol in ("/", "//") and x.known is not None and y.known:
        return {None: int(x.known / y.known)}
    return {}


def binary(symbol: str, left: object, right: object) -> Value:
    if symbol in ("<<", ">>"):
        return shift(symbol, as_value(left), as_value(right))
    x, y = promoted(left, right)
    dtype, template = x.dtype, f"{{0}} {symbol} {{1}}"
    if symbol in COMPARISONS.values():
        return lanewise(
            BOOL, template, *(convert(v, FLOAT) if dtype.is_bfloat16 else v for v in (x, y))
        )
    if dtype.is_floating:
        if symbol not in ("+", "-", "*", "/", "**"):
            raise InvalidInputError(f"{symbol} takes integers, not {dtype}")
        if symbol == "**":
            return library_function("pow", x, y)
        return lanewise(dtype, template, x, y) if dtype.is_float else through_float(template, x, y)
    if symbol == "**":
        raise InvalidInputError(f"** takes floats, not {dtype}")
    if dtype.is_bool and symbol not in "&|^":
        x, y = convert(x, INT), convert(y, INT)
    divides = symbol in ("/", "//", "%")
    result = _divide(symbol, x, y) if divides else lanewise(x.dtype, template, x, y)
    if result.dtype.is_scalar:
        result.form = _linear(symbol, x, y) or result.form
    return result if result.known is None else constant(result.known, result.dtype)


def negate(x: Value) -> Value:
    if x.dtype.is_floating:
        return lanewise(x.dtype, "-{0}" if x.dtype.is_float else "{0} ^ 0x8000", x)
    return binary("-", 0, x)


def invert(x: Value) -> Value:
    if x.dtype.is_floating:
        raise InvalidInputError(f"~ takes integers and masks, not {x.dtype}")
    return lanewise(x.dtype, "{0} ^ 1" if x.dtype.is_bool else "~{0}", x)


def _method(symbol: str, reflected: bool = False) -> Callable[[Value, object], Any]:
    def method(self: Value, other: object) -> Any:
        if not isinstance(plain(other), Value | int | float):
            return NotImplemented
        return binary(symbol, other, self) if reflected else binary(symbol, self, other)

    return method


_METHODS = {
    **{name: _method(symbol) for name, symbol in (COMPARISONS | _BINARY).items()},
    **{f"r{name}": _method(symbol, reflected=True) for name, symbol in _BINARY.items()},
    "neg": negate,
    "pos": lambda x: x,
    "invert": invert,
}
for _name, _function in _METHODS.items():
    setattr(Value, f"__{_name}__", _function)
