"""Translates statements. What depends only on Python's own values is decided here and now."""

import ast
import contextlib
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ..errors import InvalidInputError, UnsupportedError
from ._code import block, emit, fresh, unit
from ._expressions import condition, evaluate
from ._pointers import Buffer, Pointer
from ._source import Source
from ._values import Value, as_index, as_value, convert_to, describe, plain
from ._variables import Names, Scope, Variable, is_run_time
from .dtypes import INT, DataType

_AUGMENTED = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.MatMult: operator.matmul,
}


class Counter(NamedTuple):
    start: Value
    stop: Value
    step: Value


class Loops(NamedTuple):
    """What `range` and its kin give: nested loops, the outermost first."""

    counters: Sequence[Counter]


class MetaVar(NamedTuple):
    """An assignment gives the name this object itself, and makes no variable."""

    value: Any


def counter(*bounds: object) -> Counter:
    if not 1 <= len(bounds) <= 3:
        raise InvalidInputError(f"a range takes 1 to 3 arguments, not {len(bounds)}")
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    result = Counter(*(as_index(x, "a range's bound") for x in (start, stop, step)))
    if result.step.known == 0:
        raise InvalidInputError("a range's step is 0")
    return result


def _loop_header(name: str, loop: Counter) -> str:
    start, stop, step = (value.code for value in loop)
    rising, falling = f"{name} < {stop}", f"{name} > {stop}"
    if loop.step.known is None:
        test = f"{step} > 0 ? {rising} : {step} < 0 && {falling}"
    else:
        test = rising if loop.step.known > 0 else falling
    return f"for (int {name} = {start}; {test}; {name} += {step})"


def _is_for_debugger(node: ast.stmt) -> bool:
    """Scripts that were stepped through in Python keep these."""
    calls = "breakpoint()", "pdb.set_trace()", "set_trace()"
    return ast.unparse(node) in (*calls, "import pdb", "from pdb import set_trace")


