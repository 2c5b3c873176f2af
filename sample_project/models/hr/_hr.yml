version: 2

models:
  - name: int_ds1_department_sizes
    description: The head count of each American department.

  - name: int_ds2_department_sizes
    description: The head count of each Chinese department.

  - name: int_all_employees
    description: The employees of both headquarters, in American units.

  # The tests are the paper's integrity constraints, DW-IC1 to DW-IC5.
  - name: senior_emp_in_large_dept
    description: One row per employee, with the size and revenue of their department.
    columns:
      - name: eid
        data_tests:
          - unique:
              name: dw_ic5_eid_unique
          - not_null:
              name: dw_ic5_eid_not_null
      - name: salary
        description: Annual, in US dollars.
        data_tests:
          - at_least:
              name: dw_ic1_min_salary
              arguments:
                minimum: 50000
          - not_null:
              name: dw_ic4_salary_not_null
      - name: size
        description: The number of employees in the department.
        data_tests:
          - at_least:
              name: dw_ic3_min_size
              arguments:
                minimum: 10
      - name: revenue
        description: The department's, annual, in US dollars.
        data_tests:
          - at_least:
              name: dw_ic2_min_revenue
              arguments:
                minimum: 1000000
