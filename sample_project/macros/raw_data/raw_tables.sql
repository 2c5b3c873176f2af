{# The columns and clean rows of each source table. #}
{% macro raw_tables() %}
    {% set tables = shop_tables() %}
    {% do tables.update(hr_tables()) %}
    {{ return(tables) }}
{% endmacro %}


{#
    Some rows look wrong but never reach a mart, so a test on the sources must let them pass:
    the test account (customer 6) has no email, the cancelled order 109 has no customer and a
    negative total, and nobody has ordered the free product 15.
#}
{% macro shop_tables() %}
    {% set text = dbt.type_string() %}
    {{ return({
        'shop.customers': {
            'columns': {
                'id': 'integer', 'name': text, 'email': text, 'phone': text,
                'country_code': text, 'is_test_account': 'boolean', 'created_at': 'timestamp',
            },
            'rows': [
                [1, 'Customer 1', 'customer1@example.com', '555-0101', 'US', false, '2023-11-02 09:15:00'],
                [2, 'Customer 2', 'Customer2@Example.com', none, 'DE', false, '2023-12-18 17:40:00'],
                [3, 'Customer 3', 'customer3@example.com', '555-0103', 'US', false, '2024-01-05 08:05:00'],
                [4, 'Customer 4', 'customer4@example.com', none, 'JP', false, '2024-01-09 21:30:00'],
                [5, 'Customer 5', 'customer5@example.com', '555-0105', 'BR', false, '2024-02-01 12:00:00'],
                [6, 'Checkout test', none, none, 'US', true, '2023-10-01 00:00:00'],
            ],
        },
        'shop.products': {
            'columns': {
                'id': 'integer', 'name': text, 'category': text, 'price_cents': 'integer',
                'supplier_code': text,
            },
            'rows': [
                [11, 'Green tea', 'tea', 850, 'S-1'],
                [12, 'Black tea', 'tea', 700, 'S-1'],
                [13, 'Teapot', 'teaware', 3200, 'S-2'],
                [14, 'Cup', 'teaware', 1200, 'S-2'],
                [15, 'Tasting sachet', 'tea', 0, 'S-1'],
            ],
        },
        'shop.orders': {
            'columns': {
                'id': 'integer', 'customer_id': 'integer', 'status': text,
                'total': 'decimal(10, 2)', 'ordered_at': 'timestamp', 'user_agent': text,
                '_loaded_at': 'timestamp',
            },
            'rows': [
                [101, 1, 'completed', 17.00, '2023-12-20 10:00:00', 'web', '2024-02-04 02:00:00'],
                [102, 1, 'completed', 56.00, '2024-01-06 11:20:00', 'web', '2024-02-04 02:00:00'],
                [103, 2, 'returned', 32.00, '2024-01-06 15:45:00', 'app', '2024-02-04 02:00:00'],
                [104, 3, 'completed', 22.50, '2024-01-12 09:10:00', 'app', '2024-02-04 02:00:00'],
                [105, 4, 'completed', 48.00, '2024-01-20 19:55:00', 'web', '2024-02-04 02:00:00'],
                [106, 2, 'shipped', 21.00, '2024-02-02 07:30:00', 'web', '2024-02-04 02:00:00'],
                [107, 3, 'placed', 8.50, '2024-02-03 13:05:00', 'app', '2024-02-04 02:00:00'],
                [108, 4, 'cancelled', 12.00, '2024-02-03 14:00:00', 'web', '2024-02-04 02:00:00'],
                [109, none, 'cancelled', -1.00, '2024-02-03 23:59:00', none, '2024-02-04 02:00:00'],
            ],
        },
        'shop.order_items': {
            'columns': {
                'id': 'integer', 'order_id': 'integer', 'product_id': 'integer',
                'quantity': 'integer', 'gift_note': text,
            },
            'rows': [
                [1001, 101, 11, 2, none],
                [1002, 102, 13, 1, 'Happy new year'],
                [1003, 102, 14, 2, none],
                [1004, 103, 13, 1, none],
                [1005, 104, 11, 1, none],
                [1006, 104, 12, 2, none],
                [1007, 105, 14, 4, none],
                [1008, 106, 12, 3, none],
                [1009, 107, 11, 1, none],
                [1010, 108, 14, 1, none],
            ],
        },
        'shop.payments': {
            'columns': {
                'id': 'integer', 'order_id': 'integer', 'method': text, 'status': text,
                'amount_cents': 'integer', 'paid_at': 'timestamp',
            },
            'rows': [
                [201, 101, 'card', 'settled', 1700, '2023-12-20 10:01:00'],
                [202, 102, 'gift_card', 'settled', 2000, '2024-01-06 11:21:00'],
                [203, 102, 'card', 'settled', 3600, '2024-01-06 11:22:00'],
                [204, 103, 'card', 'settled', 3200, '2024-01-06 15:46:00'],
                [205, 104, 'card', 'declined', 2250, '2024-01-12 09:11:00'],
                [206, 104, 'transfer', 'settled', 2250, '2024-01-13 08:00:00'],
                [207, 105, 'card', 'settled', 4800, '2024-01-20 19:56:00'],
                [208, 106, 'card', 'settled', 2100, '2024-02-02 07:31:00'],
            ],
        },
        'shop.refunds': {
            'columns': {
                'id': 'integer', 'order_id': 'integer', 'amount': 'decimal(10, 2)',
                'reason': text, 'refunded_at': 'timestamp',
            },
            'rows': [
                [301, 103, 32.00, 'returned', '2024-01-15 10:00:00'],
                [302, 105, 12.00, 'damaged', '2024-01-27 16:20:00'],
                [303, 101, 2.00, 'late', '2024-01-03 09:00:00'],
            ],
        },
    }) }}
{% endmacro %}


{# Each headquarters has two departments of ten. DS2 pays in RMB and writes dates year first. #}
{% macro hr_tables() %}
    {% set text = dbt.type_string() %}
    {% set money = 'decimal(14, 2)' %}
    {% set department_columns = {
        'dept_id': 'integer', 'dept_name': text, 'director_id': 'integer', 'revenue': money,
    } %}
    {% set ds1_employees, ds2_employees = [], [] %}
    {% for n in range(20) %}
        {% set day = '%02d' % (n + 1) %}
        {% do ds1_employees.append([
            100 + n, 'Employee ' ~ (100 + n), 'Address ' ~ (100 + n), 1 + n % 2,
            '03-' ~ day ~ '-2001', 50000 + 2500 * n,
        ]) %}
        {% do ds2_employees.append([
            200 + n, 'Employee ' ~ (200 + n), 1 + n % 2, '2001-11-' ~ day, 350000 + 14000 * n,
        ]) %}
    {% endfor %}
    {{ return({
        'ds1.employee': {
            'columns': {
                'eid': 'integer', 'ename': text, 'address': text, 'dept_id': 'integer',
                'start_date': text, 'salary': money,
            },
            'rows': ds1_employees,
        },
        'ds1.department': {
            'columns': department_columns,
            'rows': [[1, 'Sales', 118, 4200000], [2, 'Roasting', 119, 1000000]],
        },
        'ds2.employee': {
            'columns': {
                'eid': 'integer', 'ename': text, 'dept_id': 'integer', 'start_date': text,
                'salary': money,
            },
            'rows': ds2_employees,
        },
        'ds2.department': {
            'columns': department_columns,
            'rows': [[1, 'Sourcing', 218, 21000000], [2, 'Export', 219, 7000000]],
        },
    }) }}
{% endmacro %}
