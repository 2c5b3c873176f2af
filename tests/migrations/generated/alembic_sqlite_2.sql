-- Running upgrade 1f0a -> 2b7c

CREATE TABLE _alembic_tmp_customers (
    id INTEGER NOT NULL, 
    email VARCHAR(100) NOT NULL, 
    name VARCHAR(50), 
    country VARCHAR(2) DEFAULT 'GB', 
    PRIMARY KEY (id)
);

INSERT INTO _alembic_tmp_customers (id, email, name) SELECT customers.id, customers.email, customers.name 
FROM customers;

DROP TABLE customers;

ALTER TABLE _alembic_tmp_customers RENAME TO customers;

CREATE TABLE _alembic_tmp_orders (
    id INTEGER NOT NULL, 
    customer_id INTEGER NOT NULL, 
    status VARCHAR(7) NOT NULL, 
    total NUMERIC(10, 2) NOT NULL, 
    weight VARCHAR(20), 
    remark TEXT, 
    PRIMARY KEY (id), 
    FOREIGN KEY(customer_id) REFERENCES customers (id)
);

INSERT INTO _alembic_tmp_orders (id, customer_id, status, total, weight, remark) SELECT orders.id, orders.customer_id, orders.status, orders.total, CAST(orders.weight AS VARCHAR(20)) AS weight, orders.note 
FROM orders;

DROP TABLE orders;

ALTER TABLE _alembic_tmp_orders RENAME TO orders;

CREATE INDEX ix_orders_status ON orders (status);

DROP TABLE coupons;

ALTER TABLE payments RENAME TO charges;

ALTER TABLE sessions ADD COLUMN expires_at DATETIME;

UPDATE alembic_version SET version_num='2b7c' WHERE alembic_version.version_num = '1f0a';