class Translator:
    """Of one function's or macro's body. A statement's method says whether control ends there."""

    def __init__(self, source: Source, scope: Scope, on_return: Callable[[Any], None]) -> None:
        self.source, self.scope, self.on_return = source, scope, on_return
        self.captured = source.captured()
        self.can_break = False
        self.depth = 0  # of blocks that run or not by run-time values

    def value(self, node: ast.expr) -> Any:
        return evaluate(
            node, Names(self.scope, self.captured, self.source.own_names), self.source.file
        )

    def run(self, statements: Sequence[ast.stmt]) -> bool:
        for node in statements:
            with self.source.blaming(node):
                unit().body.place = self.source.place(node)
                unit().translator = self
                if isinstance(node, ast.Expr | ast.Import | ast.ImportFrom) and _is_for_debugger(
                    node
                ):
                    continue
                method = getattr(self, f"_{type(node).__name__.lower()}", None)
                if not method:
                    keyword = ast.unparse(node).split()[0].rstrip(":")
                    raise UnsupportedError(f"the language has no '{keyword}' statement")
                if method(node):
                    return True
        return False

    @contextlib.contextmanager
    def _inner(self, header: str, can_break: bool | None = None) -> Iterator[None]:
        saved = self.scope, self.can_break, self.depth
        self.scope, self.depth = Scope(outer=self.scope), self.depth + 1
        self.can_break = self.can_break if can_break is None else can_break
        with block(header):
            yield
        self.scope, self.can_break, self.depth = saved

    def define(self, name: str, first: Value | Pointer) -> None:
        in_memory = name in self.source.addressed
        self.scope.names[name] = Variable(name, first, in_memory, self.source.changing)

    def _bind_name(self, name: str, thing: Any) -> None:
        home = self.scope.find(name)
        if home and isinstance(home.names[name], Variable):
            home.names[name].assign(thing.value if isinstance(thing, MetaVar) else thing)
        elif home and home is not self.scope:
            raise InvalidInputError(
                f"{name} is {describe(home.names[name])}, which is fixed while the kernel is "
                "built, so a loop or a branch cannot change it"
            )
        elif isinstance(thing, Pointer):
            self.define(name, thing)
        elif isinstance(thing := plain(thing), Value | int | float):
            self.define(name, as_value(thing))
        else:
            self.scope.names[name] = thing.value if isinstance(thing, MetaVar) else thing

    def _bind(self, target: ast.expr, thing: Any) -> None:
        if isinstance(target, ast.Name):
            self._bind_name(target.id, thing)
        elif isinstance(target, ast.Subscript):
            self._indexed(target)[self.value(target.slice)] = thing
        elif isinstance(target, ast.Tuple | ast.List):
            if isinstance(thing, MetaVar):
                thing = [MetaVar(item) for item in thing.value]
            if is_run_time(thing) or len(thing) != len(target.elts):
                raise InvalidInputError(
                    f"found {describe(thing)}; expected {len(target.elts)} values"
                )
            for each, item in zip(target.elts, thing, strict=True):
                self._bind(each, item)
        else:
            raise UnsupportedError(f"the language cannot assign to {ast.unparse(target)}")

    def _indexed(self, target: ast.Subscript) -> Any:
        container = self.value(target.value)
        if not isinstance(container, Value | Pointer | Buffer):
            raise InvalidInputError(
                f"{describe(container)} is Python's, so the device cannot change it; use S.alloc"
            )
        return container

    def _assign(self, node: ast.Assign) -> None:
        thing = self.value(node.value)
        for target in node.targets:
            self._bind(target, thing)

    def _annassign(self, node: ast.AnnAssign) -> None:
        kind = self.value(node.annotation)
        if not node.value:
            raise InvalidInputError("a variable needs a first value")
        thing = self.value(node.value)
        self._bind(node.target, convert_to(thing, kind) if isinstance(kind, DataType) else thing)

    def _augassign(self, node: ast.AugAssign) -> None:
        combine = _AUGMENTED[type(node.op)]
        if isinstance(node.target, ast.Subscript):
            container, index = self._indexed(node.target), self.value(node.target.slice)
            container[index] = combine(container[index], self.value(node.value))
            return
        old = self.value(ast.parse(ast.unparse(node.target), mode="eval").body)
        new = combine(old, self.value(node.value))
        # A float literal does not widen the variable that it updates.
        is_real = isinstance(old, Value) and old.dtype.is_floating
        self._bind(node.target, convert_to(new, old.dtype) if is_real else new)

    def _expr(self, node: ast.Expr) -> None:
        self.value(node.value)

    def _pass(self, _: ast.Pass) -> None:
        pass

    def _assert(self, node: ast.Assert) -> None:
        test = condition(self.value(node.test))
        if isinstance(test, Value):
            emit(f'if (!{test.code}) __asm__ volatile("ebreak");')
        elif not test:
            raise InvalidInputError(self.value(node.msg) if node.msg else "the assertion fails")

    def _return(self, node: ast.Return) -> bool:
        self.on_return(self.value(node.value) if node.value else None)
        return True

    def _break(self, node: ast.Break | ast.Continue) -> bool:
        if not self.can_break:
            raise UnsupportedError("break and continue need a while loop or a loop over one range")
        emit(f"{ast.unparse(node)};")
        return True

    _continue = _break

    def _if(self, node: ast.If) -> bool:
        test = condition(self.value(node.test))
        if not isinstance(test, Value):
            return self.run(node.body if test else node.orelse)
        with self._inner(f"if ({test.code})"):
            ends = self.run(node.body)
        if not node.orelse:
            return False
        with self._inner("else"):
            return self.run(node.orelse) and ends

    def _while(self, node: ast.While) -> bool:
        if node.orelse:
            raise UnsupportedError("the language has no 'else' after a loop")
        with self._inner("for (;;)", can_break=True):
            test = condition(self.value(node.test))
            emit(f"if (!{as_value(test).code}) break;")
            self.run(node.body)
        return test is True and not any(isinstance(n, ast.Break) for n in ast.walk(node))

    def _iterated(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Call) and not node.keywords and self.value(node.func) is range:
            return Loops([counter(*self.value(ast.Tuple(node.args, ast.Load())))])
        return self.value(node)

    def _for(self, node: ast.For) -> bool:
        if node.orelse:
            raise UnsupportedError("the language has no 'else' after a loop")
        loops = self._iterated(node.iter)
        if not isinstance(loops, Loops):
            return self._unroll(node, loops)
        targets = node.target.elts if isinstance(node.target, ast.Tuple) else [node.target]
        names = [target.id for target in targets if isinstance(target, ast.Name)]
        if len(names) != len(loops.counters):
            raise InvalidInputError(f"expected {len(loops.counters)} names before 'in'")
        with contextlib.ExitStack() as nest:
            for name, loop in zip(names, loops.counters, strict=True):
                if name != "_" and self.scope.find(name):
                    raise InvalidInputError(
                        f"{name} is defined already; give the loop another name"
                    )
                index = fresh(name)
                nest.enter_context(self._inner(_loop_header(index, loop), len(names) == 1))
                self.define(name, Value(INT, [index]))
            self.run(node.body)
        return False

    def _unroll(self, node: ast.For, items: Any) -> bool:
        if is_run_time(items):
            raise InvalidInputError(f"a loop cannot go over {items!r}; use range and an index")
        could_break, self.can_break = self.can_break, False
        ends, before = False, set(self.scope.names)
        for item in items:
            self._bind(node.target, MetaVar(item))
            if ends := self.run(node.body):
                break
            self.scope.names = {n: v for n, v in self.scope.names.items() if n in before}
        self.can_break = could_break
        return ends

    def _with(self, node: ast.With) -> bool:
        for item in node.items:
            if not isinstance(self.value(item.context_expr), contextlib.nullcontext):
                raise UnsupportedError("'with' takes only S.block")
        return self.run(node.body)
