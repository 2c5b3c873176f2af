select
    order_date,
    count(*) as order_count,
    sum(order_total) as revenue,
    sum(amount_paid) as cash_collected
from {{ ref('fct_orders') }}
where order_date >= cast('{{ var("reporting_start") }}' as date)
group by order_date
