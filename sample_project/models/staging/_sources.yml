version: 2

sources:
  - name: shop
    description: The web shop's database, copied every night.
    schema: raw_shop
    tables:
      - name: customers
        columns:
          - name: id
            data_tests:
              - unique
              - not_null
          - name: email
            description: As typed at sign-up, in any letter case.
          - name: is_test_account
            description: Accounts that the app team uses to try the checkout.

      - name: products
        columns:
          - name: id
            data_tests: [unique, not_null]
          - name: price_cents
            description: List price in US cents.

      - name: orders
        description: One row per checkout, including those that were cancelled.
        config:
          loaded_at_field: _loaded_at
        columns:
          - name: id
            data_tests:
              - unique
              - not_null
          - name: status
            description: Set by the app. A cancelled order may be only half filled in.
          - name: total
            description: In US dollars.
          - name: ordered_at

      - name: order_items
        columns:
          # The app enforces this foreign key; the tests check the copy.
          - name: product_id
            data_tests:
              - not_null
              - relationships:
                  arguments:
                    to: source('shop', 'products')
                    field: id

      - name: payments
        description: One row per attempt, settled or declined.

      - name: refunds  # entered by hand by the support team
