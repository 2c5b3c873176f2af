version: 2

models:
  - name: dim_customers
    description: One row per customer. The CRM reads this table, hence the contract.
    config:
      contract:
        enforced: true
    columns:
      - name: customer_id
        data_type: integer
        data_tests:
          - unique
      - name: customer_name
        data_type: string
      - name: email
        data_type: string
        description: The CRM matches contacts on it.
        data_tests:
          - unique
          - not_null
      - name: country_code
        data_type: string
      - name: signed_up_at
        data_type: timestamp
      - name: first_order_date
        data_type: date
      - name: order_count
        data_type: bigint
        data_tests:
          - not_null
      - name: lifetime_value
        data_type: decimal(12, 2)

  - name: fct_orders
    description: One row per order that was not cancelled.
    columns:
      - name: order_id
        data_tests:
          - unique
      - name: customer_name
        description: Empty only if the order's customer is missing, which must not happen.
        data_tests:
          - not_null
      - name: status
        data_tests:
          - accepted_values:
              name: order_status_is_known
              arguments:
                values: [placed, shipped, completed, returned]
      - name: order_total
        description: In US dollars.
        data_tests:
          - at_least:
              name: order_total_is_not_negative
              arguments:
                minimum: 0
      - name: amount_paid
        description: Zero until a payment settles.
        data_tests:
          - not_null

  - name: fct_order_items
    description: One row per line of an order, at list price.
    columns:
      - name: order_item_id
        data_tests:
          - unique
      - name: order_id
        data_tests:
          - relationships:
              name: item_belongs_to_an_order
              arguments:
                to: ref('stg_orders')
                field: order_id
      - name: quantity
        data_tests:
          - at_least:
              name: quantity_is_positive
              arguments:
                minimum: 1
      - name: unit_price
        data_tests:
          # The card processor rejects anything smaller.
          - at_least:
              name: unit_price_is_chargeable
              arguments:
                minimum: 0.5

  - name: fct_refunds
    description: One row per refund, beside the order that it pays back.
    columns:
      - name: refund_amount
        config:
          meta:
            dbt_bcp_on_drop: block  # the monthly close needs it
        data_tests:
          - not_above:
              name: refund_is_within_order_total
              arguments:
                other_column: order_total
      - name: reason
        data_tests:
          # Support adds a reason now and then: worth a look, but no cause to stop the build.
          - accepted_values:
              name: refund_reason_is_known
              arguments:
                values: [returned, damaged, late]
              config:
                severity: warn

  - name: fct_payments
    description: One row per settled payment. Each run adds those that were paid since the last.
    columns:
      - name: payment_id
        data_tests:
          - unique
      - name: payment_method
        data_tests:
          - accepted_values:
              name: payment_method_is_known
              arguments:
                values: [card, gift_card, transfer]

  - name: daily_revenue
    description: One row per day with orders, from the start of reporting.
    columns:
      - name: order_date
        data_tests:
          - unique
      - name: cash_collected
        data_tests:
          - at_least:
              name: daily_cash_is_not_negative
              arguments:
                minimum: 0
