select
    id as payment_id,
    order_id,
    method as payment_method,
    {{ cents_to_dollars('amount_cents') }} as amount,
    paid_at
from {{ source('shop', 'payments') }}
where status = 'settled'
