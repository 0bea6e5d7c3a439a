"""The words of the language's equations. Each makes a call of the library's builder, at the user's line."""

from __future__ import annotations

import builtins
import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import reduce
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from ._errors import InputError
from ._handle import Handle, encode
from ._library import ffi, library, text


@dataclass(frozen=True, eq=False)
class _System:
    """Equations that are being written."""

    problem: Any
    handle: Handle


_present: ContextVar[_System | None] = ContextVar("system", default=None)


@contextmanager
def _inside(system: _System) -> Iterator[None]:
    token = _present.set(system)
    try:
        yield
    finally:
        _present.reset(token)


def _place() -> tuple[str, int]:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def _refuse(message: str) -> NoReturn:
    raise InputError("{}:{}: ".format(*_place()) + message)


def _system(user: str) -> _System:
    system = _present.get() or _refuse(f"{user} belongs inside the function that writes the equations")
    file, line = _place()
    library.wavesmith_set_place(system.problem, encode(file), line)
    return system


def _name(value: object, label: str) -> bytes:
    return encode(value) if isinstance(value, str) else _refuse(f"{label} must be text, not {value!r}")


def _put(table: Any, key: Any, value: Any) -> None:
    if isinstance(value, (bool, np.bool_)):
        library.wavesmith_put_boolean(table, key, bool(value))
    elif isinstance(value, Real):
        library.wavesmith_put_number(table, key, float(value))
    elif isinstance(value, str):
        library.wavesmith_put_text(table, key, encode(value))
    elif isinstance(value, (Sequence, np.ndarray)):
        items = library.wavesmith_put_table(table, key)
        for item in value:
            _put(items, ffi.NULL, item)
    elif value is not None:
        _refuse(f"an option must be a number, text or a list, not {value!r}")


def _options(problem: Any, options: Mapping[str, object]) -> Any:
    table = library.wavesmith_options(problem) if options else ffi.NULL
    for key, value in options.items():
        _put(table, encode(key), value)
    return table


def _operator(operation: str, reflected: bool = False) -> Callable[[Expression, Value], Expression]:
    return lambda a, b: _apply(operation, b, a) if reflected else _apply(operation, a, b)


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """What arithmetic on fields and materials gives. u(x=-1, z=2) is a neighbour."""

    _owner: _System | None = None
    _id: int = 0
    _field: str | None = None
    _pending: tuple[Any, ...] = ()  # arithmetic on dt and the spacings has no owner until equations use it

    __array_ufunc__ = None  # so that NumPy's numbers leave the operation to this
    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __pow__, __rpow__ = _operator("^"), _operator("^", True)
    __lt__, __gt__ = _operator("lt"), _operator("lt", True)
    __le__, __ge__ = _operator("le"), _operator("le", True)

    def __neg__(self) -> Expression:
        return _apply("-", self)

    def __pos__(self) -> Expression:
        return self

    def __abs__(self) -> Expression:
        return _apply("abs", self)

    def __xor__(self, _: object) -> NoReturn:
        _refuse("a power is written ** in Python")

    __rxor__ = __xor__

    def __bool__(self) -> NoReturn:
        _refuse("an expression is neither true nor false; use wavesmith's where, min or max")

    def __call__(self, *misplaced: object, **cells: int) -> Expression:
        if misplaced:
            _refuse("an expression is not a function; is a * missing? A neighbour is written u(x=-1, z=2)")
        system = _system("a shift")
        steps = _options(system.problem, cells)
        return Expression(system, library.wavesmith_shift(system.problem, _id(self, "a shift"), steps))


Value = Expression | float


def _id(value: object, user: str) -> int:
    system = _system(user)
    if isinstance(value, (bool, np.bool_)):
        _refuse(f"{user} got {value}: == and != cannot compare expressions; use eq(a, b)")
    if isinstance(value, Real):
        return int(library.wavesmith_constant(system.problem, float(value)))
    if not isinstance(value, Expression):
        _refuse(f"{user} needs an expression or a number, not {type(value).__name__}; values on the grid are materials")
    if value._pending:
        return _apply(*value._pending)._id
    if value._owner is not system:
        _refuse(f"{user} got a field or material from outside the equations being written")
    return value._id


def _apply(operation: str, *operands: object) -> Expression:
    if _present.get() is None:
        return Expression(_pending=(operation, *operands))
    ids = [_id(operand, f"'{operation}'") for operand in operands]
    system = _system(operation)
    return Expression(system, library.wavesmith_apply(system.problem, encode(operation), len(ids), ids))


def _function(operation: str, on_numbers: Callable[..., Any] | None = None) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        if on_numbers is None or any(isinstance(operand, Expression) for operand in operands):
            return _apply(operation, *operands)
        if len(operands) != getattr(on_numbers, "nin", len(operands)):  # NumPy would write into the next
            _refuse(f"there is no operation '{operation}' on {len(operands)} operands")
        result = on_numbers(*operands)
        return 1.0 * result if operation in ("lt", "le", "eq") else result

    apply.__name__ = apply.__qualname__ = operation
    return apply


dt, dx, dy, dz = (Expression(_pending=(name,)) for name in ("dt", "dx", "dy", "dz"))
Dx, Dy, Dz, Dxx, Dyy, Dzz, interpolate = map(_function, ("Dx", "Dy", "Dz", "Dxx", "Dyy", "Dzz", "interpolate"))
sqrt, exp, log, sin, cos, abs = (_function(f, getattr(np, f)) for f in ("sqrt", "exp", "log", "sin", "cos", "abs"))
lt, le, eq = _function("lt", np.less), _function("le", np.less_equal), _function("eq", np.equal)
harmonic, nearby, inside = _function("harmonic", float), _function("nearby"), _function("inside")


