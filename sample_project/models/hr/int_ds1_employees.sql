-- A3 to A5: give each employee their department's figures, and name the source.
select
    employee.eid,
    employee.ename,
    employee.start_date,
    employee.salary,
    department.dept_name,
    department.size,
    department.revenue,
    'DS1' as source
from {{ source('ds1', 'employee') }} as employee
inner join {{ ref('int_ds1_department_sizes') }} as department
    on employee.dept_id = department.dept_id
