select
    refunds.*,
    orders.customer_id,
    orders.order_total
from {{ ref('stg_refunds') }} as refunds
inner join {{ ref('stg_orders') }} as orders
    on refunds.order_id = orders.order_id
