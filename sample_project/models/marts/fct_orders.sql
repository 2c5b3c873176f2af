select
    orders.order_id,
    orders.customer_id,
    customers.customer_name,
    orders.status,
    orders.order_date,
    orders.order_total,
    coalesce(payments.amount_paid, 0) as amount_paid,
    payments.last_paid_at
from {{ ref('stg_orders') }} as orders
left join {{ ref('stg_customers') }} as customers
    on orders.customer_id = customers.customer_id
left join {{ ref('int_order_payments') }} as payments
    on orders.order_id = payments.order_id
where orders.status <> 'cancelled'
