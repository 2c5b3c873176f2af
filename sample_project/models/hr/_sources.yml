version: 2

# The two headquarters of Example 1 in "ETL Workflow Analysis and Verification Using
# Backwards Constraint Propagation". The models' comments give the paper's labels.
sources:
  - name: ds1
    description: The American headquarters. Money is in US dollars, dates are MM-DD-YYYY.
    schema: raw_ds1
    tables:
      - name: employee
        columns:
          - name: eid
          - name: salary
            description: Annual, in US dollars.

      - name: department
        columns:
          - name: dept_id
            data_tests: [unique, not_null]
          - name: revenue
            description: Annual, in US dollars.

  - name: ds2
    description: The Chinese headquarters. Money is in RMB, dates are YYYY-MM-DD.
    schema: raw_ds2
    tables:
      - name: employee
        columns:
          - name: eid
          - name: salary
            description: Annual, in RMB.

      - name: department
        columns:
          - name: dept_id
            data_tests: [unique, not_null]
          - name: revenue
            description: Annual, in RMB.
