# Each case is a pipeline over t1, t2 and t3, whose columns are a, b (integers) and s (text).
# `test` stands on `mart`; `given` are tests elsewhere. `gives` is its status, then its rules.
# `code` says why, where a test does not move whole.
# Every case is also executed on random rows, with and without a catalog.

a rename and a cast keep NULL:
  mart: select cast(b as bigint) as a, a as b, s from @t1 t
  test: {not_null: a}
  gives: [moved, "t1: b is not null"]
arithmetic is NULL if either operand is:
  mart: select t.a - t.b as a, t.b, s from @t1 t
  test: {not_null: a}
  gives: [moved, "t1: a is not null", "t1: b is not null"]
a monotonic function is inverted:
  mart: select 10 - t.a * 2 as a, b, s from @t1 t
  test: {holds: a > 4}
  gives: [moved, "t1: a < 3"]
a CASE without ELSE lists the values that it maps:
  mart: select a, b, case s when 'x' then 'y' when 'y' then 'z' end as s from @t1
  test: {not_null: s}
  gives: [moved, "t1: s in ('x', 'y')", "t1: s is not null"]
a one-to-one function leaves a key as it is:
  mart: select t.a + 1 as a, b, s from @t1 t
  test: {unique: a}
  gives: [moved, "t1: a is unique"]
any other function stays in the key:
  mart: select abs(t.a) as a, b, s from @t1 t
  test: {unique: a}
  gives: [moved, "t1: abs(a) is unique where a is not null"]

a filter becomes a guard:
  mart: select * from @t1 where s = 'x'
  test: {not_null: a}
  gives: [moved, "t1: a is not null where s = 'x'"]
a filter can be the proof:
  mart: select * from @t1 where a > 2
  test: {holds: a * 2 > 3}
  gives: [proven]
a filter can contradict the test:
  mart: select * from @t1 where a > 2
  test: {holds: a < 1}
  gives: [contradiction]
  code: always_violated
a test that only asserts emptiness is no contradiction:
  mart: select * from @t1 where a > 2
  test: {singular: select * from @mart}
  gives: [moved, "t1: a <= 2"]
the sides of a diamond share one test:
  low: select * from @t1 where b < 2
  high: select * from @t1 where b > 2
  mart: select a, b, s from @low union all select a, b, s from @high
  test: {not_null: a}
  gives: [moved, "t1: a is not null where b < 2 or b > 2"]
a guard that protects a cast stays before it:
  digits: select * from @t1 where regexp_full_match(s, '-?[0-9]+')
  mart: select cast(s as integer) as a, b, s from @digits d
  test: {holds: a > 0}
  gives: [moved, "t1: cast(s as int) > 0 where regexp_full_match(s, '-?[0-9]+')"]

an inner join guards with EXISTS:
  mart: select l.* from @t1 l join @t2 r on l.b = r.a
  test: {not_null: a}
  gives: [moved, "t1: a is not null where b has a match in raw.t2.a"]
a known match needs no EXISTS:
  given: [{on: t1, relationships: b, to: t2}]
  mart: select l.* from @t1 l join @t2 r on l.b = r.a
  test: {not_null: a}
  gives: [moved, "t1: a is not null where b is not null"]
a row is its own match:
  keys: select distinct b from @t1
  mart: select l.* from @t1 l join @keys r on l.b = r.b
  test: {not_null: a}
  gives: [moved, "t1: a is not null where b is not null"]
a rule on both sides goes inside the EXISTS:
  mart: select l.a, r.b, l.s from @t1 l join @t2 r on l.b = r.a
  test: {holds: a <= b}
  gives: [moved, "t1: a <= t2.b for the match of b in raw.t2"]
an equality carries a fact to the other side:
  given: [{on: t2, accepted_values: a}]
  mart: select l.* from @t1 l join @t2 r on l.b = r.a
  test: {accepted_values: b}
  gives: [covered]
a padded row needs a match:
  mart: select l.a, r.a as b, l.s from @t1 l left join @t2 r on l.b = r.a
  test: {not_null: b}
  gives: [moved, "t1: b has a match in raw.t2.a", "t1: b is not null"]
a key needs the join not to fan out:
  mart: select l.* from @t1 l left join @t2 r on l.b = r.a
  test: {unique: a}
  gives:
    - moved
    - "t1: a is unique"
    - "t2: a is unique where a has a match in raw.t1.b (with t1.a is not null)"
