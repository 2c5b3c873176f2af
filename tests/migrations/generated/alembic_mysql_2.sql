-- Running upgrade 1f0a -> 2b7c

ALTER TABLE customers DROP COLUMN phone;

ALTER TABLE customers MODIFY name VARCHAR(50) NULL;

ALTER TABLE customers DROP INDEX customers_email_key;

ALTER TABLE customers ADD COLUMN country VARCHAR(2) COMMENT 'ISO; two letters' DEFAULT 'GB';

ALTER TABLE orders CHANGE note remark TEXT NULL;

ALTER TABLE orders MODIFY weight VARCHAR(20) NULL;

ALTER TABLE orders DROP CHECK total_not_negative;

ALTER TABLE orders MODIFY status ENUM('placed','shipped','returned') NOT NULL;

CREATE INDEX ix_orders_status ON orders (status);

DROP TABLE coupons;

ALTER TABLE payments RENAME TO charges;

ALTER TABLE sessions ADD COLUMN expires_at DATETIME;

UPDATE alembic_version SET version_num='2b7c' WHERE alembic_version.version_num = '1f0a';

