# Each case is a pipeline over t1 and t2, which have an integer `id` and then the `columns`.
# `test` stands on `mart`, and `given` on sources. `open` is its status without a catalog, and
# `catalog` with one. It runs on its rows in DuckDB and in PostgreSQL, or in `only` one of them.
# `contract` is the type that an enforced contract gives the column of `mart`.

# A branch has the type of the whole.
a quoted default is a boolean:
  columns: {x: boolean}
  t1: [[1, null]]
  mart: select coalesce(x, 'no') as v from @t1
  test: {holds: "v in ('True', 'False')"}
  open: moved
  catalog: moved
a whole default is a decimal:
  columns: {x: "numeric(6,2)"}
  t1: [[1, null]]
  mart: select coalesce(x, 3) as v from @t1
  test: {holds: "v in ('2.5', '7.25')"}
  open: moved
  catalog: moved
whole results beside a fraction are decimals:
  columns: {x: integer}
  t1: [[1, 9], [2, 5]]
  mart: select case when x > 8 then 1 when x > 4 then 0.5 else 0 end as v from @t1
  test: {holds: "v in ('0.5', '1')"}
  open: moved
  catalog: moved
an integer column beside a fraction is a decimal:
  columns: {x: integer}
  t1: [[1, 2]]
  mart: select coalesce(x, 1.5) as v from @t1
  test: {holds: "v in ('1.5', '7')"}
  open: moved
  catalog: moved
quoted JSON is compared as JSON:
  only: postgres
  columns: {x: jsonb}
  t1: [[1, null]]
  mart: select coalesce(x, '{"a":1}') as v from @t1
  test: {holds: "v = '{\"a\": 1}'"}
  open: moved
  catalog: moved
a default of a char(n) is padded:
  only: postgres
  columns: {x: char(4)}
  t1: [[1, null]]
  mart: select coalesce(x, 'ab') as v from @t1
  test: {holds: "v <> 'ab '"}
  open: moved
  catalog: moved
a word is text whatever it stands beside:
  columns: {x: varchar}
  t1: [[1, null]]
  mart: select coalesce(x, 'unknown') as v from @t1 where x is null
  test: {holds: "v in ('paid', 'unknown')"}
  open: proven
  catalog: proven

# An outer join pads with a NULL of the column's type.
a padded default is a date:
  columns: {x: date}
  t1: [[1, null]]
  mart: >
    select extract(year from coalesce(r.x, '2999-1-1')) as v
    from @t1 l left join @t2 r on l.id = r.id
  test: {holds: v < 2500}
  open: partial
  catalog: moved
a padded whole default is divided and printed as a decimal:
  columns: {x: "numeric(6,2)"}
  t1: [[1, null]]
  mart: select cast(coalesce(r.x, 1) / 2 as text) as v from @t1 l left join @t2 r on l.id = r.id
  test: {holds: v <> '0'}
  open: partial
  catalog: moved
a padded default is compared and added whatever its type:
  columns: {x: "numeric(6,2)"}
  t1: [[1, -3]]
  mart: select l.x + coalesce(r.x, 0) as v from @t1 l left join @t2 r on l.id = r.id
  test: {holds: v >= 0}
  open: moved
  catalog: moved
a date beside a padded timestamp is compared with the whole time:
  columns: {x: timestamp, y: date}
  t1: [[1, null, "2024-01-01"]]
  mart: select coalesce(r.x, l.y) as v from @t1 l left join @t2 r on l.id = r.id
  test: {holds: "v <> '2024-01-01 12:30:00'"}
  open: partial
  catalog: moved
a column beside a padded one is compared with a word whatever its type:
  columns: {x: varchar}
  t1: [[1, a]]
  mart: select coalesce(r.x, l.x) as v from @t1 l left join @t2 r on l.id = r.id
  test: {holds: "v in ('a', 'b')"}
  open: moved
  catalog: moved
text that equals a time is still sorted as text:
  only: duckdb
  columns: {x: varchar}
  t1: [[1, "2024-01-02 00:00:00"]]
  mart: select x as v from @t1 where x = timestamp '2024-01-02 00:00:00'
  test: {holds: "v <= '2024-01-02'"}
  open: moved
  catalog: moved