matches of an inequality are counted:
  mart: select l.* from @t1 l left join @t2 r on l.b < r.a
  test: {unique: a}
  gives:
    - moved
    - "t1: a is unique"
    - "t1: it has at most one match in raw.t2 (with b < t2.a) where a is not null"
a key on both sides is covered by a key on each:
  given: [{on: t1, unique_combination: [a, a]}, {on: t2, unique_combination: [a, b]}]
  mart: select l.a, r.b, l.s from @t1 l left join @t2 r on l.b = r.a
  test: {unique_combination: [a, b]}
  gives: [covered]
ids merged by a full join:
  mart: select coalesce(l.a, r.a) as a, l.b, l.s from @t1 l full join @t2 r on l.a = r.a
  test: {unique: a}
  gives: [moved, "t1: a is unique", "t2: a is unique"]
NOT IN keeps no row once the list has a NULL:
  mart: select * from @t1 l where l.b not in (select r.a from @t2 r)
  test: {not_null: s}
  gives:
    - moved
    - >-
      t1: s is not null where b has no match in raw.t2.a and
      it has no match in raw.t2 (with t2.a is null) and
      it has no match in raw.t2 (with b is null)

a union's branches must not overlap:
  mart: select a, b, s from @t1 union all select b, a, s from @t2 where s = 'x'
  test: {unique: a}
  gives:
    - moved
    - "t1: a is unique"
    - "t2: b has no match in raw.t1.a where s = 'x' and b is not null"
    - "t2: b is unique where s = 'x'"
NULLs overlap too, in a combination:
  mart: select a, b, s from @t1 union all select a, b, s from @t2
  test: {unique_combination: [a, b]}
  gives:
    - moved
    - "t1: (a, b) is unique"
    - "t2: (a, b) is unique"
    - "t2: it has no match in raw.t1 (with t1.a is not distinct from a and t1.b is not distinct from b)"
unless there are none:
  given: [{on: t2, not_null: a}, {on: t2, not_null: b}]
  mart: select a, b, s from @t1 union all select a, b, s from @t2
  test: {unique_combination: [a, b]}
  gives:
    - moved
    - "t1: (a, b) is unique"
    - "t2: (a, b) has no match in raw.t1 (a, b)"
    - "t2: (a, b) is unique"
a branch that leaves out the other's keys cannot overlap it:
  given: [{on: t1, unique: a}, {on: t2, unique: a}]
  mart: >-
    select a, b, s from @t1 union all
    select a, b, s from @t2 r where not exists (select 1 from @t1 l where l.a = r.a)
  test: {unique: a}
  gives: [covered]
a constant row's key is ruled out of the other branch:
  mart: select a, b, s from @t1 union all select 7, 0, 'x'
  test: {unique: a}
  gives: [moved, "t1: a <> 7", "t1: a is unique"]
a limit may leave the shared key out:
  mart: select a, b, s from @t1 union all (select a, b, s from @t2 order by a, b, s limit 2)
  test: {unique: a}
  gives: [partial, "t1: a is unique"]
  code: set_operation
branches that are joins are not compared:
  joined: select l.* from @t1 l where exists (select 1 from @t2 r where r.a = l.b)
  mart: select a, b, s from @joined union all select b, a, s from @joined
  test: {unique: a}
  gives:
    - partial
    - "t1: a is unique where b has a match in raw.t2.a"
    - "t1: b is unique where b has a match in raw.t2.a"
  code: set_operation
four branches make too many pairs:
  mart: >-
    select a, b, s from @t1 union all select a, b, s from @t2 union all
    select a, b, s from @t3 union all select b, a, s from @t3
  test: {unique: a}
  gives: [partial, "t1: a is unique", "t2: a is unique", "t3: a is unique", "t3: b is unique"]
  code: set_operation
branches that are labelled cannot overlap:
  mart: select a, b, 'x' as s from @t1 union all select a, b, 'y' as s from @t2
  test: {unique_combination: [a, s]}
  gives:
    - moved
    - "t1: a is unique (null counts as a value)"
    - "t2: a is unique (null counts as a value)"
DISTINCT merges what a key would catch:
  mart: select distinct a, b, s from @t1
  test: {unique: a}
  gives: [kept]
  code: distinct

a minimum is as small as its smallest row:
  mart: select t.a, min(t.b) as b, 'x' as s from @t1 t group by 1
  test: {holds: b >= 1}
  gives: [moved, "t1: b >= 1"]
but not as large:
  mart: select t.a, min(t.b) as b, 'x' as s from @t1 t group by 1
  test: {holds: b <= 2}
  gives: [kept]
  code: aggregate
