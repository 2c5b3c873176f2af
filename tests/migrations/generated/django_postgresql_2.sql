BEGIN;
--
-- Remove field phone from Customer
--
ALTER TABLE "customers" DROP COLUMN "phone" CASCADE;
--
-- Alter field name on Customer
--
ALTER TABLE "customers" ALTER COLUMN "name" DROP NOT NULL;
--
-- Alter field email on Customer
--
ALTER TABLE "customers" DROP CONSTRAINT "customers_email_key";
DROP INDEX IF EXISTS "customers_email_af8f39bb_like";
--
-- Add field country to Customer
--
ALTER TABLE "customers" ADD COLUMN "country" varchar(2) DEFAULT 'GB' NOT NULL;
ALTER TABLE "customers" ALTER COLUMN "country" DROP DEFAULT;
--
-- Rename field note on Order to remark
--
ALTER TABLE "orders" RENAME COLUMN "note" TO "remark";
--
-- Alter field weight on Order
--
ALTER TABLE "orders" ALTER COLUMN "weight" TYPE varchar(20) USING "weight"::varchar(20);
--
-- Remove constraint total_not_negative from model Order
--
ALTER TABLE "orders" DROP CONSTRAINT "total_not_negative";
--
-- Create index ix_orders_status on field(s) status of model Order
--
CREATE INDEX "ix_orders_status" ON "orders" ("status");
--
-- Delete model Coupon
--
DROP TABLE "coupons" CASCADE;
--
-- Rename table for Payment to charges
--
ALTER TABLE "payments" RENAME TO "charges";
--
-- Add field expires_at to Session
--
ALTER TABLE "sessions" ADD COLUMN "expires_at" timestamp with time zone NULL;
COMMIT;
