# Each case starts from the rows in lab.py. `add` runs before the build, and `then` after it.
# `fails` is the test's SQL, or a condition on the last model. `blames` has exactly the reported ids.
# Each of `says` is in a reason, or in why a trace stopped. `only` names the only dialects.

a null behind a filter:
  models: {m: select amount as total from @orders where status = 'paid'}
  add: insert into raw.orders values (7, 1, 'paid', null, '7', 7), (8, 1, 'open', null, '8', 8)
  fails: total is null
  blames: {orders: [7]}
  says: [amount is null]
the null operand, and not the other:
  models: {m: select o.amount + r.refunded as v from @orders o join @refunds r on r.order_id = o.id}
  add: insert into raw.refunds values (4, 3, null)
  fails: v is null
  blames: {refunds: [4]}
the branch of a case that was taken:
  models:
    m: >
      select case when o.status = 'open' then r.refunded else o.amount end as v
      from @orders o join @refunds r on r.order_id = o.id
  add: insert into raw.refunds values (4, 4, -1), (5, 3, -1)
  fails: not (v >= 0)
  blames: {refunds: [4]}
  says: [refunded < 0]
a constant of one branch:
  models: {m: "select amount from @orders union all select null as amount from @refunds r join @orders o on o.id = r.order_id where r.id = 2"}
  fails: amount is null
  blames: {refunds: [2]}
  says: [gets a constant]
  place: models/m.sql:1
a null value and a missing match:
  models: {m: "select o.id, c.name from @orders o left join @customers c on c.id = o.customer_id"}
  add: |
    insert into raw.customers values (4, null, false), (5, null, false);
    insert into raw.orders values (7, 4, 'paid', 1, '7', 7), (8, 99, 'paid', 1, '8', 8), (9, null, 'paid', 1, '9', 9)
  fails: name is null
  blames: {customers: [4], orders: [8, 9]}
  says: [name is null, customer_id has no match in raw.customers]
a partner that a filter removed:
  models: {dim: select id from @customers where not deleted, m: select * from @orders}
  add: |
    insert into raw.customers values (4, 'Di', true), (5, 'Ed', true), (6, 'Flo', null);
    insert into raw.orders values (7, 4, 'paid', 1, '7', 7), (8, 99, 'paid', 1, '8', 8), (9, 6, 'paid', 1, '9', 9)
  fails: &orphans >
    select from_field from (select customer_id as from_field from @m where customer_id is not null) c
    left join (select id as to_field from @dim) p on c.from_field = p.to_field where p.to_field is null
  blames: {customers: [4, 6], orders: [8]}
  says: [the filter not deleted in dim]
a null whose fallback has no match:
  models:
    m: >
      select coalesce(r.refunded, o.amount) as v
      from @refunds r left join @orders o on o.id = r.order_id and o.status = 'paid'
  add: insert into raw.refunds values (4, 4, null), (5, 4, 1)
  fails: v is null
  blames: {orders: [4], refunds: [4]}
  says: [refunded is null, a match is missing]
rows that would repeat even with their partner:
  models:
    m: select o.id from @refunds r left join @orders o on o.id = r.order_id and o.amount > 100
  fails: select id from @m group by id having count(*) > 1
  blames: {orders: [1], refunds: [1, 2]}
  says: ["order_id is repeated, so a join in m would fan out"]
a key that a model gives to all its rows:
  models:
    dim: select id from @customers
    typed: select o.id, 99 as customer_id from @orders o join @refunds r on r.id = o.id
    m: select * from @typed where id > 1
  stored: {typed: table}
  fails: *orphans
  blames: {typed: [2, 3]}
  says: ["customer_id is always 99, which has no match in dim"]
  place: models/typed.sql:1
a key that one branch gives to its rows:
  models:
    dim: select id from @customers
    m: select id, customer_id from @orders union all select id, 99 from @refunds
  fails: *orphans
  blames: {refunds: [1, 2, 3]}
a stored key that is not the constant of its model:
  models: {dim: select id from @customers, m: "select id, 1 as customer_id from @orders"}
  stored: {m: table}
  then: insert into main.m values (7, 99)
  fails: *orphans
  blames: {m: [7]}
  says: [no longer give these rows]
