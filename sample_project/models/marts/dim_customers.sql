select
    customers.customer_id,
    customers.customer_name,
    customers.email,
    customers.country_code,
    customers.signed_up_at,
    history.first_order_date,
    coalesce(history.order_count, 0) as order_count,
    cast(coalesce(history.lifetime_value, 0) as decimal(12, 2)) as lifetime_value
from {{ ref('stg_customers') }} as customers
left join {{ ref('int_customer_orders') }} as history
    on customers.customer_id = history.customer_id