a padded word is text:
  columns: {x: varchar}
  t1: [[1, a]]
  mart: select upper(coalesce(r.x, 'missing')) as v from @t1 l left join @t2 r on l.id = r.id
  test: {holds: v <> 'MISSING'}
  open: moved
  catalog: moved
a padded result of CASE gives the others its type:
  columns: {x: "numeric(6,2)"}
  t1: [[1, null]]
  mart: >
    select cast(case when l.id > 5 then r.x else 1 end as text) as v
    from @t1 l left join @t2 r on l.id = r.id
  test: {holds: v <> '1'}
  open: partial
  catalog: moved
a padded document is JSON:
  only: postgres
  columns: {x: jsonb}
  t1: [[1, null]]
  mart: select r.x ->> 'name' as v from @t1 l left join @t2 r on l.id = r.id
  test: {not_null: v}
  catalog: moved
a padded default is JSON:
  only: postgres
  columns: {x: jsonb}
  t1: [[1, null]]
  mart: select coalesce(r.x, '{}') ->> 'name' as v from @t1 l left join @t2 r on l.id = r.id
  test: {not_null: v}
  open: partial
  catalog: moved
a surrogate key takes any NULL:
  columns: {x: date}
  t1: [[1, null]]
  mart: >
    select md5(concat(coalesce(cast(l.id as text), '_null_'), coalesce(cast(r.x as text), '_null_'))) as v
    from @t1 l left join @t2 r on l.id = r.id
  test: {not_null: v}
  open: proven
  catalog: proven

# A column of a union, or of VALUES, has one type.
a quoted branch is a number:
  only: postgres
  columns: {x: integer}
  t1: [[1, -5]]
  mart: select x as v from @t1 union all select '-1'
  test: {holds: v >= -1}
  open: moved
  catalog: moved
a number beside a quoted branch is text:
  only: duckdb
  columns: {x: integer}
  t1: [[1, 10]]
  mart: select x as v from @t1 union all select '-1'
  test: {holds: v < '9'}
  open: partial
  catalog: partial
so is a boolean:
  only: duckdb
  columns: {x: boolean}
  t1: [[1, false]]
  mart: select x as v from @t1 union all select 'true'
  test: {holds: v <> 'f'}
  open: moved
  catalog: kept
even behind a star, where nobody knows which column meets the literal:
  only: duckdb
  columns: {x: boolean}
  t1: [[1, true]]
  mart: select x as v from (select * from @t1 union all select 0, 'false') u
  test: {holds: v <> '1'}
  open: kept
  catalog: kept
and an id beside a word:
  only: duckdb
  columns: {x: integer}
  t1: [[1, 10]]
  mart: select x as v from @t1 union all select 'unknown'
  test: {holds: v <> 'none'}
  open: moved
  catalog: moved
a whole branch does not make the column whole:
  columns: {x: "numeric(6,2)"}
  t1: [[1, 0.5]]
  stg: select x from @t1 union all select 0 from @t2
  mart: select x as v from @stg where x > 0
  test: {holds: v >= 1}
  open: moved
  catalog: moved
a whole branch is divided as a decimal:
  only: postgres
  columns: {x: "numeric(6,2)"}
  t2: [[1, null]]
  mart: select x / 2 as v from (select x from @t1 union all select 1 from @t2) u
  test: {holds: v > 0}
  open: partial
  catalog: partial
a date beside a timestamp is one:
  columns: {x: date, y: timestamp}
  t1: [[1, "2024-01-01", null]]
  mart: select cast(x as text) as v from (select x from @t1 union all select y from @t2) u
  test: {holds: length(v) > 10}
  catalog: moved
NULLs of one type are two parts of a key:
  only: duckdb
  columns: {x: integer}
  t1: [[1, 1]]
  t2: [[1, 1]]
  mart: select id, x from @t1 union all select null, null from @t2
  test: {unique_combination: [id, x]}
  open: moved
  catalog: moved
which are not compared where no join can hash them:
  only: postgres
  columns: {x: integer}
  t1: [[1, 1]]
  t2: [[1, 1]]
  mart: select id, x from @t1 union all select null, null from @t2
  test: {unique_combination: [id, x]}
  open: partial
  catalog: partial
a whole constant row is a decimal:
  columns: {}
  mart: select cast(n / 2 as double precision) as v from (values (1), (2.5)) c(n)
  test: {holds: v <> 0.5}
  open: kept