a partner that a join removed:
  models:
    dim: select distinct o.id from @orders o join @customers c on c.id = o.customer_id
    m: select id, order_id as customer_id from @refunds
  add: |
    insert into raw.orders values (7, 99, 'paid', 1, '7', 7);
    insert into raw.refunds values (4, 7, 1)
  fails: *orphans
  blames: {orders: [7]}
  says: [fails the join with raw.customers]
a partner that came after the build:
  models: {dim: select id from @customers, m: select * from @orders}
  stored: {dim: table}
  add: insert into raw.orders values (7, 4, 'paid', 1, '7', 7)
  then: insert into raw.customers values (4, 'Di', false)
  fails: *orphans
  blames: {customers: [4]}
  says: [has not loaded it]
not exists:
  models: {m: select * from @orders}
  add: insert into raw.orders values (7, 99, 'paid', 1, '7', 7)
  fails: select * from @m m where not exists (select 1 from @customers c where c.id = m.customer_id)
  blames: {orders: [7]}
  says: [has no match]
not in:
  models: {dim: select id from @customers where not deleted, m: select * from @orders}
  add: |
    insert into raw.customers values (4, 'Di', true);
    insert into raw.orders values (7, 4, 'paid', 1, '7', 7)
  fails: select * from @m where customer_id not in (select id from @dim)
  blames: {customers: [4]}
a correlated scalar subquery:
  models: {m: "select o.id, (select sum(refunded) from @refunds r where r.order_id = o.id) as v from @orders o"}
  add: insert into raw.refunds values (4, 2, 900)
  fails: v > 100
  blames: {refunds: [3, 4]}
a lateral join:
  only: [duckdb, postgres]
  models:
    m: >
      select o.id, x.v from @orders o,
      lateral (select refunded + 1 as v from @refunds r where r.order_id = o.id) x
  add: insert into raw.refunds values (4, 1, -9), (5, 99, -9)
  fails: v < 0
  blames: {refunds: [4]}
a lateral join that fans out:
  only: [duckdb, postgres]
  models: {m: "select o.id from @orders o, lateral (select refunded from @refunds r where r.order_id = o.id) x"}
  fails: select id from @m group by id having count(*) > 1
  blames: {refunds: [1, 2]}
a full join:
  models: {m: "select o.status from @orders o full join @refunds r on r.order_id = o.id"}
  add: insert into raw.refunds values (4, 99, 1)
  fails: status is null
  blames: {refunds: [4]}
a join that fans out:
  models: {m: "select o.id from @orders o\njoin @customers c on c.id = o.customer_id"}
  add: insert into raw.customers values (2, 'Bob', false), (7, 'X', false), (7, 'Y', false)
  fails: &unique select id, count(*) as n from @m where id is not null group by id having count(*) > 1
  blames: {customers: [2]}
  says: ["id is repeated, so a join in m fans out"]
  place: models/m.sql:2
a doubled customer behind a group:
  models:
    m: >
      select o.customer_id as id, c.name, sum(o.amount) as total
      from @orders o join @customers c on c.id = o.customer_id group by 1, 2
  add: insert into raw.customers values (2, 'Bob', false)
  fails: *unique
  blames: {customers: [2]}
  says: [name differs]
a doubled customer behind a distinct:
  models: {m: "select distinct o.customer_id as id, c.name from @orders o join @customers c on c.id = o.customer_id"}
  add: insert into raw.customers values (2, null, false)
  fails: *unique
  blames: {customers: [2]}
a key of both sides:
  models: {m: "select o.amount + r.refunded as id from @orders o join @refunds r on r.order_id = o.id"}
  add: insert into raw.refunds values (4, 3, -95)
  fails: *unique
  blames: {orders: [2, 3], refunds: [3, 4]}
null keys that repeat:
  models: {m: "select customer_id, code from @orders"}
  add: insert into raw.orders values (7, null, 'paid', 1, 'x', 7), (8, null, 'paid', 1, 'x', 8), (9, null, 'paid', 1, 'y', 9)
  fails: select customer_id, code from @m group by 1, 2 having count(*) > 1
  blames: {orders: [7, 8]}