a group's value is one of its rows':
  given: [{on: t1, not_null: b}]
  mart: select t.a, max(t.b) as b, 'x' as s from @t1 t group by 1
  test: {not_null: b}
  gives: [covered]
without GROUP BY an empty input gives NULL:
  given: [{on: t1, not_null: b}]
  mart: select 1 as a, max(t.b) as b, 'x' as s from @t1 t
  test: {not_null: b}
  gives: [kept]
  code: aggregate
a subtotal's key is NULL:
  mart: select t.a, count(*) as b, 'x' as s from @t1 t group by rollup (t.a)
  test: {not_null: a}
  gives: [kept]
  code: aggregate
a key determines the other group keys:
  given: [{on: t2, unique: a}, {on: t2, not_null: a}]
  mart: select r.a, count(*) as b, r.s from @t1 l join @t2 r on l.b = r.a group by r.a, r.s
  test: {unique: a}
  gives: [covered]
a rule stops at the first model that can state it:
  totals: select t.a, sum(t.b) as b, 'x' as s from @t1 t group by 1
  mart: select * from @totals where a > 1
  test: {holds: b > 0}
  gives: [moved, "totals: b > 0 where a > 1"]
a sum of values that are not negative is not:
  given: [{on: t1, holds: b >= 0}]
  mart: select t.a, coalesce(sum(t.b), 0) * 2 as b, 'x' as s from @t1 t group by 1
  test: {holds: b >= 0}
  gives: [covered]
nor is the total of two such sums:
  given: [{on: t1, holds: b >= 0}]
  mart: select t.a, sum(t.b) + sum(t.b * 2) + count(*) as b, 'x' as s from @t1 t group by 1
  test: {holds: b > 0}
  gives: [covered]
a sum is at least its positive terms' bound:
  given: [{on: t1, holds: b >= 1}]
  mart: select t.a, sum(distinct t.b) as b, 'x' as s from @t1 t group by 1
  test: {holds: b >= 1}
  gives: [covered]
but small terms add up:
  given: [{on: t1, holds: b <= 3}]
  mart: select t.a, sum(t.b) as b, 'x' as s from @t1 t group by 1
  test: {holds: b <= 3}
  gives: [kept]
  code: aggregate
and so do negative ones:
  given: [{on: t1, holds: b <= 3}]
  mart: select t.a, sum(-t.b) as b, 'x' as s from @t1 t group by 1
  test: {holds: b >= -3}
  gives: [kept]
  code: aggregate
an average keeps both bounds, even of no rows:
  given: [{on: t1, holds: b between 1 and 3}]
  mart: select 1 as a, avg(t.b) filter (where t.a > 1) as b, 'x' as s from @t1 t
  test: {holds: b between 1 and 3}
  gives: [covered]
but is none of the values:
  given: [{on: t1, accepted_values: b}]
  mart: select t.a, avg(t.b) as b, 'x' as s from @t1 t group by 1
  test: {accepted_values: b}
  gives: [kept]
  code: aggregate
a percentile keeps bounds:
  given: [{on: t1, holds: b <= 3}]
  mart: >-
    select t.a, percentile_cont(0.5) within group (order by t.b) as b, 'x' as s from @t1 t group by 1
  test: {holds: b <= 3}
  gives: [covered]
a FILTER may leave no row:
  given: [{on: t1, not_null: b}]
  mart: select t.a, sum(t.b) filter (where t.s = 'x') as b, 'x' as s from @t1 t group by 1
  test: {not_null: b}
  gives: [kept]
  code: aggregate
a FILTER guards the value that is picked:
  mart: select t.a, min(t.b) filter (where t.b <= 2) as b, 'x' as s from @t1 t group by 1
  test: {holds: b <= 2}
  gives: [proven]
max_by picks a value:
  given: [{on: t1, accepted_values: s}]
  mart: select t.a, 1 as b, max_by(t.s, t.b) as s from @t1 t group by 1
  test: {accepted_values: s}
  gives: [covered]
and is NULL where what it goes by is:
  given: [{on: t1, not_null: s}]
  mart: select t.a, 1 as b, max_by(t.s, t.b) as s from @t1 t group by 1
  test: {not_null: s}
  gives: [kept]
  code: aggregate
but nowhere else:
  given: [{on: t1, not_null: s}, {on: t1, not_null: b}]
  mart: select t.a, 1 as b, max_by(t.s, t.b) as s from @t1 t group by 1
  test: {not_null: s}
  gives: [covered]

