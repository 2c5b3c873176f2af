"""Whether the head builds. SQL that means the same to sqlglot may be refused by the warehouse."""
