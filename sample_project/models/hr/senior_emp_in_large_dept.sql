{{ config(materialized='table') }}

select
    eid,
    ename,
    start_date,
    salary,
    dept_name,
    size,
    revenue,
    source
from {{ ref('int_all_employees') }}