def min(*values: Any) -> Any:
    return reduce(_function("min", np.minimum), values)


def max(*values: Any) -> Any:
    return reduce(_function("max", np.maximum), values)


def where(condition: Any, yes: Any, no: Any) -> Any:
    """`yes` where the condition is not 0, and else `no`."""
    if _present.get() is None and not any(isinstance(value, Expression) for value in (condition, yes, no)):
        return np.where(condition, yes, no)[()]
    if isinstance(condition, Real) and not isinstance(condition, bool):
        return yes if condition else no
    return _apply("where", condition, yes, no)


def coordinate(axis: str) -> Expression:
    """The position along an axis, wherever the expression is used."""
    return _apply(axis) if axis in ("x", "y", "z") else _refuse(f'the axis must be "x", "y" or "z", not {axis!r}')


def field(name: str, axes: str = "", **options: object) -> Expression:
    """An unknown. It lies on the nodes, or half a cell further along each axis named, as in "xz"."""
    system = _system("field")
    words = _name(name, "the name of the field"), _name(axes, "the axes of a field")
    return Expression(system, library.wavesmith_field(system.problem, *words, _options(system.problem, options)), name)


def material(name: str, **options: object) -> Expression:
    """Given on the nodes, by the model."""
    system, word = _system("material"), _name(name, "the name of the material")
    return Expression(system, library.wavesmith_material(system.problem, word, _options(system.problem, options)))


def observable(name: str, value: Value, **options: object) -> Value:
    """A quantity that can be recorded like a field."""
    problem, word = _system("observable").problem, _name(name, "the name of the observable")
    library.wavesmith_observable(problem, word, _id(value, "observable"), _options(problem, options))
    return value


def traction(axis: str, fields: Sequence[Expression]) -> None:
    """The fields that vanish on a "free" side normal to that axis."""
    for each in fields:
        library.wavesmith_traction(_system("traction").problem, _name(axis, "the axis"), _id(each, "traction"))


def ensure(condition: Value, complaint: str) -> None:
    """Refuses a model in which a condition on materials fails at any node."""
    holds = _id(condition, "ensure")
    library.wavesmith_condition(_system("ensure").problem, holds, _name(complaint, "the complaint"), False)


def advise(condition: Value, complaint: str) -> None:
    """Warns of a model in which a condition on materials fails at any node."""
    holds = _id(condition, "advise")
    library.wavesmith_condition(_system("advise").problem, holds, _name(complaint, "the complaint"), True)


def source(kind: str, terms: Callable[[Any], Mapping[Expression, Value]], *, differentiate: bool = False) -> None:
    """A kind of source. `terms` turns a source's number, list or dict of numbers into {field: coefficient}."""
    system, word = _system("source"), _name(kind, "the kind of source")
    problem, place = system.problem, "{}:{}".format(*_place())

    def call(_: object, count: int, keys: Any, numbers: Any, table: Any) -> None:
        items = list(numbers[0 : builtins.max(count, 1)])
        named = dict(zip(map(text, keys[0:count]), items, strict=True)) if keys[0] else None
        with _inside(system):
            given = terms(named or (items if count else items[0]))
            if not isinstance(given, Mapping) or not all(getattr(key, "_field", None) for key in given):
                raise InputError(f"{place}: the source kind '{kind}' must return {{field: coefficient}}")
            for key, coefficient in given.items():
                library.wavesmith_put_expr(table, encode(key._field), _id(coefficient, f"the source kind '{kind}'"))

    callback = system.handle.callback("wavesmith_terms", call)
    library.wavesmith_source(problem, word, callback, ffi.NULL, differentiate)


@dataclass(frozen=True)
class _Statements:
    form: str

    def __setitem__(self, unknown: Expression, right: Value) -> None:
        user = f"{self.form}[...]"
        library.wavesmith_equation(_system(user).problem, encode(self.form), _id(unknown, user), _id(right, user))

    def __getitem__(self, unknown: Expression) -> Expression:
        if self.form != "Dt":
            _refuse(f"{self.form}[...] can be assigned to, but not read")
        return _apply("Dt", unknown)

    def __call__(self, *_: object) -> NoReturn:
        _refuse(f"{self.form} takes square brackets: {self.form}[u] = ...")


Dt, Dtt, Next = map(_Statements, ("Dt", "Dtt", "Next"))


@dataclass(frozen=True)
class Equations:
    define: Callable[..., object]

    def write(self, handle: Handle, problem: Any, dimensions: int) -> None:
        axes = (("x",), ("x", "z"), ("x", "y", "z"))[dimensions - 1]
        parameters = inspect.signature(self.define).parameters.values()
        takes_axes = any(each.default is each.empty and each.kind is not each.VAR_KEYWORD for each in parameters)
        with _inside(_System(problem, handle)):
            self.define(*[axes] * takes_axes)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle finds a function by its name, which a decorator has given to these equations."""
        name = f"{self.define.__module__}:{getattr(self.define, '__qualname__', '')}"
        with suppress(AttributeError, ImportError, ValueError):
            if pkgutil.resolve_name(name) is self:
                return pkgutil.resolve_name, (name,)
        return Equations, (self.define,)


def equations(define: Callable[..., object]) -> Equations:
    """Makes a set of equations of a function, which may take the grid's axes. It serves as a decorator."""
    if not callable(define):
        _refuse(f"equations needs a function, not {define!r}")
    return Equations(define)
