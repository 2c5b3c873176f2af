# Each case is a pipeline over t1, t2 and t3. Their columns are a (a key) and b (integers), s (text),
# m (the timestamp of the row's last change) and v (a version that counts up).
# Models are Jinja, in the order that they are built. One with a `strategy` is a snapshot, and one
# with `insert_overwrite` makes the adapter Spark's. `sources` gives configs: {t1: {event_time: m}}.
# `test` stands on the last model; `given` are tests elsewhere. `gives` is its status, or a list of
# its status and its rules. `code` and `rests_on` (names, sorted) are compared if they are there.
# Every case is compiled before and after its first build, and played on random histories.

a rule moves as far as the stored rows that it reads:
  inc: >-
    {{ config(materialized='incremental') }}
    select a, random() as b, v from @t1 {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  mart: select a, b from @inc where a > 1
  test: {not_null: b}
  gives: [moved, "inc: b is not null where a > 1"]
an append repeats a row that was updated:
  mart: >-
    {{ config(materialized='incremental') }}
    select a, v from @t2 {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
  given: [{on: t2, unique: a}]
  test: {unique: a}
  gives: kept
a snapshot has several versions of a key:
  snap: >-
    {{ config(strategy='timestamp', unique_key='a', updated_at='m', hard_deletes='new_record') }}
    select * from @t1
  given: [{on: t1, unique: a}]
  test: {unique: a}
  gives: kept