branches that share a key:
  models: {m: select id from @orders union all select id + 5 from @refunds}
  fails: *unique
  blames: {orders: [6], refunds: [1]}
  says: [another branch]
except:
  models: {m: select customer_id from @orders except select id from @customers}
  add: insert into raw.orders values (7, 99, 'paid', 1, '7', 7)
  fails: customer_id > 0
  blames: {orders: [7]}
one row of a sum:
  models: {m: "select customer_id, sum(amount) as total from @orders where status = 'paid' group by 1"}
  stored: {m: table}
  add: insert into raw.orders values (7, 2, 'paid', -9000, '7', 7), (8, 3, 'paid', -1, '8', 8)
  fails: total < 0
  blames: {orders: [7]}
all of a sum, the largest first:
  models: {m: "select customer_id, sum(amount) as total from @orders group by 1"}
  add: insert into raw.orders values (7, 1, 'paid', 2000, '7', 7), (8, 1, 'paid', 400, '8', 8)
  fails: total > 1000
  blames: {orders: [3, 6, 7, 8]}
  order: [7, 6, 8, 3]
the group of a null key:
  models: {m: "select customer_id, count(*) as n from @orders group by 1"}
  add: insert into raw.orders values (7, null, 'a', 1, '7', 7), (8, null, 'a', 1, '8', 8), (9, null, 'a', 1, '9', 9)
  fails: n > 2
  blames: {orders: [7, 8, 9]}
the row that max picked:
  models:
    top: select order_id, max(refunded) as most from @refunds group by 1
    m: select o.amount - t.most as v from @orders o join @top t on t.order_id = o.id
  add: insert into raw.refunds values (4, 1, 900)
  fails: v < 0
  blames: {orders: [1], refunds: [4]}
a rollup:
  models: {m: "select status, customer_id, sum(amount) as total from @orders group by rollup (status, customer_id)"}
  fails: total = 1700
  blames: {orders: [1, 2, 3, 5, 6]}
the winner of a dedupe:
  models:
    m: >
      with ranked as (
        select *, row_number() over (partition by customer_id order by version desc) as n from @orders
      ) select amount from ranked where n = 1
  add: insert into raw.orders values (7, 1, 'paid', null, '7', 7), (8, 2, 'paid', null, '8', 0)
  fails: amount is null
  blames: {orders: [7]}
a tie is a superset:
  models:
    m: >
      select amount from (
        select *, row_number() over (partition by customer_id order by version desc) as n from @orders
      ) ranked where n = 1
  add: insert into raw.orders values (7, 1, 'paid', null, '7', 7), (8, 1, 'paid', null, '8', 7)
  fails: amount is null
  blames: {orders: [7, 8]}
  superset: true
the previous row:
  models: {m: "select amount - lag(amount) over (partition by customer_id order by id) as v from @orders"}
  add: insert into raw.orders values (7, 1, 'paid', 5, '7', 7), (8, 1, 'paid', 6, '8', 8)
  fails: v < 0
  blames: {orders: [6, 7]}
a moving frame:
  models: {m: "select id, sum(amount) over (order by id rows between 2 preceding and 1 preceding) as v from @orders"}
  fails: v = 700
  blames: {orders: [3, 4]}
one row of a running total:
  models: {m: "select id, sum(amount) over (order by id) as v from @orders"}
  add: insert into raw.orders values (7, 1, 'paid', -9000, '7', 7), (8, 1, 'paid', 1, '8', 8)
  fails: v < 0
  blames: {orders: [7]}
a limit:
  models: {m: select status from @orders order by amount desc limit 2}
  fails: status = 'paid'
  blames: {orders: [5, 6]}
an element in the select list:
  only: [duckdb, postgres]
  models: {m: "select id, unnest(string_to_array(code, ',')) as part from @orders"}
  add: insert into raw.orders values (7, 1, 'paid', 1, 'a,x', 7)
  fails: part = 'x'
  blames: {orders: [7]}
an unnest that repeats a key:
  only: [duckdb, postgres]
  models: {m: "select o.id, u.part from @orders o cross join unnest(string_to_array(o.code, ',')) as u(part)"}
  add: insert into raw.orders values (7, 1, 'paid', 1, 'a,x', 7)
  fails: *unique
  blames: {orders: [7]}
  says: [code gives several rows]
