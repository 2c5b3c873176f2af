select
    id as customer_id,
    name as customer_name,
    lower(email) as email,
    country_code,
    created_at as signed_up_at
from {{ source('shop', 'customers') }}
where not is_test_account
