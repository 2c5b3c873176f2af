BEGIN;

CREATE TABLE alembic_version (
    version_num VARCHAR(32) NOT NULL, 
    CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);

-- Running upgrade  -> 1f0a

CREATE TABLE customers (
    id SERIAL NOT NULL, 
    email VARCHAR(100) NOT NULL, 
    name VARCHAR(50) NOT NULL, 
    phone VARCHAR(20), 
    PRIMARY KEY (id), 
    CONSTRAINT customers_email_key UNIQUE (email)
);

CREATE TYPE order_status AS ENUM ('placed', 'shipped');

CREATE TABLE orders (
    id SERIAL NOT NULL, 
    customer_id INTEGER NOT NULL, 
    status order_status NOT NULL, 
    total NUMERIC(10, 2) NOT NULL, 
    weight INTEGER, 
    note TEXT, 
    PRIMARY KEY (id), 
    CONSTRAINT total_not_negative CHECK (total >= 0), 
    FOREIGN KEY(customer_id) REFERENCES customers (id)
);

CREATE TABLE coupons (
    id SERIAL NOT NULL, 
    code VARCHAR(20), 
    PRIMARY KEY (id)
);

CREATE TABLE payments (
    id SERIAL NOT NULL, 
    amount INTEGER, 
    PRIMARY KEY (id)
);

CREATE TABLE sessions (
    id SERIAL NOT NULL, 
    token TEXT, 
    PRIMARY KEY (id)
);

INSERT INTO alembic_version (version_num) VALUES ('1f0a') RETURNING alembic_version.version_num;

COMMIT;