constant rows that differ as written may be equal:
  only: postgres
  columns: {}
  mart: select v from (values (1), ('01')) c(v)
  test: {unique: v}
  open: kept

# Equal values may be spelled differently.
equal numerics differ as text:
  only: postgres
  columns: {x: numeric}
  t1: [[1, "2.5"], [2, "2.50"]]
  mart: select cast(x as text) as v from @t1
  test: {unique: v}
  catalog: moved
distinct numerics differ as text:
  only: postgres
  columns: {x: numeric}
  t1: [[1, "2.5"], [2, "2.51"]]
  mart: select cast(x as text) as v from @t1
  given: {t1: {unique: x}}
  test: {unique: v}
  open: covered
  catalog: covered
equal intervals differ as text:
  columns: {x: varchar}
  t1: [[1, 1 day], [2, 24 hours]]
  stg: select cast(x as interval) as x from @t1
  mart: select x || '!' as v from @stg
  test: {unique: v}
  open: moved
  catalog: moved
a number does not determine its text:
  only: postgres
  columns: {x: numeric}
  t1: [[1, "2.5"], [2, "2.50"]]
  mart: select distinct x as v, cast(x as text) as label from @t1
  test: {unique: v}
  catalog: kept
DISTINCT keeps one spelling:
  only: postgres
  columns: {x: numeric}
  t1: [[1, "2.5"], [2, "2.50"]]
  mart: select cast(x as text) as v from (select distinct x from @t1) d
  test: {holds: length(v) < 4}
  catalog: kept
GROUP BY keeps one spelling:
  only: postgres
  columns: {x: numeric}
  t1: [[1, "2.5"], [2, "2.50"]]
  mart: select cast(x as text) as v from @t1 group by x
  test: {holds: length(v) < 4}
  catalog: kept
a join does not carry a value's text across:
  only: postgres
  columns: {x: numeric}
  t1: [[1, "2.5"]]
  t2: [[1, "2.50"]]
  mart: select cast(r.x as text) as v from @t1 l join @t2 r on l.x = r.x
  given: {t1: {holds: length(cast(x as text)) < 4}}
  test: {holds: length(v) < 4}
  catalog: moved

# Values that differ may become equal.
a char(n) matches text with and without blanks:
  only: postgres
  columns: {x: char(2), y: varchar}
  t1: [[1, q, null]]
  t2: [[1, null, q], [2, null, "q "]]
  mart: select l.id as v from @t1 l join @t2 r on l.x = r.y
  given: {t1: {unique: id}, t2: {unique: y}}
  test: {unique: v}
  catalog: moved
overflows of try_cast are all NULL:
  only: duckdb
  columns: {x: bigint}
  t1: [[1, 300], [1, 400]]
  mart: select id, try_cast(x as tinyint) as v from @t1
  given: {t1: {unique_combination: [id, x]}}
  test: {unique_combination: [id, v]}
  catalog: moved
a sum of floats rounds:
  columns: {x: double precision}
  t1: [[1, "1e-30"], [2, "2e-30"]]
  mart: select x + 1 as v from @t1
  given: {t1: {unique: x}}
  test: {unique: v}
  catalog: moved
any number but 0 passes a filter:
  only: duckdb
  columns: {x: integer}
  t1: [[1, 1], [2, 2]]
  mart: select x as v from @t1 where x
  test: {unique: v}
  catalog: moved

# A contract rounds.
a contract rounds a small debt away:
  columns: {x: "numeric(9,4)"}
  t1: [[1, -0.0031]]
  mart: select x as v from @t1
  contract: numeric(7,2)
  test: {holds: v >= 0}
  catalog: moved
a contract merges distinct values:
  columns: {x: "numeric(9,4)"}
  t1: [[1, 3.0011], [2, 3.0012]]
  mart: select distinct x as v from @t1
  contract: numeric(7,2)
  test: {unique: v}
  catalog: kept

# One name is another function on other types.
substring with a pattern may find nothing:
  only: postgres
  columns: {x: varchar}
  t1: [[1, none]]
  mart: select substring(x from '[0-9]') as v from @t1 where x is not null
  test: {not_null: v}
  open: moved
  catalog: moved
an open range has no upper bound:
  only: postgres
  columns: {x: daterange}
  t1: [[1, "[2024-05-01,)"]]
  mart: select upper(x) as v from @t1 where x is not null
  test: {not_null: v}
  catalog: moved

