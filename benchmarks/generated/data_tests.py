"""The tests of a generated model, with the SQL that dbt compiles for them."""


def not_null(project, table, column):
    project.test("not_null", [table], f"select {column} from @0 where {column} is null", column)


def unique(project, table, column):
    sql = f"""select {column} as unique_field, count(*) as n_records
from @0 where {column} is not null group by {column} having count(*) > 1"""
    project.test("unique", [table], sql, column)


def unique_combination(project, table, columns):
    key = ", ".join(columns)
    sql = f"""with validation_errors as (select {key} from @0 group by {key} having count(*) > 1)
select * from validation_errors"""
    project.test("unique_combination_of_columns", [table], sql, combination_of_columns=columns)


def relationships(project, table, column, other):
    field = next(iter(other.columns))
    sql = f"""with child as (select {column} as from_field from @0 where {column} is not null),
parent as (select {field} as to_field from @1)
select from_field from child left join parent on child.from_field = parent.to_field
where parent.to_field is null"""
    project.test("relationships", [table, other], sql, column, to=other.jinja, field=field)


def accepted_values(project, table, column):
    sql = f"""with all_values as (
    select {column} as value_field, count(*) as n_records from @0 group by {column}
)
select * from all_values where value_field not in ('a', 'b', 'c')"""
    project.test("accepted_values", [table], sql, column, values=["a", "b", "c"])


def not_negative(project, table, column):
    sql = f"select 1 from @0 where not ({column} >= 0)"
    project.test("expression_is_true", [table], sql, expression=f"{column} >= 0")


def mostly_unique(project, table, column):
    sql = f"""with validation as (select count(distinct {column}) / count(*) as share from @0)
select share from validation where share < 0.99"""
    project.test("singular", [table], sql, column)


def has_known_rows(project, table, known):
    """Compares it, column by column, with rows that were checked by hand."""
    key, foreign, *compared = known.columns
    differences = "\n    union all\n".join(
        f"    select '{name}' as tested, {key} from matched where expected_{name} <> {name}"
        for name in compared
    )
    pairs = ", ".join(f"known.{name} as expected_{name}, model.{name}" for name in compared)
    sql = f"""with matched as (
    select known.{key}, {pairs}
    from @1 as known
    left join @0 as model on known.{key} = model.{key} and known.{foreign} = model.{foreign}
),
differences as (
{differences}
)
select * from differences"""
    project.test("singular", [table, known], sql)