a running total of values is a value:
  given: [{on: t1, not_null: b}]
  mart: select a, sum(t.b) over (order by t.a, t.b rows 1 preceding) as b, s from @t1 t
  test: {not_null: b}
  gives: [covered]
unless its frame may be empty:
  given: [{on: t1, not_null: b}]
  mart: >-
    select a, sum(t.b) over (order by t.a, t.b rows between 1 preceding and 1 preceding) as b, s
    from @t1 t
  test: {not_null: b}
  gives: [kept]
  code: window_function
as it may without the current row:
  given: [{on: t1, not_null: b}]
  mart: >-
    select a, max(t.b) over (order by t.a rows unbounded preceding exclude current row) as b, s
    from @t1 t
  test: {not_null: b}
  gives: [kept]
  code: window_function
a running total keeps the sign:
  given: [{on: t1, holds: b >= 0}]
  mart: select a, sum(-t.b) over (order by t.a) as b, s from @t1 t
  test: {holds: b <= 0}
  gives: [covered]
lag picks a value:
  given: [{on: t1, accepted_values: s}]
  mart: select a, b, lag(t.s) over (order by t.a, t.s) as s from @t1 t
  test: {accepted_values: s}
  gives: [covered]
or NULL:
  given: [{on: t1, not_null: s}]
  mart: select a, b, lag(t.s) over (order by t.a, t.s) as s from @t1 t
  test: {not_null: s}
  gives: [kept]
  code: window_function
a default takes the place of that NULL:
  given: [{on: t1, not_null: s}]
  mart: select a, b, lead(t.s, 1, 'z') over (order by t.a, t.s) as s from @t1 t
  test: {not_null: s}
  gives: [covered]
and must satisfy the rule too:
  given: [{on: t1, holds: b >= 1}]
  mart: select a, lag(t.b, 1, 0) over (order by t.a, t.b) as b, s from @t1 t
  test: {holds: b >= 1}
  gives: [kept]
  code: window_function
in the type of the values:
  given: [{on: t1, holds: b > 0}]
  mart: select a, lag(t.b, 1, 0.4) over (order by t.a, t.b) as b, s from @t1 t
  test: {holds: b > 0}
  gives: [kept]
  code: window_function
a filter on this row says nothing of the one that is picked:
  given: [{on: t1, not_null: b, where: s = 'x'}]
  firsts: select a, first_value(t.b) over (order by t.a, t.b) as b, s from @t1 t
  mart: select * from @firsts where s = 'x'
  test: {not_null: b}
  gives: [moved, "firsts: b is not null where s = 'x'"]
unless it is on the partition:
  given: [{on: t1, not_null: b, where: s = 'x'}]
  lasts: >-
    select a, last_value(t.b ignore nulls) over (partition by s order by t.a, t.b) as b, s from @t1 t
  mart: select * from @lasts where s = 'x'
  test: {not_null: b}
  gives: [covered]
a running maximum is as large as its largest row:
  mart: select a, max(t.b) over (partition by s order by t.a) as b, s from @t1 t
  test: {holds: b <= 2}
  gives: [moved, "t1: b <= 2"]
a share lies between 0 and 1:
  mart: select a, percent_rank() over (order by t.a) as b, s from @t1 t
  test: {holds: b between 0 and 1}
  gives: [proven]
row_number makes a key with its partition:
  mart: select a, row_number() over (partition by a order by t.b, s) as b, s from @t1 t
  test: {unique_combination: [a, b]}
  gives: [proven]
rank does not:
  mart: select a, rank() over (partition by a order by t.b) as b, s from @t1 t
  test: {unique_combination: [a, b]}
  gives: [kept]
  code: window_function
nor does a row number within a frame:
  mart: select a, row_number(order by t.b) over (partition by a rows current row) as b, s from @t1 t
  test: {unique_combination: [a, b]}
  gives: [kept]
  code: window_function
DISTINCT leaves one row of what a partition shares:
  mart: select distinct a, max(t.b) over (partition by a) as b, 'x' as s from @t1 t
  test: {unique: a}
  gives: [proven]
but several of a running value:
  mart: select distinct a, max(t.b) over (partition by a order by t.s) as b, 'x' as s from @t1 t
  test: {unique: a}
  gives: [kept]
  code: distinct

every partition has a first row:
  mart: select * from @t1 qualify row_number() over (partition by a order by b, s) = 1
  test: {not_null: a}
  gives: [moved, "t1: a is not null"]
