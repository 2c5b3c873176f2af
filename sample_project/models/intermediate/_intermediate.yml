version: 2

models:
  - name: int_order_payments
    description: What has been paid for each order that has a payment.

  - name: int_customer_orders
    description: The order history of each customer who has ordered.
