{# Rows for `load_bad_row`. Each passes the sources' own tests and breaks one test on a mart. #}
{% macro bad_rows() %}
    {% set ordered_at, loaded_at = '2024-02-03 18:00:00', '2024-02-05 02:00:00' %}
    {{ return({
        'negative_total': {
            'table': 'shop.orders',
            'row': [901, 1, 'placed', -5.00, ordered_at, 'web', loaded_at],
        },
        'unknown_status': {
            'table': 'shop.orders',
            'row': [902, 2, 'lost', 7.00, ordered_at, 'web', loaded_at],
        },
        'unknown_customer': {
            'table': 'shop.orders',
            'row': [903, 99, 'placed', 7.00, ordered_at, 'app', loaded_at],
        },
        'duplicate_email': {
            'table': 'shop.customers',
            'row': [904, 'Customer 904', 'CUSTOMER1@example.com', none, 'US', false, ordered_at],
        },
        'zero_quantity': {
            'table': 'shop.order_items',
            'row': [905, 107, 12, 0, none],
        },
        'refund_above_total': {
            'table': 'shop.refunds',
            'row': [906, 106, 210.00, 'damaged', '2024-02-04 11:00:00'],
        },
        'unknown_method': {
            'table': 'shop.payments',
            'row': [908, 107, 'voucher', 'settled', 850, '2024-02-04 09:00:00'],
        },
        'negative_payment': {
            'table': 'shop.payments',
            'row': [909, 102, 'card', 'settled', -99000, '2024-02-04 10:00:00'],
        },
        'low_salary': {
            'table': 'ds2.employee',
            'row': [907, 'Employee 907', 1, '2001-11-24', 349993],
        },
        'eid_at_both_sites': {
            'table': 'ds1.employee',
            'row': [200, 'Employee 200', 'Address 200', 1, '11-24-2001', 60000],
        },
    }) }}
{% endmacro %}
