-- B3 to B5: give each employee their department's figures, and name the source.
with in_local_units as (

    select
        employee.eid,
        employee.ename,
        employee.start_date,
        employee.salary,
        department.dept_name,
        department.size,
        department.revenue,
        'DS2' as source
    from {{ source('ds2', 'employee') }} as employee
    inner join {{ ref('int_ds2_department_sizes') }} as department
        on employee.dept_id = department.dept_id

)

-- B6 to B8: YYYY-MM-DD becomes MM-DD-YYYY, and seven RMB make a dollar.
select
    eid,
    ename,
    substring(start_date, 6, 5) || '-' || substring(start_date, 1, 4) as start_date,
    salary / 7 as salary,
    dept_name,
    size,
    revenue / 7 as revenue,
    source
from in_local_units