but not a second:
  mart: select * from @t1 qualify row_number() over (partition by a order by b, s) = 2
  test: {not_null: a}
  gives: [kept]
  code: window_function
a bad row survives if no good one sorts before it:
  mart: select * from @t1 qualify row_number() over (partition by a order by b desc) = 1
  test: {not_null: s}
  gives:
    - partial
    - >-
      t1: s is not null where a is not null and a has no match in raw.t1.a
      (with t1.s is not null and (t1.b >= b or t1.b is null or b is null))
  code: window_function
that is exact without ties and NULL keys:
  given: [{on: t1, unique_combination: [a, b]}, {on: t1, not_null: a}, {on: t1, not_null: b}]
  mart: select distinct on (a) * from @t1 order by a, b
  test: {not_null: s}
  gives:
    - moved
    - >-
      t1: s is not null where a has no match in raw.t1.a
      (with t1.s is not null and (t1.b <= b or t1.b is null or b is null))
a rank keeps the rows that tie:
  given: [{on: t1, not_null: a}, {on: t1, not_null: b}]
  mart: select * from @t1 qualify rank() over (partition by a order by b) = 1
  test: {not_null: s}
  gives:
    - moved
    - >-
      t1: s is not null where a has no match in raw.t1.a
      (with t1.s is not null and (t1.b < b or t1.b is null or b is null))
a rival passes the filters before the window, and need not pass those after it:
  given: [{on: t1, not_null: a}]
  latest: select distinct on (a) * from @t1 where a > 1
  mart: select * from @latest where b = 1
  test: {not_null: s}
  gives:
    - moved
    - "latest: s is not null where b = 1"
    - >-
      t1: s is not null where a > 1 and b = 1 and a has no match in raw.t1.a
      (with t1.a > 1 and (t1.b is null or t1.b <> 1 or t1.s is not null))
a cast of the survivor is not made of its rivals:
  mart: >-
    select a, cast(s as integer) as b, 'x' as s
    from (select distinct on (a) * from @t1 order by a, b) t
  test: {holds: b > 0}
  gives: [kept]
  code: window_function
three sort keys are too many to look for a rival:
  mart: select distinct on (a) * from @t1 order by a, b, s, abs(b)
  test: {not_null: s}
  gives: [kept]
  code: window_function
a natural join back to the first rows is a key:
  mart: >-
    with n as (select *, row_number() over (partition by a order by b, s) as rn from @t1)
    select distinct t.* from @t1 t natural join n where n.rn = 1
  test: {unique: a}
  gives: [proven]
and drops each row that has a NULL:
  mart: >-
    with n as (select *, row_number() over (partition by a order by b, s) as rn from @t1)
    select distinct t.* from @t1 t natural join n where n.rn = 1
  test: {not_null: s}
  gives: [proven]
so a bad row need not arrive:
  mart: >-
    with n as (select *, row_number() over (partition by a order by b, s) as rn from @t1)
    select distinct t.* from @t1 t natural join n where n.rn = 1
  test: {accepted_values: a}
  gives: [kept]
a join back on fewer columns is no key:
  mart: >-
    with n as (select * exclude (s), row_number() over (partition by a order by b) as rn from @t1)
    select distinct t.* from @t1 t natural join n where n.rn = 1
  test: {unique: a}
  gives: [kept]
nor is one without DISTINCT:
  mart: >-
    with n as (select *, row_number() over (partition by a order by b, s) as rn from @t1)
    select t.* from @t1 t natural join n where n.rn = 1
  test: {unique: a}
  gives: [kept]
DISTINCT ON is a key:
  mart: select distinct on (a) * from @t1 order by a, b, s
  test: {unique: a}
  gives: [proven]
a limit passes facts, and no rules:
  given: [{on: t1, not_null: a}]
  mart: select * from @t1 order by a, b, s limit 1
  test: {not_null: a}
  gives: [covered]

an unnest drops the rows without elements:
  mart: select t.a, t.b, unnest(split(nullif(t.s, 'x'), '')) as s from @t1 t
  test: {not_null: a}
  gives: [moved, "t1: a is not null where str_split(nullif(s, 'x'), '') has an element"]
a rule on an element is one on its array:
  mart: select t.a, t.b, u.s from @t1 t, unnest(split(t.s, '')) u(s) where t.a > 1
  test: {accepted_values: s}
  gives:
    - moved
    - "t1: str_split(s, '') has no element (with element not in ('x', 'y')) where a > 1"
