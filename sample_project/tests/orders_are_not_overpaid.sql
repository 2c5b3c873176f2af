-- An order may be paid in parts, but the parts never add up to more than its total.
select order_id, order_total, amount_paid
from {{ ref('fct_orders') }}
where amount_paid > 0
    and amount_paid > order_total
