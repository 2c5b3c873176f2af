# Names that are in users' repositories, each with its rule on raw.orders. Add to them; change none.
bcp_raw_orders_a_not_null_806b07: {violation: "a is null"}
bcp_raw_orders_a_accepted_values_55e0af: {violation: "a not in ('x', 'y')"}
bcp_raw_orders_a_rule_c8da5f: {violation: "a < 0 or a >= 1.5"}
bcp_raw_orders_a_b_c_rule_cdd163: {violation: "a + b * 2 - c <> -1"}
bcp_raw_orders_a_b_rule_949ac9: {violation: "a / b > 1 and a % 2 = 0"}
bcp_raw_orders_a_b_rule_9e17fa: {violation: "a is distinct from b"}
bcp_raw_orders_a_rule_e81429: {violation: "not (a between 1 and 9)"}
bcp_raw_orders_a_b_rule_ff4352: {violation: "coalesce(a, nullif(b, '')) is null"}
bcp_raw_orders_a_b_rule_61c1c2: {violation: "case when a then b else false end"}
bcp_raw_orders_a_rule_6393ef: {violation: "a || 'é' like 'x%'"}
bcp_raw_orders_a_b_rule_efad40: {violation: "length(concat(a, b)) > 9"}
bcp_raw_orders_a_rule_3cda1e: {violation: "cast(a as decimal(10, 2)) <= 0"}
bcp_raw_orders_a_rule_7b39a3: {violation: "try_cast(a as int) is null"}
bcp_raw_orders_a_b_rule_9a64af: {violation: "date_trunc('month', a) + interval 1 day < b"}
bcp_raw_orders_a_rule_e471d4: {violation: "a ->> '$.kind' = 'x'"}
bcp_raw_orders_a_rule_a29a24: {violation: "not regexp_matches(a, '^[0-9]+$')"}
bcp_raw_orders_a_rule_da348a: {violation: "a < var('start')"}
bcp_raw_orders_a_relationships_d438c4: {violation: "a is not null and not exists(select from customers c where c.id = a)"}
bcp_raw_orders_a_rule_7a106d: {violation: "more_than_one(select from customers c where c.id = a)"}
bcp_raw_orders_a_rule_cde89f: {violation: "my_function(a) = 1"}
bcp_raw_orders_a_not_null_90114a: {violation: "a is null", guard: "b = 'paid'"}
bcp_raw_orders_a_unique_1cbca1: {key: ["a"], guard: "a is not null"}
bcp_raw_orders_a_b_unique_032c3d: {key: ["a", "lower(trim(b))"]}
bcp_raw_orders_a_unique_aa256f: {key: ["md5(cast(a as text))"], guard: "b"}
bcp_raw_orders_unique_91a9bd: {key: []}
bcp_raw_orders_a_b_rule_cdf35b: {dialect: postgres, violation: "a::numeric / b > 1"}
bcp_raw_orders_a_b_rule_81d637: {dialect: postgres, violation: "a !~ '^x' and b ilike 'y%'"}
bcp_raw_orders_a_b_rule_cc805a: {dialect: postgres, violation: "extract(year from a) < greatest(b, 2000)"}
bcp_raw_orders_a_b_rule_fb4a89: {dialect: snowflake, violation: "datediff(day, a, b) < 0"}
bcp_raw_orders_a_b_rule_0f2147: {dialect: snowflake, violation: "iff(a, b:c::string, null) is null"}
bcp_raw_orders_a_b_rule_b7a9f9: {dialect: snowflake, violation: "round(a, 2) <> try_to_number(b)"}
bcp_raw_orders_a_b_c_rule_4a9453: {dialect: bigquery, violation: "safe_divide(a, b) > safe_cast(c as float64)"}
bcp_raw_orders_a_b_rule_d094a1: {dialect: bigquery, violation: "timestamp_diff(a, b, hour) > 24"}
bcp_raw_orders_a_b_c_rule_c5edc9: {dialect: spark, violation: "substring(a, 1, 2) rlike 'x' and b <=> c"}
bcp_raw_orders_a_b_rule_002102: {dialect: redshift, violation: "dateadd(day, 1, a) > b"}
# sqlglot 30.35 reads most of these into other trees.
bcp_raw_orders_a_b_rule_47dea1: {dialect: trino, violation: "date_trunc('day', a) > b"}
bcp_raw_orders_a_b_rule_7650b0: {dialect: trino, violation: "format_datetime(a, 'yyyy') <> b"}
bcp_raw_orders_a_rule_37eee5: {dialect: duckdb, violation: "a similar to '[0-9]+'"}
bcp_raw_orders_a_b_c_rule_5df362: {dialect: postgres, violation: "make_date(a, b, 1) > c"}
bcp_raw_orders_a_b_rule_ad343e: {dialect: spark, violation: "left(a, 2) <> b"}
bcp_raw_orders_a_rule_3c0f68: {dialect: postgres, violation: "cardinality(a) = 0"}
