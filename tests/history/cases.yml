# Each case is a pipeline over t1, t2 and t3. Their columns are a (a key) and b (integers), s (text),
# m (the timestamp of the row's last change) and v (a version that counts up).
# Models are Jinja, in the order that they are built. One with a `strategy` is a snapshot, and one
# with `insert_overwrite` makes the adapter Spark's. `sources` gives configs: {t1: {event_time: m}}.
# `test` stands on the last model; `given` are tests elsewhere. `gives` is its status, or a list of
# its status and its rules. `code` and `rests_on` (names, sorted) are compared if they are there.
# Every case is compiled before and after its first build, and played on random histories.

# Row rules, and the filters that pick a batch

a watermark guards the rule:
  mart: |
    {{ config(materialized='incremental') }}
    select a, b, s, m, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  test: {not_null: b}
  gives:
    - moved
    - "t1: b is not null where (v > (select max(v) from mart), if the run of mart is incremental)"
  rests_on: [mart]
with no filter every row is in the batch:
  mart: |
    {{ config(materialized='incremental', unique_key='a') }}
    select a, b from @t1
  test: {not_null: b}
  gives:
    - moved
    - "t1: b is not null"
a look-back is kept as it is written:
  mart: |
    {{ config(materialized='incremental', unique_key='a') }}
    select a, b, m from @t1 where s = 'x'
    {% if is_incremental() %} and m >= (
      select max(m) -- the newest
      from {{ this }}
    ) - interval '1 day' {% endif %}
  test: {not_null: b}
  gives:
    - moved
    - "t1: b is not null where s = 'x' and (m >= (select max(m) from mart) - interval '1 day', if the run of mart is incremental)"
a watermark follows a renamed column:
  stg: select a, b * 2 as total, v as version from @t1
  mart: |
    {{ config(materialized='incremental') }}
    select * from @stg
    {% if is_incremental() %} where version > (select coalesce(max(t.version), 0) from {{ this }} t) {% endif %}
  test: {holds: total >= 0}
  gives:
    - moved
    - "t1: b >= 0 where (v > (select coalesce(max(t.version), 0) from mart t), if the run of mart is incremental)"
not in keeps its NULLs:
  mart: |
    {{ config(materialized='incremental') }}
    select a, b from @t1
    {% if is_incremental() %} where a not in (select a from {{ this }}) {% endif %}
  test: {not_null: b}
  gives: moved
not exists reads the stored table:
  mart: |
    {{ config(materialized='incremental') }}
    select a, b from @t1 o
    {% if is_incremental() %} where not exists (select 1 from {{ this }} t where t.a = o.a) {% endif %}
  test: {not_null: b}
  gives:
    - moved
    - "t1: b is not null where (a has no match in mart.a, if the run of mart is incremental)"
a left join to the stored table gives a test for each kind of run:
  mart: |
    {{ config(materialized='incremental') }}
    select o.a, o.b from @t1 o
    {% if is_incremental() %} left join {{ this }} t on t.a = o.a where t.a is null {% endif %}
  test: {not_null: b}
  gives:
    - moved
    - "t1: b is not null where the run of mart is full"
    - "t1: b is not null where the run of mart is incremental and (a has no match in mart.a)"
a full run has a filter of its own:
  mart: |
    {{ config(materialized='incremental') }}
    select a, b, v from @t1 where
    {% if is_incremental() %} v > (select max(v) from {{ this }}) {% else %} s = 'x' {% endif %}
  test: {not_null: b}
  gives:
    - moved
    - "t1: b is not null where (v > (select max(v) from mart), if the run of mart is incremental; else s = 'x')"
a filter in a join's input moves into its match:
  mart: |
    {{ config(materialized='incremental') }}
    with new as (select * from @t2
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %})
    select o.a, o.b, new.v from @t1 o join new on new.a = o.a
  test: {not_null: b}
  gives:
    - moved
    - "t1: b is not null where a has a match in raw.t2.a (with (t2.v > (select max(v) from mart), if the run of mart is incremental))"
