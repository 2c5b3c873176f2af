# Pick one with --target. All are local: `load_sources` replaces the tables in raw_*.
shop:
  target: duckdb
  outputs:
    duckdb:
      type: duckdb
      path: "{{ env_var('SHOP_DUCKDB_PATH', 'shop.duckdb') }}"
      threads: 1

    postgres:
      type: postgres
      host: 127.0.0.1
      port: "{{ env_var('SHOP_POSTGRES_PORT') | as_number }}"
      user: "{{ env_var('SHOP_POSTGRES_USER', 'postgres') }}"
      password: "{{ env_var('SHOP_POSTGRES_PASSWORD', '') }}"
      dbname: "{{ env_var('SHOP_POSTGRES_DATABASE', 'postgres') }}"
      schema: analytics
      threads: 1

    trino:
      type: trino
      method: none
      host: 127.0.0.1
      port: "{{ env_var('SHOP_TRINO_PORT') | as_number }}"
      user: shop
      database: memory
      schema: analytics
      threads: 1

    # Runs inside dbt's process and keeps its tables in the working directory.
    # Set SPARK_LOCAL_IP=127.0.0.1.
    spark:
      type: spark
      method: session
      host: 127.0.0.1
      schema: analytics
      server_side_parameters:
        spark.master: "local[1]"
        spark.driver.bindAddress: 127.0.0.1
        spark.driver.host: 127.0.0.1
        spark.ui.enabled: "false"
        spark.sql.shuffle.partitions: "1"
