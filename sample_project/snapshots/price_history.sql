{% snapshot price_history %}

{#- The tables of the local Spark and Trino cannot merge rows. -#}
{{ config(
    enabled=target.type not in ('spark', 'trino'),
    unique_key='product_id',
    strategy='check',
    check_cols=['unit_price'],
) }}

select product_id, product_name, unit_price
from {{ ref('stg_products') }}

{% endsnapshot %}
