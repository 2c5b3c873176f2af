BEGIN;
--
-- Alter field customer on Order
--
CREATE TABLE "new__orders" ("customer_id" integer NULL REFERENCES "customers" ("id") DEFERRABLE INITIALLY DEFERRED, "id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "status" varchar(10) NOT NULL, "total" decimal NOT NULL, "weight" varchar(20) NULL, "remark" text NULL);
INSERT INTO "new__orders" ("id", "status", "total", "weight", "remark", "customer_id") SELECT "id", "status", "total", "weight", "remark", "customer_id" FROM "orders";
DROP TABLE "orders";
ALTER TABLE "new__orders" RENAME TO "orders";
CREATE INDEX "orders_customer_id_b7016332" ON "orders" ("customer_id");
CREATE INDEX "ix_orders_status" ON "orders" ("status");
--
-- Alter field remark on Order
--
CREATE TABLE "new__orders" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "customer_id" integer NULL REFERENCES "customers" ("id") DEFERRABLE INITIALLY DEFERRED, "status" varchar(10) NOT NULL, "total" decimal NOT NULL, "weight" varchar(20) NULL, "remark" text NOT NULL);
INSERT INTO "new__orders" ("id", "customer_id", "status", "total", "weight", "remark") SELECT "id", "customer_id", "status", "total", "weight", coalesce("remark", '') FROM "orders";
DROP TABLE "orders";
ALTER TABLE "new__orders" RENAME TO "orders";
CREATE INDEX "orders_customer_id_b7016332" ON "orders" ("customer_id");
CREATE INDEX "ix_orders_status" ON "orders" ("status");
--
-- Raw Python operation
--
-- THIS OPERATION CANNOT BE WRITTEN AS SQL
COMMIT;