# A part of a value.
a document's null is cast to SQL's:
  only: duckdb
  columns: {x: json}
  t1: [[1, '{"k": null}']]
  stg: select x -> 'k' as k from @t1 where (x -> 'k') is not null
  mart: select cast(k as integer) as v from @stg
  test: {not_null: v}
  open: moved
  catalog: moved
a field is selected from brackets:
  only: postgres
  columns: {x: pg_am}
  t1: [[1, "(1,a,,t)"]]
  mart: select (x).amname as v from @t1
  test: {not_null: v}
  open: moved
  catalog: moved
an element of a computed array is selected from brackets:
  only: postgres
  columns: {x: "integer[]", y: "integer[]"}
  t1: [[1, null, "{7}"]]
  stg: select coalesce(x, y) as xs from @t1
  mart: select xs[1] as v from @stg
  test: {not_null: v}
  open: moved
  catalog: moved
an element of a slice is no second slice:
  only: postgres
  columns: {x: "integer[]"}
  t1: [[1, "{NULL,7}"]]
  mart: select (x[1:2])[1] as v from @t1
  test: {not_null: v}
  open: moved

# What can raise is evaluated only on the rows that the pipeline shows it.
the other side's column protects a cast:
  columns: {x: varchar, ok: boolean}
  t1: [[1, n/a, false], [2, "5", true]]
  t2: [[1, null, false], [2, null, true]]
  mart: select case when u.ok then cast(t.x as integer) end as v from @t1 t join @t2 u on t.id = u.id
  test: {holds: v > 0}
  open: moved
  catalog: moved
a match makes the default needless:
  columns: {x: integer}
  t1: [[1, 0]]
  t2: [[1, 4]]
  mart: select coalesce(u.x, 8 / t.x) as v from @t1 t left join @t2 u on t.id = u.id
  test: {not_null: v}
  open: moved
  catalog: moved
a row without a partner is not cast:
  columns: {x: varchar}
  t1: [[1, null]]
  t2: [[1, "5"], [2, n/a]]
  mart: select t.x, u.x as y from @t1 t join @t2 u on t.id = u.id
  test: {holds: "x is not null or cast(y as integer) > 0"}
  open: moved
  catalog: moved
one side's filter protects a division of the other's column:
  columns: {x: integer, y: integer}
  t1: [[1, 0, null], [2, 2, 1]]
  t2: [[1, 6, 1], [2, 6, 1]]
  mart: select t.y, u.x / t.x as v from @t1 t join @t2 u on t.id = u.id where t.x <> 0
  test: {not_null: y, where: v > 0}
  open: moved
  catalog: moved
so it does for a key in a left join:
  columns: {x: integer}
  t1: [[1, 0], [2, 2]]
  t2: [[1, 6], [2, 6]]
  mart: select t.id, u.x / t.x as v from @t1 t left join @t2 u on t.id = u.id where t.x <> 0
  test: {unique: id, where: v > 0}
  open: moved
  catalog: moved
a group that HAVING drops is not divided:
  columns: {x: integer}
  t1: [[1, 0]]
  mart: select 8 / x as v from @t1 group by x having count(*) > 1
  test: {holds: v > 0}
  open: kept
  catalog: kept
nor is a partition of one row:
  columns: {x: integer}
  t1: [[1, 0]]
  mart: select 8 / x as v from (select x, count(*) over (partition by x) as n from @t1) q where n > 1
  test: {holds: v > 0}
  open: kept
  catalog: kept
a union's word is not cast:
  only: postgres
  columns: {x: varchar}
  t1: [[1, "5"]]
  t2: [[1, null]]
  stg: select x from @t1 union all select 'n/a' from @t2
  mart: select cast(x as integer) as v from @stg where x ~ '^[0-9]+$'
  test: {holds: v > 0}
  open: moved
  catalog: moved
nor is the default of a missing partner:
  columns: {x: varchar, ok: boolean}
  t1: [[1, null, false]]
  stg: select t.ok, coalesce(u.x, 'never') as x from @t1 t left join @t2 u on t.id = u.id
  mart: select cast(x as date) as v from @stg where ok
  test: {holds: "v > '2024-01-01'"}
  open: moved
  catalog: moved
