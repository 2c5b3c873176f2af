version: 2

snapshots:
  - name: price_history
    description: One row for each list price that a product has had.
    columns:
      - name: product_id
        data_tests:
          - unique:
              name: product_has_one_current_price
              config:
                where: dbt_valid_to is null
      - name: product_name
        description: As it was when the price was set.
        data_tests:
          - not_null
