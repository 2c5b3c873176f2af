version: 2

exposures:
  - name: revenue_dashboard
    label: Revenue dashboard
    type: dashboard
    url: https://bi.example.com/revenue
    description: Revenue and refunds by day, for the monthly close.
    depends_on:
      - ref('daily_revenue')
      - ref('fct_refunds')
    owner:
      name: Finance team
      email: finance@example.com