no CASE would protect a computed array from a subquery beside it:
  mart: select t.a, u.b, t.s from @t1 t, unnest(range(t.b)) u(b)
  test: {relationships: b, to: t2}
  gives: [kept]
  code: table_function
an element's cast waits for its filter:
  mart: >-
    select t.a, cast(u.s as int) as b, t.s from @t1 t, unnest(split(t.s, '.')) u(s)
    where u.s similar to '[0-9]+'
  test: {holds: b > 0}
  gives:
    - moved
    - "t1: str_split(s, '.') has no element (with element similar to '[0-9]+' and cast(element as int) <= 0)"
an outer unnest pads an empty array:
  mart: select t.a, u.b, t.s from @t1 t left join unnest(range(t.b)) u(b) on true
  test: {not_null: b}
  gives: [moved, "t1: range(0, b) has an element"]
and one with a condition may pad any row:
  mart: select t.a, u.b, t.s from @t1 t left join unnest(range(t.b)) u(b) on u.b > 1
  test: {not_null: b}
  gives: [kept]
  code: table_function
two arrays are zipped, so one that is empty drops nothing:
  mart: select t.a, unnest(range(t.b)) as b, unnest(['x']) as s from @t1 t
  test: {not_null: a}
  gives: [kept]
  code: table_function
a position tells the elements of one row apart:
  mart: select t.a, u.b, u.s from @t1 t, unnest(split(t.s, '')) with ordinality u(s, b)
  test: {unique_combination: [a, b]}
  gives:
    - moved
    - "t1: a is unique where str_split(s, '') has an element"
an element does not:
  given: [{on: t1, unique: a}, {on: t1, not_null: a}]
  mart: select t.a, t.b, u.s from @t1 t, unnest(split(t.s, '')) u(s)
  test: {unique_combination: [a, s]}
  gives: [kept]
a listed array is a union:
  mart: select t.a, u.b, t.s from @t1 t, unnest([t.a, t.b]) u(b)
  test: {not_null: b}
  gives: [moved, "t1: a is not null", "t1: b is not null"]
a series lies within its bounds:
  mart: select t.a, u.b, t.s from @t1 t, range(1, t.b) u(b)
  test: {holds: b >= 1}
  gives: [proven]
but one that counts down goes below its start:
  mart: select 1 as a, u.b, 'x' as s from generate_series(1, -1, -1) u(b)
  test: {holds: b >= 1}
  gives: [kept]
a series of constants multiplies every row alike:
  mart: select t.a, u.b, t.s from @t1 t, generate_series(1, 3) u(b)
  test: {unique_combination: [a, b]}
  gives: [moved, "t1: a is unique (null counts as a value)"]
a series of days has each date once:
  mart: >-
    select cast(u.d as date) as a from range(date '2024-01-01', date '2024-01-05', interval 1 day) u(d)
  test: {unique: a}
  gives: [proven]
a series of hours does not:
  mart: >-
    select cast(u.d as date) as a from range(date '2024-01-01', date '2024-01-05', interval 9 hour) u(d)
  test: {unique: a}
  gives: [kept]
a date spine has each date once:
  mart: >-
    select cast(d as date) as a from (select date '2024-01-31'
    + cast(row_number() over (order by 1) - 1 as bigint) * interval 1 month as d from @t1)
  test: {unique: a}
  gives: [proven]
not if it starts anew on each row:
  mart: >-
    select date '2024-01-01' + t.b + row_number() over (order by t.a) * interval 1 day as a from @t1 t
  test: {unique: a}
  gives: [kept]
UNPIVOT leaves NULLs out:
  mart: select * from @t1 unpivot (v for k in (a, b))
  test: {not_null: v}
  gives: [proven]
unless it includes them:
  mart: select * from @t1 unpivot include nulls (v for k in (a, b))
  test: {not_null: v}
  gives: [moved, "t1: a is not null", "t1: b is not null"]
a row with nothing to unpivot is gone:
  mart: unpivot @t1 on a, b
  test: {not_null: s}
  gives: [moved, "t1: s is not null where a is not null or b is not null"]
UNPIVOT's labels tell the rows of one apart:
  mart: select * from @t1 unpivot (v for k in (a, b))
  test: {unique_combination: [s, k]}
  gives: [moved, "t1: s is unique where a is not null", "t1: s is unique where b is not null"]
not if two are the same:
  mart: select * from @t1 unpivot include nulls (v for k in (a as 'x', b as 'x'))
  test: {unique_combination: [s, k]}
  gives: [partial, "t1: s is unique (null counts as a value)"]