a watermark in a CTE of its own:
  mart: |
    {{ config(materialized='incremental') }}
    with {% if is_incremental() %} latest as (select max(v) as v from {{ this }}), {% endif %}
    rows as (select a, b, v from @t1
    {% if is_incremental() %} where v > (select v from latest) {% endif %}) select * from rows
  test: {not_null: b}
  gives:
    - moved
    - "t1: b is not null where (v > (select v from (select max(v) as v from mart) latest), if the run of mart is incremental)"
a watermark for each key stops the rule:
  mart: |
    {{ config(materialized='incremental') }}
    select a, b, v from @t1 o
    {% if is_incremental() %} where v > (select max(t.v) from {{ this }} t where t.a = o.a) {% endif %}
  test: {not_null: b}
  gives: kept
  code: subquery
a window on the clock leaves out its edge:
  mart: |
    {{ config(materialized='incremental', unique_key='a') }}
    select a, b, m from @t1 {% if is_incremental() %} where m >= current_date - 3 {% endif %}
  test: {not_null: b}
  gives:
    - partial
    - "t1: b is not null where (m >= cast(current_timestamp + interval '1' hour as date) - 3, if the run of mart is incremental)"
  code: varies_by_run
an upper bound on the clock is tested as it is now:
  mart: |
    {{ config(materialized='incremental', unique_key='a') }}
    select a, b, m from @t1 where m < now() - interval '1 hour'
  test: {not_null: b}
  gives:
    - partial
    - "t1: b is not null where m < now() - interval '1 hour'"
  code: varies_by_run
a clock that wraps around stops the rule:
  mart: |
    {{ config(materialized='incremental', unique_key='a') }}
    select a, b, v from @t1
    {% if is_incremental() %} where v > extract(hour from current_timestamp) {% endif %}
  test: {not_null: b}
  gives: kept
  code: varies_by_run
