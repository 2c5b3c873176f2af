BEGIN;
--
-- Create model Customer
--
CREATE TABLE "customers" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "email" varchar(100) NOT NULL UNIQUE, "name" varchar(50) NOT NULL, "phone" varchar(20) NULL);
--
-- Create model Order
--
CREATE TABLE "orders" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "customer_id" integer NOT NULL REFERENCES "customers" ("id") DEFERRABLE INITIALLY DEFERRED, "status" varchar(10) NOT NULL, "total" decimal NOT NULL, "weight" integer NULL, "note" text NULL);
--
-- Create constraint total_not_negative on model Order
--
CREATE TABLE "new__orders" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "customer_id" integer NOT NULL REFERENCES "customers" ("id") DEFERRABLE INITIALLY DEFERRED, "status" varchar(10) NOT NULL, "total" decimal NOT NULL, "weight" integer NULL, "note" text NULL, CONSTRAINT "total_not_negative" CHECK ("total" >= '0'));
INSERT INTO "new__orders" ("id", "customer_id", "status", "total", "weight", "note") SELECT "id", "customer_id", "status", "total", "weight", "note" FROM "orders";
DROP TABLE "orders";
ALTER TABLE "new__orders" RENAME TO "orders";
CREATE INDEX "orders_customer_id_b7016332" ON "orders" ("customer_id");
--
-- Create model Coupon
--
CREATE TABLE "coupons" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "code" varchar(20) NULL);
--
-- Create model Payment
--
CREATE TABLE "payments" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "amount" integer NULL);
--
-- Create model Session
--
CREATE TABLE "sessions" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "token" text NULL);
COMMIT;