PIVOT groups by the other columns:
  mart: select * from (select a, b, s from @t1) pivot (max(b) for s in ('x', 'y'))
  test: {unique: a}
  gives: [proven]
by all of them:
  mart: select * from @t1 pivot (count(*) for s in ('x', 'y'))
  test: {unique: a}
  gives: [kept]
a pivoted column is an aggregate under a filter:
  mart: pivot @t1 on s in ('x', 'y') using max(b) group by a
  test: {holds: x <= 2}
  gives: [moved, "t1: b <= 2 where s = 'x'"]
so it is NULL for a group without that value:
  given: [{on: t1, not_null: b}]
  mart: pivot @t1 on s in ('x', 'y') using max(b) group by a
  test: {not_null: x}
  gives: [kept]
a bad constant row forbids its match:
  mart: select t.a, v.b, t.s from @t1 t join (values ('x', 1), ('y', null)) v(s, b) on v.s = t.s
  test: {not_null: b}
  gives: [moved, "t1: s <> 'y'"]
and one that always arrives is no fault of the data:
  mart: select a, b, s from (values (1, 1, 'x'), (2, null, 'y')) v(a, b, s)
  test: {not_null: b}
  gives: [kept]
  code: constant_rows

a warning gives no facts:
  given: [{on: t1, not_null: a, severity: warn}]
  mart: select * from @t1
  test: {not_null: a}
  gives: [moved, "t1: a is not null"]
a fact holds only under its where:
  given: [{on: t1, not_null: a, where: b > 1}]
  mart: select * from @t1 where b > 0
  test: {not_null: a}
  gives: [moved, "t1: a is not null where b > 0"]
and covers what lies within it:
  given: [{on: t1, not_null: a, where: b > 1}]
  mart: select * from @t1 where b > 2
  test: {not_null: a}
  gives: [covered]
two equal tests do not cover each other:
  given: [{on: mart, not_null: a}]
  mart: select * from @t1
  test: {not_null: a}
  gives: [moved, "t1: a is not null"]
tests that no row satisfies together:
  given: [{on: mart, not_null: a}, {on: mart, holds: a > 2}]
  mart: select * from @t1
  test: {holds: a < 1}
  gives: [contradiction]
  code: conflicting_tests
NULL satisfies both bounds:
  given: [{on: mart, holds: a > 2}]
  mart: select * from @t1
  test: {holds: a < 1}
  gives: [moved, "t1: a < 1"]
a filter that leaves only padded rows:
  mart: select l.a, r.a as b, l.s from @t1 l left join @t2 r on l.b = r.a where r.a is null
  test: {not_null: b}
  gives: [contradiction]
  code: always_violated

an EXISTS in the select list reads the right table:
  mart: select l.a, cast(exists (select 1 from @t2 r where r.b = l.a) as int) as b, l.s from @t1 l
  test: {holds: b = 0 or a > 1}
  gives: [moved, "t1: a > 1 where cast(a has a match in raw.t2.b as int) <> 0"]
an EXISTS in an ON reads both sides:
  mart: >-
    select l.a, r.b, l.s from @t1 l
    join @t2 r on exists (select 1 from @t3 x where x.a = l.a and x.b = r.a)
  test: {not_null: b}
  gives: [moved, "t2: b is not null where it has a match in raw.t1 (with (t1.a, a) has a match in raw.t3 (a, b))"]
ANY is IN:
  mart: select * from @t1 l where l.b = any (select r.a from @t2 r)
  test: {not_null: a}
  gives: [moved, "t1: a is not null where b has a match in raw.t2.a"]
a lookup in distinct constants cannot fan out:
  mart: select l.* from @t1 l left join (values (1, 2), (2, 2)) v(k, n) on l.b = v.k
  test: {unique: a}
  gives: [moved, "t1: a is unique"]
one in repeated constants can:
  mart: select l.* from @t1 l left join (values (1, 2), (2, 2)) v(k, n) on l.b = v.n
  test: {unique: a}
  gives: [partial, "t1: a is unique"]
  code: constant_rows
a key that ignores NULL determines the other group keys:
  given: [{on: t1, unique: a}]
  mart: select l.a, count(*) as b, l.s from @t1 l left join @t2 r on l.a = r.b group by 1, 3
  test: {unique: a}
  gives: [covered]
a singular test's own LIMIT changes nothing:
  mart: select * from @t1
  test: {singular: select * from @mart where a < 0 limit 10}
  gives: [moved, "t1: a >= 0"]
