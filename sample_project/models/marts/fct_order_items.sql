select
    items.order_item_id,
    items.order_id,
    products.product_name,
    products.category,
    items.quantity,
    products.unit_price,
    items.quantity * products.unit_price as line_total
from {{ ref('stg_order_items') }} as items
inner join {{ ref('stg_products') }} as products
    on items.product_id = products.product_id
