# Tests of the schema on the model `m`, over the sources `t` and `u`. `test_schema_tests.py` has the
# short names of the tests. `rules` are the generated ones, and `code` is why a test is kept.

- title: an item of the select list exists, whatever its case
  m: select a as "Total" from @t
  test: {exists: TOTAL}
  status: proven
- title: a column that was renamed does not
  m: select a as total from @t
  test: {exists: a}
  status: contradiction
- title: a star leaves it to the source
  m: with rows as (select * from @stg where a > 0) select *, 1 as one from rows
  stg: select * from @t
  test: {contains: [one, b, a]}
  rules: ["t: has the columns a, b"]
- title: an excluded column does not exist
  m: select * exclude (b) from @t
  test: {exists: b}
  status: contradiction
- title: an excluded column cannot come back
  m: select * exclude (b) from @t
  test: {lacks: [b]}
  status: proven
- title: either of two stars may have a column
  m: select t.*, u.* from @t t cross join @u u
  test: {exists: b}
  code: unresolved_column
- title: neither of two stars may have a forbidden one
  m: select t.*, u.* from @t t cross join @u u
  test: {lacks: [c]}
  rules: ["t: has no column c", "u: has no column c"]
- title: a second column of one name gets a number
  m: select t.*, u.* from @t t cross join @u u
  test: {lacks: [a_1]}
  code: unresolved_column
- title: a set, less the model's own columns
  m: select 1 as one, * exclude (b) from @t
  test: {set: [a, one]}
  rules: ["t: has just the column a, apart from b"]
- title: a set that lacks one of the model's own columns
  m: select 1 as one, * from @t
  test: {set: [a, b]}
  status: contradiction
- title: an order, between the model's own columns
  m: select 1 as one, *, 2 as two from @t
  test: {list: [one, a, b, two]}
  rules: ["t: has just the columns a, b, in that order"]
- title: another order
  m: select b, a from @t
  test: {list: [a, b]}
  status: contradiction
- title: a replaced column stands wherever the source has it
  m: select * replace (a + 1 as a) from @t
  test: {list: [a, b]}
  code: unresolved_column
- title: a replaced column counts once
  m: select * replace (a + 1 as a) from @t
  test: {count: 2}
  rules: ["t: has 1 column, apart from a"]
- title: a position after the model's own columns
  m: select 1 as one, * from @t
  test: {exists: b, column_index: 3}
  rules: ["t: has b as column 2"]
- title: a position before a star
  m: select 1 as one, * from @t
  test: {exists: one, column_index: 1}
  status: proven
- title: a position after a star
  m: select *, 1 as one from @t
  test: {exists: one, column_index: 3}
  code: unresolved_column
- title: a bound of 0 is none
  m: select a, b from @t
  test: {between: 1, max_value: 0}
  status: proven
- title: as many columns as another model
  m: select a, b from @t
  stg: select 1 as one, 2 as two
  test: {as_many_as: "@stg"}
  status: proven
- title: as many columns as a source
  m: select a, b from @t
  test: {as_many_as: "@u"}
  code: unresolved_column
- title: a union is named by its first branch
  m: select a as one from @t union all select a as two from @u
  test: {set: [one]}
  status: proven
- title: a union by name has the columns of both
  m: select a as one from @t union all by name select * from @u
  test: {set: [one]}
  code: unresolved_column
- title: a cast without an alias is not named after its operand
  m: select cast(a as bigint) from @t
  test: {exists: a}
  code: unresolved_column
- title: an unnested struct is several columns
  m: "select unnest({'x': a, 'y': b}) as s from @t"
  test: {exists: s}
  code: unresolved_column
- title: a list of aliases hides a star's first column
  m: select * from @t as renamed(one)
  test: {exists: a}
  code: unresolved_column
- title: a natural join merges columns
  m: select * from @t natural join (select 1 as a) k
  test: {count: 2}
  code: unresolved_column
- title: the key of USING counts once
  m: select * from @t join (select 1 as a, 2 as two) k using (a)
  test: {set: [a, b, two]}
  rules: ["t: has just the column b, apart from a"]
- title: a transform that keeps the case
  m: select a from @t
  test: {exists: A, transform: string}
  code: not_about_rows

- title: a cast gives the type, by the adapter's name
  m: select * from @stg
  stg: select cast(a as int) as n from @t
  test: {type: n, column_type: integer}
  status: proven
- title: another name for that type fails
  m: select cast(a as int) as n from @t
  test: {type: n, column_type: int}
  status: contradiction
- title: a decimal has its size in its name
  m: select cast(a as numeric(9, 2)) as n from @t
  test: {types: n, column_type_list: [bigint, "decimal(9,2)"]}
  status: proven
- title: a copy has the source's type
  m: select a as n, count(*) as total from @t group by a
  test: {type: n, column_type: integer}
  rules: ["t: a is of type INTEGER"]
- title: a count is a bigint
  m: select a as n, count(*) as total from @t group by a
  test: {type: total, column_type: bigint}
  status: proven
- title: a sum has no stated type
  m: select a + 1 as n from @t
  test: {type: n, column_type: integer}
  code: unknown_type
- title: a union widens a cast
  m: select cast(a as int) as n from @t union all select a from @u
  test: {type: n, column_type: integer}
  code: set_operation
- title: a missing column has no wrong type
  m: select a from @t
  test: {type: n, column_type: integer}
  status: proven
- title: an ephemeral model passes its columns on
  m: select * from @stg
  stg: select cast(a as bigint) as n, b from @t
  materialized: {stg: ephemeral}
  test: {type: n, column_type: bigint}
  status: proven
- title: a pivot passes on columns that only the catalog lists
  m: pivot @t on a in (1) using count(*)
  test: {exists: b}
  code: unresolved_column
