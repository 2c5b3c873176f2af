with source as (

    select * from {{ source('shop', 'orders') }}

),

renamed as (

    select
        id as order_id,
        customer_id,
        status,
        total as order_total,
        cast({{ dbt.date_trunc('day', 'ordered_at') }} as date) as order_date
    from source

)

select * from renamed
