"""Projects that are extreme in one way each."""

from generated.artifacts import Project


def _tested(project, table):
    project.test("not_null", [table], "select * from @0 where amount is null", "amount")
    project.test("unique", [table], "select id from @0 group by 1 having count(*) > 1", "id")
    return project


_SMALL = {"id": "INTEGER", "amount": "INTEGER"}


def chain(depth=1000):
    project = Project()
    table = project.source("start", _SMALL)
    for level in range(depth):
        sql = "with source as (select * from @0) select id, amount from source"
        table = project.model(f"link_{level}", sql, [table], _SMALL)
    return _tested(project, table)


def diamonds(depth=30):
    """Each level splits in two, and meets again in a union or a join."""
    project = Project()
    table = project.source("start", _SMALL)
    for level in range(depth):
        sides = [
            project.model(
                f"{name}_{level}", f"select * from @0 where id {op} {level}", [table], _SMALL
            )
            for name, op in (("low", "<>"), ("high", ">"))
        ]
        union = "select * from @0 union all select * from @1"
        join = "select l.id, l.amount + r.amount as amount from @0 l join @1 r on l.id = r.id"
        table = project.model(f"diamond_{level}", join if level % 3 == 2 else union, sides, _SMALL)
    return _tested(project, table)


def wide(width=2000):
    project, columns = Project(), _SMALL | {f"c{n}": "INTEGER" for n in range(width - 2)}
    table = project.source("start", columns)
    for level, items in enumerate([", ".join(columns), "*", f"distinct {', '.join(columns)}"]):
        table = project.model(f"wide_{level}", f"select {items} from @0", [table], columns)
    for column in columns:
        project.test("not_null", [table], f"select * from @0 where {column} is null", column)
    return _tested(project, table)


def union(branches=500):
    project = Project()
    sources = [project.source("start" if n == 0 else f"shard_{n}", _SMALL) for n in range(branches)]
    sql = "\nunion all\n".join(f"select id, amount from @{n}" for n in range(branches))
    return _tested(project, project.model("everything", sql, sources, _SMALL))