a function that nobody declares:
  only: [duckdb]
  models: {m: "select main.halved(amount) as v from @orders"}
  add: create or replace macro main.halved(x) as x // 2
  fails: v = 150
  blames: {orders: [3]}
a pivot:
  only: [duckdb]
  models:
    m: >
      select * from (select customer_id, status, amount from @orders)
      pivot (sum(amount) for status in ('paid', 'open'))
  fails: open = 400
  blames: {orders: [1, 4]}
  superset: true
a recursive CTE beside the fault:
  only: [duckdb, postgres]
  models:
    m: >
      with recursive days(n) as (select 1 union all select n + 1 from days where n < 3)
      select o.amount from @orders o join days on days.n = o.id
  fails: amount > 150
  blames: {orders: [2, 3]}
a recursive CTE in the way:
  only: [duckdb, postgres]
  models:
    m: >
      with recursive r as (select id from @customers union select id + 1 from r where id < 4)
      select id from r
  fails: id > 3
  blames: {m: [4]}
  says: [is recursive]
an ephemeral model:
  models: {e: "select id, amount * 2 as v from @orders", m: select v from @e where id > 1}
  stored: {e: ephemeral}
  fails: v < 500
  blames: {orders: [2]}
a cast that a filter protects:
  models: {m: "select cast(code as integer) as n from @orders where status = 'paid'"}
  stored: {m: table}
  add: insert into raw.orders values (7, 1, 'open', 1, 'n/a', 7), (8, 1, 'paid', 1, '-1', 8)
  fails: n < 0
  blames: {orders: [8]}
