version: 2

models:
  - name: stg_customers
    description: Real customers, without the test accounts.
    columns:
      - name: email
        description: In lower case.

  - name: stg_orders
    description: Every order, with the day on which it was placed.

  - name: stg_payments
    description: Settled payments, in dollars.
    config:
      meta:
        dbt_bcp_on_rename: block  # its readers never see the payment provider's names change

unit_tests:
  - name: late_orders_count_for_the_same_day
    model: stg_orders
    given:
      - input: source('shop', 'orders')
        rows:
          - {id: 1, ordered_at: "2024-01-31 23:59:59"}
          - {id: 2, ordered_at: "2024-02-01 00:00:00"}
    expect:
      rows:
        - {order_id: 1, order_date: "2024-01-31"}
        - {order_id: 2, order_date: "2024-02-01"}