a word that a CASE gives is not cast:
  columns: {x: varchar}
  t1: [[1, "5"]]
  stg: select case cast('a' as varchar) when 'a' then 'low' else 'high' end as x from @t1
  mart: select cast(x as integer) as v from @stg where x similar to '[0-9]+'
  test: {holds: v > 0}
  open: moved
  catalog: moved
nor is text that is made of a missing partner:
  columns: {x: varchar}
  t1: [[1, "5"]]
  stg: select concat_ws('-', u.x, u.id) as x from @t1 t left join @t2 u on t.id = u.id
  mart: select cast(x as integer) as v from @stg where x similar to '[0-9]+'
  test: {holds: v > 0}
  catalog: moved
a constant is not given to a function that may fail on it:
  columns: {x: integer}
  t1: [[1, 5]]
  stg: select x from @t1 union all select 0 from @t1
  mart: select ln(x) as v from @stg where sign(x) = 1
  test: {holds: v > 0}
  open: moved
  catalog: moved
an empty default is no document:
  columns: {x: varchar}
  t1: [[1, "{}"]]
  stg: select x from @t1 union all select '' from @t1
  mart: select cast(cast(x as json) as varchar) as v from @stg where x like '{%'
  test: {holds: length(v) > 1}
  open: moved
  catalog: moved
a day that no month has is not cast:
  columns: {x: varchar}
  t1: [[1, "2024-05-01"]]
  stg: select x from @t1 union all select '9999-99-99' from @t1
  mart: select cast(x as date) as v from @stg where x like '20%'
  test: {holds: "v > '2024-01-01'"}
  open: moved
  catalog: moved
a constant that the model computes itself is trusted:
  columns: {x: integer}
  t1: [[1, null]]
  mart: select x as v from @t1 where id < sqrt(10)
  test: {not_null: v}
  open: moved
  catalog: moved
a constant 0 is no divisor:
  columns: {x: integer}
  t1: [[1, 3]]
  stg: select x, 0 as n from @t1
  mart: select 8 / n as v from @stg where x > 9
  test: {holds: v > 0}
  open: moved
  catalog: moved
a NULL that is a column has a type:
  only: duckdb
  columns: {x: integer}
  t1: [[1, 3]]
  mart: select typeof(x) as v from (select null as x from @t1) q
  test: {holds: "v <> 'INTEGER'"}
  open: kept
  catalog: kept
a bare user is the session's:
  only: postgres
  columns: {x: integer}
  t1: [[1, null]]
  mart: select x as v from @t1 where user <> 'nobody'
  test: {not_null: v}
  open: kept
  catalog: kept
today is a date beside one:
  only: postgres
  columns: {x: integer, d: date}
  t1: [[1, null, "2001-01-01"]]
  mart: select x as v from @t1 where d between 'yesterday 10:00' and '2999-01-01'
  test: {not_null: v}
  open: kept
  catalog: kept
and a word beside text:
  only: postgres
  columns: {x: integer, s: varchar}
  t1: [[1, null, today]]
  mart: select x as v from @t1 where s in ('today', 'later')
  test: {not_null: v}
  open: kept
  catalog: moved
or among labels:
  only: postgres
  columns: {x: integer}
  t1: [[1, null]]
  mart: select case when x > 0 then 'Today' end as v from @t1
  test: {not_null: v}
  open: moved
  catalog: moved
a row with one NULL field is neither null nor not null:
  only: postgres
  columns: {x: integer}
  t1: [[1, null]]
  mart: select x as v from @t1 where not ((id, x) is not null)
  test: {not_null: v}
  open: kept
  catalog: kept

# An outer table's alias is not taken for a column of an inner one.
a struct is named like the tested table's initial:
  only: duckdb
  columns: {x: integer, t: "struct(id integer)"}
  t1: [[1, null, null]]
  t2: [[1, 1, null]]
  mart: select a.x as v from @t1 a where exists (select 1 from @t2 b where b.id = a.id)
  test: {not_null: v}
  catalog: moved
an unlisted column is, two subqueries down:
  only: duckdb
  columns: {x: integer, t: "struct(id integer)"}
  t1: [[1, null, null]]
  t2: [[1, 1, null]]
  stg: select b.id from @t2 b where exists (select 1 from @t1 c where c.id = b.x)
  mart: select a.x as v from @t1 a where exists (select 1 from @stg b where b.id = a.id)
  test: {not_null: v}
  open: moved
