"""sqlglot trees as terms, and terms as sqlglot trees."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from dbt_bcp.graph import lambdas
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import (
    FALSE,
    NULL,
    TRUE,
    Bound,
    Call,
    Column,
    Exists,
    IfIncremental,
    Literal,
    Term,
    Unknown,
    Variable,
    Watermark,
    all_of,
    any_of,
    call,
    is_null,
    unknowns,
)
from dbt_bcp.graph.types import SqlType, sql_type

Reader = Callable[[exp.Expr], Term | None]
Writer = Callable[[Term], exp.Expr | None]

TEXTS = (exp.Literal, exp.RawString, exp.National, exp.ByteString, exp.UnicodeString)
_BINARY = ("EQ", "NEQ", "LT", "LTE", "GT", "GTE", "NullSafeEQ", "Add", "Sub", "Mul", "Nullif")
# Children that are part of an operator's spelling, not values.
_CONSTANTS = (exp.DataType, exp.Var, exp.Identifier, exp.JSONPath, exp.Star, exp.WindowSpec)
_MAY_HOLD_COLUMNS = (exp.JSONPath, exp.WindowSpec)
# Oracle's NVL converts between text and numbers, where its COALESCE is an error.
_NVL = (("is_nvl", "constant", True),)


def to_term(node: exp.Expr, special: Reader = lambda _: None) -> Term:
    """Convert a tree. `special` is asked first about each node, to resolve names for example.

    >>> import sqlglot
    >>> to_term(sqlglot.parse_one("a between 1 and 2")).op
    'And'
    """
    found = special(node)
    return found if found is not None else to_term_below(node, special)


def to_term_below(node: exp.Expr, special: Reader) -> Term:
    """As `to_term`, without asking `special` about the node itself."""

    def term(child: exp.Expr) -> Term:
        return to_term(child, special)

    op, args = type(node).__name__, node.args
    match node:
        case exp.Paren():
            return term(node.this)
        case exp.Literal():
            return Literal("string" if node.is_string else "number", str(node.this))
        case exp.Null():
            return NULL
        case exp.Boolean():
            return TRUE if node.this else FALSE
        case exp.Neg():
            return _negative(term(node.this))
        case exp.Not():
            return call("Not", term(node.this))
        case exp.And() | exp.Or():
            return _connected(op, [term(operand) for operand in node.flatten(unnest=False)])
        case exp.Is() if isinstance(node.expression, (exp.Null, exp.Boolean)):
            subject, value = term(node.this), term(node.expression)
            test = is_null(subject) if value == NULL else call("NullSafeEQ", subject, value)
            return call("Not", test) if args.get("negate") else test
        case exp.NullSafeNEQ():
            return call("Not", call("NullSafeEQ", term(node.this), term(node.expression)))
        case exp.Between() if not args.get("symmetric"):
            subject = term(node.this)
            low, high = term(args["low"]), term(args["high"])
            return all_of([call("GTE", subject, low), call("LTE", subject, high)])
        case exp.In() if node.expressions and not isinstance(node.this, exp.Tuple):
            return call("In", term(node.this), *map(term, node.expressions))
        case exp.Coalesce():
            spelling = _NVL if args.get("is_nvl") else ()
            return Call("Coalesce", (term(node.this), *map(term, node.expressions)), spelling)
        case exp.If():
            otherwise = term(args["false"]) if args.get("false") else NULL
            return call("Case", term(node.this), term(args["true"]), otherwise)
        case exp.Case():
            return _case(node, term)
    if op in _BINARY:
        return call(op, term(node.this), term(node.expression))
    return _any_call(node, term)


def cast(term: Term, target: SqlType) -> Term:
    sizes = [exp.DataTypeParam(this=exp.Literal.number(size)) for size in target.parameters]
    to = exp.DataType(this=exp.DType[target.name], expressions=sizes or None)
    return Call("Cast", (term,), (("this", "one", 1), ("to", "constant", _frozen(to))), target)


def field_of(whole: Term, name: exp.Expr) -> Term:
    """`whole.name`."""
    read = to_term(exp.Dot(this=exp.Null(), expression=name.copy()))
    return read.with_parts((whole, *read.parts[1:]))


def _connected(op: str, operands: list[Term]) -> Term:
    """`false and max(x) > 0` is FALSE, but its aggregate still decides how many rows there are."""
    folded = all_of(operands) if op == "And" else any_of(operands)
    is_lost = isinstance(folded, Literal) and any(
        unknowns(operand, "aggregate", "expansion") for operand in operands
    )
    return call(op, *operands) if is_lost else folded


def _negative(operand: Term) -> Term:
    if isinstance(operand, Literal) and operand.kind == "number":
        text = operand.text
        return Literal("number", text[1:] if text.startswith("-") else f"-{text}")
    return call("Neg", operand)


def _case(node: exp.Case, term: Callable[[exp.Expr], Term]) -> Term:
    subject = term(node.this) if node.this else None
    parts: list[Term] = []
    for branch in node.args["ifs"]:
        when = term(branch.this)
        parts += [when if subject is None else call("EQ", subject, when), term(branch.args["true"])]
    default = node.args.get("default")
    return call("Case", *parts, term(default) if default else NULL)


def _any_call(node: exp.Expr, term: Callable[[exp.Expr], Term]) -> Call:
    args: list[Term] = []
    form: list[tuple[str, str, Any]] = []
    for key, value in node.args.items():
        if value is None or (isinstance(value, list) and not value):
            continue
        if isinstance(value, exp.Expr) and not _is_constant(value):
            args.append(term(value))
            form.append((key, "one", 1))
        elif isinstance(value, list) and all(isinstance(item, exp.Expr) for item in value):
            args += map(term, value)
            form.append((key, "many", len(value)))
        else:
            form.append((key, "constant", _frozen(value)))
    target = node.args.get("to") if isinstance(node, exp.Cast) else None
    is_plain = isinstance(target, exp.DataType) and isinstance(target.this, exp.DType)
    kind = sql_type(target) if target is not None and is_plain else None
    return Call(type(node).__name__, tuple(args), tuple(form), kind)


def _is_constant(node: exp.Expr) -> bool:
    if isinstance(node, exp.Star):
        return counts_rows(node)
    if isinstance(node, _MAY_HOLD_COLUMNS):
        return node.find(exp.Column, exp.Query) is None
    return isinstance(node, _CONSTANTS)


def counts_rows(star: exp.Star) -> bool:
    """Whether it is the star of `count(*)`, the only one that reads no column."""
    return isinstance(star.parent, exp.Count) and not any(star.args.values())


def _frozen(value: Any) -> Any:
    if isinstance(value, exp.Expr):
        form = tuple((k, "constant", _frozen(v)) for k, v in value.args.items() if v is not None)
        return Call(type(value).__name__, (), form)
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _class_of(term: Call) -> type[exp.Expr]:
    found = getattr(exp, term.op)
    if not (isinstance(found, type) and issubclass(found, exp.Expr)):
        raise TypeError(f"{term.op} is not an expression")
    return found


def _thawed(value: Any) -> Any:
    if isinstance(value, Call):
        return _class_of(value)(**{key: _thawed(item) for key, _, item in value.form})
    return [_thawed(item) for item in value] if isinstance(value, tuple) else value


def to_tree(term: Term, dialect: Dialect, special: Writer = lambda _: None) -> exp.Expr:
    """Convert back. `special` is asked first, to qualify columns and spell out EXISTS."""
    found = special(term)
    if found is not None:
        return found
    match term:
        case Column() | Bound():
            return exp.Column(this=dialect.identifier(term.name))
        case Literal():
            return _literal(term)
        case Variable():
            return _literal(term.value)
        case Call():
            args = [to_tree(arg, dialect, special) for arg in term.args]
            if dialect.selects_from_brackets and _selects_a_part(term):
                args[0] = exp.Paren(this=args[0].unnest())
            return _call(term, args)
        case Exists():
            rows = exp.select("1").from_(exp.table_(term.node.rpartition(".")[2], quoted=False))
            return exp.Exists(this=rows.where(to_tree(term.predicate, dialect, special)))
        case Unknown():
            return exp.Var(this=term.text)
        case Watermark():
            return exp.Var(this="".join(term.least))
        case IfIncremental():
            then, otherwise = (to_tree(part, dialect, special) for part in term.parts)
            return exp.If(this=exp.Var(this="is_incremental()"), true=then, false=otherwise)
    return exp.Var(this="(subquery)")


def _selects_a_part(term: Call) -> bool:
    """Whether it is `(x).field`, or `(f(x))[1]`. A column and an element take a subscript as is."""
    if term.op != "Bracket":
        return term.op == "Dot" and len(term.args) == 1
    whole = term.args[0]
    return isinstance(whole, Call) and (whole.op != "Bracket" or _is_slice(whole))


def _is_slice(bracket: Call) -> bool:
    return any(isinstance(arg, Call) and arg.op == "Slice" for arg in bracket.args)


def to_sql(term: Term, dialect: Dialect) -> str:
    """A term for people to read. It is not meant to run: columns are bare, for one."""
    return to_tree(term, dialect).sql(dialect.sqlglot, copy=False)


def _literal(term: Literal) -> exp.Expr:
    if term.kind == "null":
        return exp.Null()
    if term.kind == "boolean":
        return exp.Boolean(this=term == TRUE)
    if term.kind == "number" and term.text.startswith("-"):
        return exp.Neg(this=exp.Literal(this=term.text[1:], is_string=False))
    return exp.Literal(this=term.text, is_string=term.kind == "string")


def _call(term: Call, args: list[exp.Expr]) -> exp.Expr:
    match term.op:
        case "And":
            return exp.and_(*args, copy=False)
        case "Or":
            return exp.or_(*args, copy=False)
        case "Not":
            return exp.Not(this=args[0] if isinstance(args[0], _NEGATED_BARE) else _tight(args[0]))
        case "Neg":
            return exp.Neg(this=_tight(args[0]))
        case "IsNull":
            return exp.Is(this=_tight(args[0]), expression=exp.Null())
        case "In" if not term.form:
            return exp.In(this=_tight(args[0]), expressions=args[1:])
        case "Coalesce":
            is_nvl = term.form == _NVL or None
            return exp.Coalesce(this=args[0], expressions=args[1:], is_nvl=is_nvl)
        case "Case":
            ifs = [exp.If(this=w, true=t) for w, t in zip(args[:-1:2], args[1::2], strict=True)]
            return exp.Case(ifs=ifs, default=None if term.args[-1] == NULL else args[-1])
    cls = _class_of(term)
    if issubclass(cls, _INFIX):
        args = [_operand(cls, arg) for arg in args]
    if term.op in _BINARY:
        return cls(this=args[0], expression=args[1])
    remaining = iter(args)
    slots: dict[str, Callable[[Any], object]] = {
        "one": lambda _: next(remaining),
        "many": lambda count: [next(remaining) for _ in range(count)],
        "constant": _thawed,
    }
    tree = cls(**{key: slots[slot](value) for key, slot, value in term.form})
    return lambdas.without_capture(tree) if isinstance(tree, lambdas.BINDERS) else tree


_INFIX = (exp.Binary, exp.Unary, exp.Between, exp.In, exp.AtTimeZone, exp.Bracket, exp.Interval)
_LOOSE = (exp.Binary, exp.Unary, exp.Between, exp.In, exp.AtTimeZone)
_NEGATED_BARE = (exp.Is, exp.In)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)


def _operand(parent: type[exp.Expr], child: exp.Expr) -> exp.Expr:
    if parent in _COMPARISONS and isinstance(child, _ARITHMETIC):
        return child
    # `x like y escape z` is one construct, not an operator on another's result.
    return child if parent in (exp.Escape, exp.Kwarg, exp.PropertyEQ) else _tight(child)


def _tight(node: exp.Expr) -> exp.Expr:
    """sqlglot prints a tree without regard to precedence, so operators need their brackets."""
    is_loose = isinstance(node, _LOOSE) and not isinstance(node, (exp.Paren, exp.Dot))
    return exp.Paren(this=node) if is_loose else node
