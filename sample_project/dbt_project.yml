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