values that are SQL or Jinja:
  models: {m: "select name, count(*) as n from @customers group by 1"}
  add: >
    insert into raw.customers values (4, 'x'') or 1=1 --', false), (5, 'x'') or 1=1 --', false),
    (6, '{{ 1/0 }} \', false), (7, '{{ 1/0 }} \', false), (8, '', false), (9, '', false)
  only: [duckdb, postgres, trino]
  fails: n > 1
  blames: {customers: [4, 5, 6, 7, 8, 9]}
keys that no literal equals:
  models: {m: "select cast(amount as real) / cast(7 as real) as k, count(*) as n from @orders group by 1"}
  add: insert into raw.orders values (7, 1, 'paid', 100, '7', 7)
  fails: n > 1
  blames: {orders: [1, 7]}
a row that was never loaded:
  models: {m: "select id, amount, current_timestamp as loaded_at from @orders"}
  only: [duckdb, postgres]
  stored: {m: incremental}
  add: insert into raw.orders values (7, 1, 'paid', null, '7', 7)
  then: insert into raw.orders values (8, 1, 'paid', null, '8', 0)
  fails: amount is null
  blames: {orders: [7]}
one row corrected, and another gone bad:
  only: [duckdb, postgres]
  models: {inc: "select id, amount from @orders", m: select amount from @inc}
  stored: {inc: incremental}
  add: insert into raw.orders values (7, 1, 'paid', null, '7', 7), (8, 1, 'paid', null, '8', 8)
  then: update raw.orders set amount = case id when 7 then 1 end where id in (1, 7)
  fails: amount is null
  blames: {inc: [7], orders: [8]}
  says: [no longer give these rows]
a row that was appended twice:
  models: {m: "select id, amount from @orders"}
  stored: {m: incremental}
  then: insert into main.m values (2, 200)
  fails: *unique
  blames: {m: [2]}
a snapshot's own column:
  only: [duckdb, postgres]
  models: {m: "select id, amount from @orders"}
  stored: {m: snapshot}
  then: |
    alter table main.m add column dbt_valid_to date;
    insert into main.m values (2, 150, date '1999-01-01')
  fails: dbt_valid_to < date '2000-01-01'
  blames: {m: [2]}
  says: [does not come from its SQL]
the current rows of a snapshot:
  only: [duckdb, postgres]
  models: {snap: "select id, amount from @orders", m: select amount from @snap where dbt_valid_to is null}
  stored: {snap: snapshot, m: ephemeral}
  then: alter table main.snap add column dbt_valid_to date
  fails: amount > 500
  blames: {orders: [6]}
a cast that fails:
  models:
    stg: select id, cast(code as integer) as n from @orders where status = 'paid'
    m: select sum(n) as n from @stg
  stored: {m: table}
  add: insert into raw.orders values (7, 1, 'paid', 1, 'n/a', 7), (8, 1, 'open', 1, '?', 8), (9, 1, 'paid', 1, null, 9)
  blames: {orders: [7]}
  says: [code cannot be cast to int in stg]
a date that does not exist:
  only: [duckdb, postgres]
  models: {m: "select case when id > 6 then cast('2024-02-' || code as date) end as day from @orders"}
  stored: {m: table}
  add: insert into raw.orders values (7, 1, 'paid', 1, '31', 7), (8, 1, 'paid', 1, '28', 8), (0, 1, 'paid', 1, 'x', 0)
  blames: {orders: [7]}
  superset: [postgres]
a division by zero:
  only: [postgres, trino]
  models: {m: "select o.amount / r.refunded as v from @orders o join @refunds r on r.order_id = o.id"}
  stored: {m: table}
  add: insert into raw.refunds values (4, 1, 0), (5, 99, 0)
  blames: {refunds: [4]}
  says: ["refunded = 0, and m divides by it"]
the value that a coalesce took:
  models: {m: "select coalesce(r.refunded, o.amount) as v from @orders o left join @refunds r on r.order_id = o.id"}
  add: |
    insert into raw.refunds values (4, 3, -1);
    insert into raw.orders values (7, 1, 'paid', -1, '7', 7)
  fails: v < 0
  blames: {refunds: [4], orders: [7]}
a count of the rows that meet a condition:
  models: {m: "select customer_id, count(case when status = 'open' then 1 end) as n from @orders group by 1"}
  fails: n > 0
  blames: {orders: [4]}
a ratio that one row alone cannot give:
  models: {m: "select customer_id, sum(amount) / sum(version) as v from @orders group by 1"}
  add: insert into raw.orders values (7, 9, 'paid', -10, '7', 0), (8, 9, 'paid', -10, '8', 2)
  fails: v < 0
  blames: {orders: [7, 8]}
the first row under lag:
  models: {m: "select lag(amount) over (partition by status order by id) as v from @orders"}
  add: update raw.orders set amount = null where id = 2
  only: [duckdb, postgres]
  fails: v is null
  blames: {orders: [1, 2, 4]}
a summed row that changed after the build:
  only: [duckdb, postgres]
  models: {stg: "select id, status, amount from @orders", m: "select status, sum(amount) as v from @stg group by 1"}
  stored: {stg: table}
  then: update raw.orders set amount = 1 where id = 4
  fails: v = 400
  blames: {stg: [4]}
a view's bad column that the model does not read:
  models:
    stg: select cast(code as integer) as n, cast(status as integer) as unread from @orders
    m: select sum(n) as n from @stg
  stored: {m: table}
  add: insert into raw.orders values (7, 1, '1', 1, 'n/a', 7)
  blames: {orders: [7]}
a cast that a coalesce does not reach:
  models: {m: "select coalesce(amount, cast(code as integer)) as n from @orders"}
  stored: {m: table}
  add: insert into raw.orders values (7, 1, 'paid', 1, 'x', 7), (8, 1, 'paid', null, 'y', 8)
  blames: {orders: [8]}
text that is no time:
  only: [duckdb]
  models: {m: "select strptime(code, '%d') as day from @orders"}
  stored: {m: table}
  add: insert into raw.orders values (7, 1, 'paid', 1, 'x', 7)
  blames: {orders: [7]}
  says: [cannot be read as a time]
a doubled customer that inflates a sum:
  models:
    joined: "select o.id, o.amount, c.name from @orders o\njoin @customers c on c.id = o.customer_id"
    m: select name, sum(amount) as total from @joined group by 1
  stored: {joined: table, m: table}
  add: insert into raw.customers values (1, 'Ana', false), (2, 'Bo', false)
  fails: total > 1000
  blames: {customers: [1]}
  says: ["id is repeated, so a join in joined fans out"]
  place: models/joined.sql:2
a group that is too large even without its repeats:
  models:
    m: >
      select c.id, sum(o.amount) as total
      from @orders o join @customers c on c.id = o.customer_id group by 1
  add: insert into raw.customers values (1, 'Ana', false), (2, 'Bo', false)
  fails: total > 800
  blames: {customers: [2], orders: [3, 6]}
a doubled customer that inflates a count:
  models: {m: "select c.id, count(*) as n from @customers c join @orders o on c.id = o.customer_id group by 1"}
  add: insert into raw.customers values (1, 'Ana', false)
  fails: n > 3
  blames: {customers: [1]}
many orders of one customer are no fan-out:
  models: {m: "select c.id, count(*) as n from @orders o join @customers c on c.id = o.customer_id group by 1"}
  add: insert into raw.orders values (7, 1, 'paid', 1, '7', 7)
  fails: n > 2
  blames: {customers: [1], orders: [3, 6, 7]}
  says: [goes into count(*) > 2]
two totals that a fan-out sets apart:
  models: {m: "select o.amount from @orders o left join @refunds r on r.order_id = o.id"}
  fails: select 1 as one where (select sum(amount) from @m) <> (select sum(amount) from @orders)
  blames: {refunds: [1, 2]}
row counts that a doubled row and a lost row set apart:
  models: {m: "select o.id from @orders o join @customers c on c.id = o.customer_id"}
  stored: {m: table}
  add: |
    insert into raw.customers values (1, 'Ana', false), (4, 'Di', false);
    insert into raw.orders values (7, 99, 'paid', 1, '7', 7)
  fails: &equal_rowcount >
    with a as (select 1 as k, count(*) as count_a from @m group by 1),
    b as (select 1 as k, count(*) as count_b from @orders group by 1),
    final as (select abs(count_a - count_b) as diff_count from a full join b on a.k = b.k)
    select * from final
  fail_calc: &diff_count sum(coalesce(diff_count, 0))
  blames: {customers: [1], orders: [7]}
  says: [fans out, has no match in raw.customers]
row counts that a filter sets apart:
  models: {m: select id from @orders where status = 'paid'}
  fails: *equal_rowcount
  fail_calc: *diff_count
  blames: {orders: [4]}
  says: [fails the filter status = 'paid' in m]
row counts of tables that have nothing in common:
  models: {m: "select r.id from @refunds r left join @customers c on c.id = r.id"}
  fails: *equal_rowcount
  fail_calc: *diff_count
  blames: {orders: [1, 2, 3, 4, 5, 6], refunds: [1, 2, 3]}
  superset: true
a sum under its floor:
  models: {m: "select customer_id, sum(amount) as total from @orders group by 1"}
  add: insert into raw.orders values (7, 1, 'paid', -450, '7', 7), (8, 1, 'paid', 20, '8', 8)
  fails: total < 500
  blames: {orders: [7]}
  says: [amount < 0]
a sum that is too small with no row at fault:
  models: {m: "select customer_id, sum(amount) as total from @orders group by 1"}
  fails: total < 600
  blames: {orders: [1, 4]}
  says: [amount goes into sum(amount) < 600]
a maximum that is too low:
  models: {m: "select max(version) as latest from @orders"}
  fails: latest < 100
  blames: {orders: [6]}
  says: [max(version) < 100]
the winner of arg_max:
  only: [duckdb, trino]
  models: {m: "select customer_id, max_by(amount, version) as v from @orders group by 1"}
  add: insert into raw.orders values (7, 1, 'paid', -5, '7', 7), (8, 1, 'paid', -9, '8', 0), (9, 1, 'paid', -5, '9', 1)
  fails: v < 0
  blames: {orders: [7]}
a row that came after its sum was stored:
  models: {m: "select customer_id, sum(amount) as total from @orders group by 1"}
  stored: {m: table}
  add: insert into raw.orders values (7, 1, 'paid', -1000, '7', 7)
  then: insert into raw.orders values (8, 1, 'paid', -5000, '8', 8)
  fails: total < 0
  blames: {orders: [7]}
several rows that came after their sum was stored:
  models: {m: "select customer_id as id, sum(amount) as total from @orders group by 1"}
  stored: {m: table}
  add: insert into raw.orders values (7, 1, 'paid', -1000, '7', 7)
  then: insert into raw.orders values (8, 1, 'paid', -5000, '8', 8), (9, 1, 'paid', 1, '9', 9)
  fails: total < 0
  blames: {m: [1], orders: [7, 8]}
  superset: true
a sum that cannot be cast:
  only: [duckdb]
  models: {m: "select customer_id, sum(amount)::decimal(6, 2) as total from @orders group by 1"}
  stored: {m: table}
  add: insert into raw.orders values (7, 1, 'paid', 1000000, '7', 7)
  blames: {orders: [3, 6, 7]}
  says: ["amount goes into sum(amount), which cannot be cast to decimal(6, 2)"]
malformed JSON, and a cast of what it holds:
  only: [duckdb]
  models: {m: "select (code ->> 'a')::int as n, json_extract_string(status, '$.a') from @orders where id > 6"}
  stored: {m: table}
  add: >
    insert into raw.orders values
    (7, 1, '{}', 1, '{"a":"x"}', 7), (8, 1, '{}', 1, '{oops', 8), (9, 1, '{', 1, '{}', 9), (10, 1, null, 1, '{}', 9)
  blames: {orders: [7, 8, 9]}
  says: [code cannot be read as JSON, status cannot be read as JSON, cannot be cast to int]
a cast to a list:
  only: [duckdb]
  models: {m: "select id,\nstring_split(code, ',')::int[] as parts from @orders"}
  stored: {m: table}
  add: insert into raw.orders values (7, 1, 'paid', 1, '1,x', 7)
  blames: {orders: [7]}
  place: models/m.sql:2
an overflow:
  only: [duckdb]
  models: {m: "select amount * version + 1 as v from @orders"}
  stored: {m: table}
  add: insert into raw.orders values (7, 1, 'paid', 2000000000, '7', 7)
  blames: {orders: [7]}
  says: ["amount * version, which raises an error in m"]
a bad row that the reader of a view filters out:
  models:
    stg: select cast(code as integer) as n, status as state from @orders
    m: select * from @stg where state = 'paid' and n > 0
  stored: {m: table}
  add: insert into raw.orders values (7, 1, 'paid', 1, 'x', 7), (8, 1, 'open', 1, 'y', 8)
  blames: {orders: [7]}
totals inside a function that nobody declares:
  only: [duckdb]
  models: {m: "select customer_id, sum(amount) / sum(version) as v from @orders group by 1"}
  add: insert into raw.orders values (7, 9, 'paid', 1, '7', 0)
  fails: not isfinite(v)
  blames: {orders: [7]}
  says: [isfinite(sum(amount) / sum(version))]
a missing match in a CTE:
  models:
    m: >
      with c as (select * from @customers)
      select c.name from @orders o left join c on c.id = o.customer_id
  add: insert into raw.orders values (7, 99, 'paid', 1, '7', 7)
  fails: name is null
  blames: {orders: [7]}
  says: [has no match in raw.customers]
the null operand of a concatenation:
  models: {m: "select upper(c.name || ' ' || o.code) as v from @orders o join @customers c on c.id = o.customer_id"}
  add: insert into raw.orders values (7, 3, 'paid', 1, null, 7)
  fails: v is null
  blames: {orders: [7]}
  says: [code is null]
a doubled customer that inflates a window's sum:
  models: {m: "select sum(o.amount) over (partition by c.id) as v from @orders o join @customers c on c.id = o.customer_id"}
  add: insert into raw.customers values (1, 'Ana', false)
  fails: v > 1000
  blames: {customers: [1]}
a row that came after a minimum was stored:
  models: {m: "select customer_id as id, min(amount) as least_amount from @orders group by 1"}
  stored: {m: table}
  add: insert into raw.orders values (7, 1, 'paid', -2, '7', 7)
  then: insert into raw.orders values (8, 1, 'paid', -9, '8', 8)
  fails: least_amount < 0
  blames: {m: [1], orders: [7, 8]}
  superset: true
an error in a function that nobody declares:
  only: [duckdb]
  models: {m: "select json_array_length(code) as n from @orders"}
  stored: {m: table}
  add: insert into raw.orders values (7, 1, 'paid', 1, '[x', 7)
  blames: {orders: [7]}
