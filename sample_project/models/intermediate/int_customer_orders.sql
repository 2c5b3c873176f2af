select
    customer_id,
    count(*) as order_count,
    sum(order_total) as lifetime_value,
    min(order_date) as first_order_date
from {{ ref('stg_orders') }}
where status <> 'cancelled'
group by customer_id
