-- B1 and B2: join employees to their departments, and count them.
select
    department.dept_id,
    department.dept_name,
    department.revenue,
    count(employee.eid) as size
from {{ source('ds2', 'employee') }} as employee
inner join {{ source('ds2', 'department') }} as department
    on employee.dept_id = department.dept_id
group by department.dept_id, department.dept_name, department.revenue
