{#- The tables of the local Spark and Trino cannot delete rows. -#}
{{ config(
    materialized='incremental',
    unique_key='payment_id',
    incremental_strategy='append' if target.type in ('spark', 'trino') else 'delete+insert',
) }}

select payment_id, order_id, payment_method, amount, paid_at
from {{ ref('stg_payments') }}
{% if is_incremental() %}
where paid_at > (select max(paid_at) from {{ this }})
{% endif %}
