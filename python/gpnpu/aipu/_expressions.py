"""Python evaluates an expression itself, but for the forms that it would not let a value decide."""

import ast
import copy
from collections.abc import Callable
from typing import Any

from ..errors import InvalidInputError
from ._code import block, emit, fresh, unit
from ._operators import promoted
from ._pointers import Buffer, Origin, Pointer, as_pointer
from ._values import Value, common_lanes, convert, lanewise
from ._variables import Names, Type, made_of, passed_as, slots_of
from .dtypes import BOOL

Later = Callable[[], Any]


def condition(thing: Any) -> Value | bool:
    if not isinstance(thing, Value):
        return bool(thing)
    if thing.dtype.is_vector:
        raise InvalidInputError(
            f"a condition is {thing!r}; use S.vall or S.vany, or S.vsel, & and | for each lane"
        )
    return convert(thing, BOOL)


def _common_type(first: object, second: object) -> Type:
    for thing in first, second:
        if isinstance(thing, Pointer | Buffer):
            return as_pointer(thing).type
    mark = len(unit().body.statements)
    values = promoted(first, second)
    del unit().body.statements[mark:]
    return values[0].dtype.with_lanes(common_lanes(values))


def _choose(test: Any, if_true: Later, if_false: Later) -> Any:
    """Only the chosen side is executed. The type is known once both are written."""
    test = condition(test)
    if not isinstance(test, Value):
        return if_true() if test else if_false()
    body, sides = unit().body, []
    before = body.statements
    for side in if_true, if_false:
        body.statements = []
        sides.append((side(), body.statements))
    body.statements = before
    kind, origin = _common_type(sides[0][0], sides[1][0]), Origin()
    parts = [fresh() for _ in range(slots_of(kind))]
    emit(" ".join(f"{kind.c_name} {part};" for part in parts))
    for header, (result, statements) in zip((f"if ({test.code})", "else"), sides, strict=True):
        with block(header):
            before.extend(statements)
            for part, value in zip(parts, passed_as(result, kind, origin, "a side"), strict=True):
                emit(f"{part} = {value};")
    return made_of(kind, parts, origin)


def _and(first: Any, second: Later) -> Any:
    if not isinstance(first, Value):
        return first and second()
    return _choose(first, lambda: condition(second()), lambda: False)


def _or(first: Any, second: Later) -> Any:
    if not isinstance(first, Value):
        return first or second()
    return _choose(first, lambda: True, lambda: condition(second()))


def _not(operand: Any) -> Any:
    test = condition(operand)
    return lanewise(BOOL, "!{0}", test) if isinstance(test, Value) else not test


def _chain(left: Any, *links: tuple[Callable[[Any, Any], Any], Later]) -> Any:
    (compare, later), *rest = links
    right = later()
    return (
        _and(compare(left, right), lambda: _chain(right, *rest)) if rest else compare(left, right)
    )


_HELPERS = {f"<{helper.__name__}>": helper for helper in (_choose, _and, _or, _not, _chain)}


def _call(helper: Callable[..., Any], *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(f"<{helper.__name__}>", ast.Load()), list(arguments), [])


def _lambda(body: ast.expr, *names: str) -> ast.expr:
    return ast.Lambda(ast.arguments([], [ast.arg(n) for n in names], None, [], [], None, []), body)


class _Rewriter(ast.NodeTransformer):
    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        return _call(_choose, node.test, _lambda(node.body), _lambda(node.orelse))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        *earlier, result = node.values
        for value in reversed(earlier):
            result = _call(_and if isinstance(node.op, ast.And) else _or, value, _lambda(result))
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return _call(_not, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if len(node.ops) == 1:
            return node
        x, y = ast.Name("x", ast.Load()), ast.Name("y", ast.Load())
        links = (
            ast.Tuple([_lambda(ast.Compare(x, [op], [y]), "x", "y"), _lambda(right)], ast.Load())
            for op, right in zip(node.ops, node.comparators, strict=True)
        )
        return _call(_chain, node.left, *links)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        raise InvalidInputError("the language has no := operator; assign in a statement")


def evaluate(node: ast.expr, names: Names, file: str) -> Any:
    tree = ast.fix_missing_locations(ast.Expression(_Rewriter().visit(copy.deepcopy(node))))
    names.update(_HELPERS)
    return eval(compile(tree, file, "eval"), names)
