"""Functions of floats. Each takes a scalar or a vector, and computes in float32."""

from collections.abc import Callable

from .._code import require_tecs
from .._operators import library_function, promoted
from .._values import Value, through_float
from .operands import floats, masked, vectors
from .table import family, named

intrinsic = family("Math")

# The C of one that a PE has instructions for, or else None.
_FUNCTIONS = {
    "exp": ("e to the x", "tec_exp({0})"),
    "exp2": ("2 to the x", None),
    "log": ("The natural logarithm", "tec_log({0})"),
    "sqrt": ("The square root", "__builtin_sqrtf({0})"),
    "rsqrt": ("1 over the square root", "1 / __builtin_sqrtf({0})"),
    "sin": ("The sine", None),
    "cos": ("The cosine", None),
    "tanh": ("The hyperbolic tangent", None),
    "erf": ("The error function", None),
    "floor": ("Rounds down", "tec_floor({0})"),
    "ceil": ("Rounds up", "tec_ceil({0})"),
}


def _function(name: str, template: str | None) -> Callable[..., Value]:
    def function(x: object) -> Value:
        require_tecs(name)
        return through_float(template, floats(x)) if template else library_function(name, floats(x))

    return function


for _name, (_doc, _template) in _FUNCTIONS.items():
    intrinsic(named(_name, _doc, _function(_name, _template)))


@intrinsic
def rint(x: object, mask: object = None) -> Value:
    """Rounds to the nearest even"""
    return masked(_function("rint", "tec_rint({0})")(x), mask)


@intrinsic
def pow_(x: object, exponent: object) -> Value:
    """x to that power"""
    has_lanes = any(isinstance(v, Value) and v.dtype.is_vector for v in (x, exponent))
    base, power = vectors(x, exponent) if has_lanes else promoted(x, exponent)
    return library_function("pow", floats(base), power)
