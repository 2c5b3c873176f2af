BEGIN;
--
-- Alter field customer on Order
--
SET CONSTRAINTS "orders_customer_id_b7016332_fk_customers_id" IMMEDIATE; ALTER TABLE "orders" DROP CONSTRAINT "orders_customer_id_b7016332_fk_customers_id";
ALTER TABLE "orders" ALTER COLUMN "customer_id" DROP NOT NULL;
ALTER TABLE "orders" ADD CONSTRAINT "orders_customer_id_b7016332_fk_customers_id" FOREIGN KEY ("customer_id") REFERENCES "customers" ("id") DEFERRABLE INITIALLY DEFERRED;
--
-- Alter field remark on Order
--
ALTER TABLE "orders" ALTER COLUMN "remark" SET DEFAULT '';
UPDATE "orders" SET "remark" = '' WHERE "remark" IS NULL; SET CONSTRAINTS ALL IMMEDIATE;
ALTER TABLE "orders" ALTER COLUMN "remark" SET NOT NULL;
ALTER TABLE "orders" ALTER COLUMN "remark" DROP DEFAULT;
--
-- Raw Python operation
--
-- THIS OPERATION CANNOT BE WRITTEN AS SQL
COMMIT;