a count over a partition is a key:
  mart: select * from @t1
  test: {singular: select * from @mart qualify count(*) over (partition by a) > 1}
  gives: [moved, "t1: a is unique (null counts as a value)"]
a singular test of a sum stays:
  mart: select * from @t1
  test: {singular: select a from @mart group by 1 having sum(b) < 0}
  gives: [kept]
  code: aggregate
an ON that is NULL pads the row:
  mart: select l.a, r.a as b, l.s from @t1 l left join @t2 r on l.b = r.a and l.s = 'x'
  test: {not_null: b}
  gives:
    - moved
    - "t1: b has a match in raw.t2.a"
    - "t1: b is not null"
    - "t1: s = 'x' where b is not null"
    - "t1: s is not null where b is not null"
a fact can empty the guard of a key:
  given: [{on: t1, not_null: a}]
  mart: select t.a, 1 as b, 'x' as s from @t1 t group by 1 having count(*) > 1
  test: {not_null: a}
  gives: [covered]
a count over a frame is no count of the partition:
  mart: select count(*) over (partition by a rows between 1 following and 1 following) as a, b, s from @t1
  test: {holds: a <= 1}
  gives: [kept]
  code: window_function
nor is one over a named window's frame:
  mart: select count(*) over w as a, b, s from @t1 window w as (partition by a rows current row)
  test: {holds: a <= 1}
  gives: [kept]
  code: window_function
a right join after a comma pads only the table beside it:
  mart: select t.a, u.b, v.s from @t1 t, @t2 u right join @t3 v on u.a = v.a
  test: {not_null: a}
  gives: [moved, "t1: a is not null where it has a match in raw.t3"]

a field of a struct that is built is its expression:
  packed: "select {'x': b + 1, 'y': s} as g from @t1"
  mart: select g.X as a from @packed
  test: {not_null: a}
  gives: [moved, "t1: b is not null"]
a field that is named after its column keeps that name:
  packed: select struct_pack(n) as g from (select a * 2 as n from @t1) t
  mart: select g['n'] as a from @packed
  test: {unique: a}
  gives: [moved, "t1: a is unique"]
a struct inside a struct is opened too:
  mart: "select g.p.x as a from (select {'p': {'x': b}} as g from @t1) t"
  test: {holds: a > 0}
  gives: [moved, "t1: b > 0"]
a struct's star gives its fields:
  packed: "select {'x': b, 'y': s} as g from @t1 where a > 1"
  mart: select g.* from @packed
  test: {not_null: y}
  gives: [moved, "t1: s is not null where a > 1"]
a struct of NULLs is not NULL:
  mart: "select {'x': a, 'y': s} as g from @t1"
  test: {not_null: g}
  gives: [proven]
each field of a NULL struct is NULL:
  mart: "select g.x as a from (select case when b > 1 then {'x': 1} end as g from @t1) t"
  test: {not_null: a}
  gives: [moved, "t1: b > 1", "t1: b is not null"]
a left join pads a struct with NULL, whatever its fields are:
  packed: "select a, {'x': 1} as g from @t2"
  mart: select r.g.x as a from @t1 l left join @packed r on l.b = r.a
  test: {not_null: a}
  gives: [moved, "t1: b has a match in raw.t2.a", "t1: b is not null"]
a field passes a union whose structs line up:
  unioned: "select {'x': a, 'y': s} as g from @t1 union all select {'x': b, 'y': null} from @t2"
  mart: select g.x as a from @unioned
  test: {not_null: a}
  gives: [moved, "t1: a is not null", "t2: b is not null"]
a field stops at a union whose structs have another order:
  unioned: "select {'x': a, 'y': b} as g from @t1 union all select {'y': a, 'x': b} from @t2"
  mart: select g.x as a from @unioned
  test: {not_null: a}
  gives: [moved, "unioned: g.x is not null"]
a field of a cast is not the field that went in:
  mart: "select g.x as a from (select cast({'x': b / 2} as struct(x int)) as g from @t1) t"
  test: {holds: a >= 1}
  gives: [moved, "t1: cast({'x': b / 2} as struct(x int)).x >= 1"]
a key whose match is known is still cast behind its filter:
  stg: select cast(t.s as json) ->> '$' as a, t.b, t.s from @t1 t where t.s similar to '[0-9]'
  mart: select l.a, r.b, r.s from @stg l join @stg r on l.a = r.a
  test: {holds: b > 0}
  gives: [moved, "t1: b > 0 where s similar to '[0-9]' and (cast(s as json) ->> '$') is not null"]
