"""Short SQL that stands for very much. Each query reads `@t`, and gives a column `v`."""

from functools import reduce

DEPTH = 30


def _ctes(body, depth=DEPTH):
    links = (f", c{n + 1} as ({body.format(n=n, c=f'c{n}')})" for n in range(depth))
    return f"with c0 as (select k, v from @t){''.join(links)} select * from c{depth}"


def _nested(form, depth=DEPTH):
    nest = reduce(lambda inner, n: form.format(x=inner, n=n), range(depth), "v")
    return f"select k, {nest} as v from @t"


def _aliases(form):
    items = (f"{form.format(x=f'v{n}')} as v{n + 1}" for n in range(DEPTH))
    return f"select k, v as v0, {', '.join(items)} from @t"


def _choices():
    options = (" or ".join(f"v + {n} * k = {m}" for m in range(9)) for n in range(12))
    return f"select k, case when ({') and ('.join(options)}) then 0 else 10 end as v from @t"


QUERIES = {
    "CASEs in CTEs": _ctes("select k, case when v > {n} then v else v + 1 end as v from {c}"),
    "sums in CTEs": _ctes("select k, v + v as v from {c}"),
    "filtered sums": _ctes("select k, v + v as v from {c} where v <> {n}"),
    "coalesce in CTEs": _ctes("select k, coalesce(nullif(v, {n}), v * k, 0) as v from {c}"),
    "windows": _ctes("select k, max(v) over (partition by v) + v as v from {c}"),
    "aggregates": _ctes("select k, min(v) + max(v) as v from {c} group by k"),
    "unions": _ctes("select k, v + 1 as v from {c} union all select k, v * 2 from {c}"),
    "self-joins": _ctes("select a.k, a.v + b.v as v from {c} a left join {c} b on a.k = b.v"),
    "subqueries": _ctes("select k, v from {c} where v in (select k from {c})"),
    "doubled stars": _ctes("select a.*, b.* from {c} a, {c} b"),
    "lateral aliases": f"select k, v{DEPTH} as v from ({_aliases('{x} + {x}')})",
    "CASEs in conditions": _nested("case when {x} > {n} then 1 when k > 0 then k end"),
    "simple CASEs": _nested("case {x} when 1 then k when 2 then {n} else 0 end"),
    "BETWEENs": _nested("cast({x} between k and {n} as int)"),
    "NULLIFs": _nested("nullif(k, coalesce({x}, {n}))"),
    "choices": _choices(),
}
