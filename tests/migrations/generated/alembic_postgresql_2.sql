BEGIN;

-- Running upgrade 1f0a -> 2b7c

ALTER TABLE customers DROP COLUMN phone;

ALTER TABLE customers ALTER COLUMN name DROP NOT NULL;

ALTER TABLE customers DROP CONSTRAINT customers_email_key;

ALTER TABLE customers ADD COLUMN country VARCHAR(2) DEFAULT 'GB';

COMMENT ON COLUMN customers.country IS 'ISO; two letters';

ALTER TABLE orders RENAME note TO remark;

ALTER TABLE orders ALTER COLUMN weight TYPE VARCHAR(20) USING weight::varchar(20);

ALTER TABLE orders DROP CONSTRAINT total_not_negative;

COMMIT;

ALTER TYPE order_status ADD VALUE IF NOT EXISTS 'returned';

BEGIN;

CREATE INDEX ix_orders_status ON orders (status);

DROP TABLE coupons;

ALTER TABLE payments RENAME TO charges;

ALTER TABLE sessions ADD COLUMN expires_at TIMESTAMP WITH TIME ZONE;

UPDATE alembic_version SET version_num='2b7c' WHERE alembic_version.version_num = '1f0a';

COMMIT;

