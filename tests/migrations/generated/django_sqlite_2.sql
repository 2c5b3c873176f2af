BEGIN;
--
-- Remove field phone from Customer
--
ALTER TABLE "customers" DROP COLUMN "phone";
--
-- Alter field name on Customer
--
CREATE TABLE "new__customers" ("name" varchar(50) NULL, "id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "email" varchar(100) NOT NULL UNIQUE);
INSERT INTO "new__customers" ("id", "email", "name") SELECT "id", "email", "name" FROM "customers";
DROP TABLE "customers";
ALTER TABLE "new__customers" RENAME TO "customers";
--
-- Alter field email on Customer
--
CREATE TABLE "new__customers" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(50) NULL, "email" varchar(100) NOT NULL);
INSERT INTO "new__customers" ("id", "name", "email") SELECT "id", "name", "email" FROM "customers";
DROP TABLE "customers";
ALTER TABLE "new__customers" RENAME TO "customers";
--
-- Add field country to Customer
--
CREATE TABLE "new__customers" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "email" varchar(100) NOT NULL, "name" varchar(50) NULL, "country" varchar(2) NOT NULL);
INSERT INTO "new__customers" ("id", "email", "name", "country") SELECT "id", "email", "name", 'GB' FROM "customers";
DROP TABLE "customers";
ALTER TABLE "new__customers" RENAME TO "customers";
--
-- Rename field note on Order to remark
--
ALTER TABLE "orders" RENAME COLUMN "note" TO "remark";
--
-- Alter field weight on Order
--
CREATE TABLE "new__orders" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "customer_id" integer NOT NULL REFERENCES "customers" ("id") DEFERRABLE INITIALLY DEFERRED, "status" varchar(10) NOT NULL, "total" decimal NOT NULL, "remark" text NULL, "weight" varchar(20) NULL, CONSTRAINT "total_not_negative" CHECK ("total" >= '0'));
INSERT INTO "new__orders" ("id", "customer_id", "status", "total", "remark", "weight") SELECT "id", "customer_id", "status", "total", "remark", "weight" FROM "orders";
DROP TABLE "orders";
ALTER TABLE "new__orders" RENAME TO "orders";
CREATE INDEX "orders_customer_id_b7016332" ON "orders" ("customer_id");
--
-- Remove constraint total_not_negative from model Order
--
CREATE TABLE "new__orders" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "customer_id" integer NOT NULL REFERENCES "customers" ("id") DEFERRABLE INITIALLY DEFERRED, "status" varchar(10) NOT NULL, "total" decimal NOT NULL, "weight" varchar(20) NULL, "remark" text NULL);
INSERT INTO "new__orders" ("id", "customer_id", "status", "total", "weight", "remark") SELECT "id", "customer_id", "status", "total", "weight", "remark" FROM "orders";
DROP TABLE "orders";
ALTER TABLE "new__orders" RENAME TO "orders";
CREATE INDEX "orders_customer_id_b7016332" ON "orders" ("customer_id");
--
-- Create index ix_orders_status on field(s) status of model Order
--
CREATE INDEX "ix_orders_status" ON "orders" ("status");
--
-- Delete model Coupon
--
DROP TABLE "coupons";
--
-- Rename table for Payment to charges
--
ALTER TABLE "payments" RENAME TO "charges";
--
-- Add field expires_at to Session
--
ALTER TABLE "sessions" ADD COLUMN "expires_at" datetime NULL;
COMMIT;
