name: shop
version: "1.0.0"
profile: shop

flags:
  send_anonymous_usage_stats: false

vars:
  # Orders before this day came from the old shop, and finance does not report on them.
  reporting_start: "2024-01-01"

models:
  shop:
    +materialized: view
    marts:
      +materialized: table
    hr:
      +meta:
        # A new column in the HR systems may be personal data, so someone must look at it.
        dbt_bcp_on_add: prompt
    intermediate:
      +meta:
        dbt_bcp_on_add: propagate
