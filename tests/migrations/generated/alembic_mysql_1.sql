CREATE TABLE alembic_version (
    version_num VARCHAR(32) NOT NULL, 
    CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);

-- Running upgrade  -> 1f0a

CREATE TABLE customers (
    id INTEGER NOT NULL AUTO_INCREMENT, 
    email VARCHAR(100) NOT NULL, 
    name VARCHAR(50) NOT NULL, 
    phone VARCHAR(20), 
    PRIMARY KEY (id), 
    CONSTRAINT customers_email_key UNIQUE (email)
);

CREATE TABLE orders (
    id INTEGER NOT NULL AUTO_INCREMENT, 
    customer_id INTEGER NOT NULL, 
    status ENUM('placed','shipped') NOT NULL, 
    total NUMERIC(10, 2) NOT NULL, 
    weight INTEGER, 
    note TEXT, 
    PRIMARY KEY (id), 
    CONSTRAINT total_not_negative CHECK (total >= 0), 
    FOREIGN KEY(customer_id) REFERENCES customers (id)
);

CREATE TABLE coupons (
    id INTEGER NOT NULL AUTO_INCREMENT, 
    code VARCHAR(20), 
    PRIMARY KEY (id)
);

CREATE TABLE payments (
    id INTEGER NOT NULL AUTO_INCREMENT, 
    amount INTEGER, 
    PRIMARY KEY (id)
);

CREATE TABLE sessions (
    id INTEGER NOT NULL AUTO_INCREMENT, 
    token TEXT, 
    PRIMARY KEY (id)
);

INSERT INTO alembic_version (version_num) VALUES ('1f0a');

