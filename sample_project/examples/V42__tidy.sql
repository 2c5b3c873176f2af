ALTER TABLE products DROP COLUMN category;
ALTER TABLE sessions ADD COLUMN expires_at timestamptz;