branches with other columns are tested apart:
  mart: |
    {{ config(materialized='incremental') }}
    select a, v, {% if is_incremental() %} b {% else %} coalesce(b, 0) {% endif %} as b
    from @t1 {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  test: {not_null: b}
  gives:
    - moved
    - "t1: b is not null where the run of mart is incremental and (v > (select max(v) from mart))"
a value is stored in the type of the full run:
  mart: |
    {{ config(materialized='incremental') }}
    select a, {% if is_incremental() %} b / 4 {% else %} 1 {% endif %} as b from @t1 where b > 0
  test: {holds: b > 0}
  gives: kept
which keeps it from being NULL:
  mart: |
    {{ config(materialized='incremental') }}
    select a, {% if is_incremental() %} b * 0.25 {% else %} 1 {% endif %} as b from @t1 where b > 0
  test: {not_null: b}
  gives: proven
rows that are read back from the table stop the rule:
  mart: |
    {{ config(materialized='incremental', unique_key='a') }}
    select a, b from @t1 {% if is_incremental() %} union all select a, b + 1 from {{ this }} {% endif %}
  test: {not_null: b}
  gives: partial
  code: keeps_history
in a chain each table guards the next:
  inc: |
    {{ config(materialized='incremental') }}
    select a, b, s, m, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  mart: |
    {{ config(materialized='incremental') }}
    select * from @inc
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  test: {not_null: b}
  gives:
    - moved
    - "inc: b is not null where (v > (select max(v) from mart), if the run of mart is incremental)"
    - "t1: b is not null where (v > (select max(v) from inc), if the run of inc is incremental) and (v > (select max(v) from mart), if the run of mart is incremental)"
  rests_on: [mart]
in a table is_incremental is false:
  mart: |
    {{ config(materialized='table') }}
    select a, b, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  test: {not_null: b}
  gives: [moved, "t1: b is not null"]
  rests_on: []

a model that is always refreshed keeps nothing:
  mart: |
    {{ config(materialized='incremental', full_refresh=true) }}
    select a, b, v from @t1 {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  test: {not_null: b}
  gives: [moved, "t1: b is not null"]
  rests_on: []

# Induction

what holds of every batch is proven:
  mart: |
    {{ config(materialized='incremental') }}
    select a, coalesce(b, 0) as b, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  test: {not_null: b}
  gives: proven
  rests_on: [mart]
a source's test covers every batch:
  inc: |
    {{ config(materialized='incremental', unique_key='a') }}
    select a, b, s, m, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  mart: select a, b from @inc
  given: [{on: t1, not_null: b}]
  test: {not_null: b}
  gives: covered
  rests_on: [inc]
facts pass a chain and a window on the clock:
  inc: |
    {{ config(materialized='incremental', unique_key='a') }}
    select * from @t1 {% if is_incremental() %} where m >= current_date - 3 {% endif %}
  mart: |
    {{ config(materialized='incremental') }}
    select * from @inc
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  given: [{on: t1, not_null: b}]
  test: {not_null: b}
  gives: covered
  rests_on: [inc, mart]
a parent can be deleted later:
  mart: |
    {{ config(materialized='incremental') }}
    select o.a, o.v from @t1 o join @t2 c on c.a = o.a
    {% if is_incremental() %} where o.v > (select max(v) from {{ this }}) {% endif %}
  test: {relationships: a, to: t2}
  gives: kept
  code: keeps_history
a filtered side of a left join can leave NULLs:
  mart: |
    {{ config(materialized='incremental') }}
    with new as (select * from @t2
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %})
    select o.a, new.b, new.v from @t1 o left join new on new.a = o.a
  given: [{on: t2, not_null: b}, {on: t1, relationships: a, to: t2}, {on: t1, not_null: a}]
  test: {not_null: b}
  gives: moved
a match among stored rows is not a match in the batch:
  inc: |
    {{ config(materialized='incremental') }}
    select a, v from @t2
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  mart: select o.a, o.b from @t1 o where o.a in (select a from @inc)
  test: {not_null: b}
  gives: kept
  code: not_rebuilt_yet

# Partial merges

a column that a merge leaves is tested on new keys:
  mart: |
    {{ config(materialized='incremental', unique_key='a', incremental_strategy='merge', merge_exclude_columns=['b']) }}
    select a, b, s, m, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  test: {not_null: b}
  gives:
    - moved
    - "t1: b is not null where (v > (select max(v) from mart), if the run of mart is incremental) and (a has no match in mart.a, if the run of mart is incremental)"
a merge may take a good row in the place of a bad one:
  mart: |
    {{ config(materialized='incremental', unique_key='a', incremental_strategy='merge') }}
    select a, b from @t1
  test: {not_null: b}
  gives:
    - partial
    - "t1: b is not null where (a is not null and a has no match in raw.t1.a (with t1.b is not null), if the run of mart is incremental)"
but not if the batch has each key once:
  mart: |
    {{ config(materialized='incremental', unique_key='a', incremental_strategy='merge') }}
    select a, b from @t1
  given: [{on: t1, unique: a}]
  test: {not_null: b}
  gives: [moved, "t1: b is not null"]
where no rival can be looked for, new keys are tested:
  mart: |
    {{ config(materialized='incremental', unique_key='a', incremental_strategy='merge') }}
    select a, b from @t1 union all select a, b from @t2
  test: {not_null: b}
  gives:
    - partial
    - "t1: b is not null where (a has no match in mart.a, if the run of mart is incremental)"
    - "t2: b is not null where (a has no match in mart.a, if the run of mart is incremental)"
a column that a merge sets is tested on the whole batch:
  mart: |
    {{ config(materialized='incremental', unique_key='a', incremental_strategy='merge', merge_exclude_columns=['b']) }}
    select a, b, s, m, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  given: [{on: t1, unique: a}]
  test: {not_null: s}
  gives:
    - moved
    - "t1: s is not null where (v > (select max(v) from mart), if the run of mart is incremental)"
columns from two runs are not proven together:
  mart: |
    {{ config(materialized='incremental', unique_key='a', incremental_strategy='merge', merge_update_columns=['v']) }}
    select a, v as b, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  test: {holds: b = v}
  gives: kept
  code: keeps_history
a fact about one column passes a partial merge:
  mart: |
    {{ config(materialized='incremental', unique_key='a', incremental_strategy='merge', merge_exclude_columns=['b']) }}
    select a, b, s, m, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  given: [{on: t1, not_null: b}]
  test: {not_null: b, where: s = 'x'}
  gives: covered
  rests_on: [mart]

# Keys

the key of an upsert is unique if each batch's is:
  mart: |
    {{ config(materialized='incremental', unique_key='a') }}
    select a, b, s, m, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  test: {unique: a}
  gives:
    - moved
    - "t1: a is unique where (v > (select max(v) from mart), if the run of mart is incremental)"
a deduplicated upsert is proven:
  mart: |
    {{ config(materialized='incremental', unique_key='a') }}
    select a, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
    qualify row_number() over (partition by a order by v desc) = 1
  test: {unique: a}
  gives: proven
  rests_on: [mart]
a merge that picks one of two matches repeats only new keys:
  mart: |
    {{ config(materialized='incremental', unique_key='a', incremental_strategy='merge') }}
    select a, b, s, m, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  test: {unique: a}
  gives:
    - moved
    - "t1: a is unique where (v > (select max(v) from mart), if the run of mart is incremental) and (a has no match in mart.a, if the run of mart is incremental)"
a compound key needs no NULLs:
  mart: |
    {{ config(materialized='incremental', unique_key=['a', 'b']) }}
    select a, b, s, m, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  test: {unique_combination: [a, b]}
  gives: partial
  code: keeps_history
a compound key without NULLs is covered:
  mart: |
    {{ config(materialized='incremental', unique_key=['a', 'b']) }}
    select a, b, s, m, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  given: [{on: t1, unique: a}, {on: t1, not_null: a}, {on: t1, not_null: b}]
  test: {unique_combination: [a, b]}
  gives: covered
  rests_on: [mart]
an expression key follows from its columns:
  mart: |
    {{ config(materialized='incremental', unique_key='coalesce(a, 0) + coalesce(b, 0)') }}
    select a, b, s, m, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  test: {unique_combination: [a, b]}
  gives: moved
a merge can make twins of rows that a wider key tells apart:
  mart: |
    {{ config(materialized='incremental', unique_key='a', incremental_strategy='merge') }}
    select distinct a, b from @t1 where a is not null
  test: {unique_combination: [a, b]}
  gives: kept
  code: keeps_history
another key may repeat an old row:
  mart: |
    {{ config(materialized='incremental', unique_key='a') }}
    select a, b, s, m, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  given: [{on: t1, unique: b}]
  test: {unique: b}
  gives: kept
  code: keeps_history
predicates spare old rows with the same key:
  mart: |
    {{ config(materialized='incremental', unique_key='a', incremental_predicates=['b > 1']) }}
    select a, b, s, m, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  given: [{on: t1, unique: a}, {on: t1, not_null: a}]
  test: {unique: a}
  gives: kept
  code: keeps_history
an append is tested against the stored rows too:
  mart: |
    {{ config(materialized='incremental') }}
    select a, b, s, m, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  test: {unique: a}
  gives:
    - moved
    - "t1: (a has no match in mart.a, if the run of mart is incremental) where (v > (select max(v) from mart), if the run of mart is incremental) and a is not null"
    - "t1: a is unique where (v > (select max(v) from mart), if the run of mart is incremental)"
but not if every run appends all of its input:
  mart: |
    {{ config(materialized='incremental') }}
    select a, b from @t1
  test: {unique: a}
  gives: [partial, "t1: a is unique"]
an anti-join keeps an append unique:
  mart: |
    {{ config(materialized='incremental') }}
    select a, b from @t1
    {% if is_incremental() %} where a not in (select a from {{ this }}) {% endif %}
  given: [{on: t1, unique: a}]
  test: {unique: a}
  gives: covered
  rests_on: [mart]
a key that holds the partition is unique after an overwrite:
  mart: |
    {{ config(materialized='incremental', incremental_strategy='insert_overwrite', partition_by=['b']) }}
    select a, b from @t1 where b is not null group by a, b
  test: {unique_combination: [a, b]}
  gives: proven
  rests_on: [mart]
a key can move to another partition:
  mart: |
    {{ config(materialized='incremental', incremental_strategy='insert_overwrite', partition_by=['b']) }}
    select a, b, s, m, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  given: [{on: t1, unique: a}, {on: t1, not_null: a}]
  test: {unique: a}
  gives: kept
  code: keeps_history

# Microbatch

a microbatch is tested on its recent periods:
  sources: {t1: {event_time: m}, t2: {event_time: m}}
  mart: |
    {{ config(materialized='incremental', incremental_strategy='microbatch', event_time='m', batch_size='day', begin='2024-01-01') }}
    select a, b, m from @t1
  test: {not_null: b}
  gives: partial
  code: varies_by_run
facts pass a microbatch:
  sources: {t1: {event_time: m}, t2: {event_time: m}}
  mart: |
    {{ config(materialized='incremental', incremental_strategy='microbatch', event_time='m', batch_size='day', begin='2024-01-01') }}
    select a, b, m from @t1
  given: [{on: t1, not_null: b}]
  test: {not_null: b}
  gives: covered
  rests_on: [mart]
a key can come again in another period:
  sources: {t1: {event_time: m}, t2: {event_time: m}}
  mart: |
    {{ config(materialized='incremental', incremental_strategy='microbatch', event_time='m', batch_size='day', begin='2024-01-01') }}
    select a, b, m from @t1
  given: [{on: t1, unique: a}, {on: t1, not_null: a}]
  test: {unique: a}
  gives: kept
  code: varies_by_run
periods cut both sides of a join:
  sources: {t1: {event_time: m}, t2: {event_time: m}}
  mart: |
    {{ config(materialized='incremental', incremental_strategy='microbatch', event_time='m', batch_size='day', begin='2024-01-01') }}
    select o.a, c.b, o.m from @t1 o left join @t2 c on c.a = o.a
  given: [{on: t2, not_null: b}, {on: t1, relationships: a, to: t2}, {on: t1, not_null: a}]
  test: {not_null: b}
  gives: kept
  code: keeps_history

# Snapshots

a snapshot loads rows that are newer:
  snap: |
    {{ config(unique_key='a', strategy='timestamp', updated_at='m') }}
    select a, b, s, m from @t1
  given: [{on: t1, unique: a}, {on: t1, not_null: a}]
  test: {not_null: b}
  gives:
    - moved
    - "t1: b is not null where (a has no match in snap.a (with snap.dbt_valid_from is null or m is null or snap.dbt_valid_from >= m), if the run of snap is incremental)"
a column that is not checked is tested on changed rows:
  snap: |
    {{ config(unique_key='a', strategy='check', check_cols=['s']) }}
    select a, b, s, m from @t1
  test: {not_null: b}
  gives:
    - partial
    - "t1: b is not null where a is not null and (a has no match in snap.a (with snap.dbt_valid_to is null and snap.s is not distinct from s), if the run of snap is incremental)"
  code: keeps_history
a column that is checked is tested on all rows:
  snap: |
    {{ config(unique_key='a', strategy='check', check_cols=['s']) }}
    select a, b, s, m from @t1
  test: {not_null: s}
  gives:
    - moved
    - "t1: s is not null"
but a current row that is stored already may be closed:
  snap: |
    {{ config(unique_key='a', strategy='check', check_cols='all') }}
    select a, b, s from @t1
  test: {not_null: s, where: dbt_valid_to is null}
  gives:
    - moved
    - "t1: s is not null where (a has no match in snap.a (with snap.dbt_valid_to is null and snap.s is not distinct from s), if the run of snap is incremental)"
facts pass a snapshot:
  snap: |
    {{ config(unique_key='a', strategy='timestamp', updated_at='m', hard_deletes='invalidate') }}
    select a, b, s, m from @t1
  given: [{on: t1, not_null: b}]
  test: {not_null: b}
  gives: covered
  rests_on: [snap]
nothing is known of the record of a deletion:
  snap: |
    {{ config(unique_key='a', strategy='timestamp', updated_at='m', hard_deletes='new_record') }}
    select a, b, s, m from @t1
  given: [{on: t1, not_null: b}]
  test: {not_null: b}
  gives: kept
  code: keeps_history
the records of deletions can be left out:
  snap: |
    {{ config(unique_key='a', strategy='timestamp', updated_at='m', hard_deletes='new_record') }}
    select a, b, s, m from @t1
  given: [{on: t1, not_null: b}]
  test: {not_null: b, where: dbt_is_deleted = 'False'}
  gives: covered
  rests_on: [snap]
current rows are unique by the key:
  snap: |
    {{ config(unique_key='a', strategy='check', check_cols=['s']) }}
    select a, b, s, m from @t1
  mart: select a from @snap where dbt_valid_to is null
  given: [{on: t1, unique: a}]
  test: {unique: a}
  gives: covered
  rests_on: [snap]
renamed columns and another end mark the current rows:
  snap: |
    {{ config(unique_key='a', strategy='timestamp', updated_at='m', snapshot_meta_column_names={'dbt_valid_to': 'until'},
      dbt_valid_to_current="cast('9999-12-31' as timestamp)") }}
    select a, b, s, m from @t1
  mart: select a from @snap where until = cast('9999-12-31' as timestamp)
  given: [{on: t1, unique: a}]
  test: {unique: a}
  gives: covered
  rests_on: [snap]
closed versions have an end:
  snap: |
    {{ config(unique_key='a', strategy='timestamp', updated_at='m') }}
    select a, b, s, m from @t1
  test: {holds: dbt_valid_to is null}
  gives: kept
  code: keeps_history
a key has one version from each moment:
  snap: |
    {{ config(unique_key='a', strategy='timestamp', updated_at='m') }}
    select a, b, s, m from @t1
  given: [{on: t1, unique: a}, {on: t1, not_null: a}]
  test: {unique_combination: [a, dbt_valid_from]}
  gives: covered
  rests_on: [snap]
a version starts when its row was updated:
  snap: |
    {{ config(unique_key='a', strategy='timestamp', updated_at='m') }}
    select a, b, s, m from @t1
  given: [{on: t1, not_null: m}]
  test: {not_null: dbt_valid_from}
  gives: covered
  rests_on: [snap]
a snapshot has several versions of a key:
  snap: |
    {{ config(unique_key='a', strategy='timestamp', updated_at='m') }}
    select * from @t1
  given: [{on: t1, unique: a}]
  test: {unique: a}
  gives: kept
  code: keeps_history
a test on the snapshot itself keeps no row out:
  snap: |
    {{ config(unique_key='a', strategy='timestamp', updated_at='m') }}
    select * from @t1
  mart: select a from @snap
  given: [{on: t1, unique: a}]
  test: {unique: a}
  gives: partial
  code: keeps_history
a contradiction may rest on stored rows too:
  snap: |
    {{ config(unique_key='a', strategy='timestamp', updated_at='m') }}
    select * from @t1
  mart: select a, b from @snap
  given: [{on: t1, holds: b < 0}, {on: t1, not_null: b}]
  test: {holds: b > 0}
  gives: contradiction
  rests_on: [snap]
