# Pipelines as in cases.yml, whose last model has a `unique_key`. `given` are the project's tests.
# `keys` is the status of its two halves, unique and not NULL. `gives` are the rules that
# --unique-keys generates for them, with their severities.

nothing guarantees the key of a merge:
  mart: |
    {{ config(materialized='incremental', incremental_strategy='merge', unique_key='a') }}
    select a, b, v from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  keys: [open, open]
  gives:
    - "error t1: a is not null in the next batch of mart"
    - "error t1: a is unique in the next batch of mart"
a repeat under delete+insert only warns:
  mart: |
    {{ config(materialized='incremental', incremental_strategy='delete+insert', unique_key='b') }}
    select a, b from @t1
  keys: [open, open]
  gives: ["error t1: b is not null", "warn t1: b is unique"]
the SQL guarantees a compound key:
  mart: |
    {{ config(materialized='incremental', incremental_strategy='merge', unique_key=['b', 's']) }}
    select b, coalesce(s, '') as s, max(v) as v from @t1 where b > 0
    {% if is_incremental() %} and v > (select max(v) from {{ this }}) {% endif %}
    group by 1, 2
  keys: [proven, proven]
one part of a compound key may be NULL:
  mart: |
    {{ config(materialized='incremental', incremental_strategy='merge', unique_key=['a', 'b']) }}
    select a, b from @t1
  given: [{on: t1, unique: a}, {on: t1, not_null: a}]
  keys: [covered, open]
  gives: ["error t1: b is not null"]
only the incremental branch is deduplicated:
  mart: |
    {{ config(materialized='incremental', incremental_strategy='merge', unique_key='a') }}
    {% if is_incremental() %} select a, max(b) as b from @t1 where a > 0 group by a
    {% else %} select a, b from @t1 where a > 0 {% endif %}
  keys: [open, proven]
  gives: ["error t1: a is unique in a full run of mart where a > 0"]
an expression key:
  mart: |
    {{ config(materialized='incremental', incremental_strategy='delete+insert', unique_key='a + b') }}
    select a, b from @t1
  given: [{on: t1, not_null: a}, {on: t1, not_null: b}, {on: t1, unique: a}]
  keys: [open, covered]
  gives: ["warn t1: a + b is unique where a is not null and b is not null"]
a warning guarantees nothing:
  mart: |
    {{ config(materialized='incremental', incremental_strategy='merge', unique_key='a') }}
    select a, b from @t1
  given: [{on: t1, unique: a, severity: warn}, {on: mart, not_null: a, severity: warn}]
  keys: [open, open]
  gives: ["error t1: a is not null", "error t1: a is unique"]
the model's own tests move ahead of the run:
  mart: |
    {{ config(materialized='incremental', unique_key='a') }}
    select a, b from @t1
  given: [{on: mart, unique: a}, {on: mart, not_null: a}]
  keys: [tested, tested]
  gives: ["error t1: a is not null", "error t1: a is unique"]
the model's own test finds out after the run:
  mart: |
    {{ config(materialized='incremental', unique_key='a') }}
    select max(a) as a, b from @t1 group by b
  given: [{on: mart, unique: a}]
  keys: [late, open]
a test of some rows does not state the key:
  mart: |
    {{ config(materialized='incremental', unique_key='a') }}
    select max(a) as a, b from @t1 where a > 0 group by b
  given: [{on: mart, unique: a, where: b = 1}]
  keys: [open, proven]
a snapshot's key is tested on its current rows:
  snap: |
    {{ config(strategy='timestamp', unique_key='a', updated_at='m') }}
    select a, b, m from @t1
  given: [{on: snap, unique: a, where: dbt_valid_to is null}]
  keys: [late, open]
  gives: ["error t1: a is not null", "error t1: a is unique"]
a key passes an upsert by induction:
  inc: |
    {{ config(materialized='incremental', unique_key='a') }}
    select a, b from @t1
  snap: |
    {{ config(strategy='check', unique_key='a', check_cols=['b']) }}
    select a, b from @inc
  given: [{on: t1, unique: a}, {on: t1, not_null: a}]
  keys: [covered, covered]
  rests_on: [inc]
