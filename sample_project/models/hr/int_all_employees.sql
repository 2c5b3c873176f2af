-- C1: both headquarters.
select * from {{ ref('int_ds1_employees') }}
union all
select * from {{ ref('int_ds2_employees') }}
