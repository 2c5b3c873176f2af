// An application's migration, pasted into the scenario.

import { h } from "../ui/dom.js";
import { button, dialog, name, select } from "../ui/widgets.js";
import { counted } from "../words.js";
import { entry } from "./editor.js";
import { isKeyOf, latest, revise } from "./scenario.js";

const DIALECTS = {
  postgres: "PostgreSQL",
  mysql: "MySQL",
  sqlite: "SQLite",
  sqlserver: "SQL Server",
};
const MOST_SHOWN = 8;

/** With a `result`, it lists the changes that the migration was read as. */
export function migrationEntry({ migration, events }, result) {
  if (!migration) return button("Paste a migration…", paste);
  const lines = counted(String(migration.sql).trim().split("\n").length, "line");
  const facts = [lines, DIALECTS[migration.dialect] ?? migration.dialect].filter(Boolean);
  const read = result?.events.filter(({ key }) => !events.some((own) => isKeyOf(key, own))) ?? [];
  const content = [
    h(
      "div.row",
      h("span", h("strong", "Migration"), " ", facts.join(", ")),
      button("Edit", paste, { class: "quiet", "aria-label": "Edit the migration" }),
    ),
    read.slice(0, MOST_SHOWN).map(({ words }) => h("p", name(words))),
    read.length > MOST_SHOWN && h("p.muted", `and ${read.length - MOST_SHOWN} more`),
  ];
  const remove = () => revise({ migration: null });
  return h("ul.entries", entry(content, "Remove the migration", remove));
}

async function paste() {
  const given = latest().migration ?? {};
  const box = (label, text, attributes) =>
    h("textarea", { "aria-label": label, spellcheck: "false", ...attributes }, text);
  const sql = box("SQL of the migration", given.sql, {
    rows: 12,
    required: true,
    placeholder: "ALTER TABLE orders DROP COLUMN total;",
  });
  const before = box("Schema before it", given.schema_before, {
    rows: 6,
    placeholder: "A dump of the application's schema, without its data",
  });
  const offered = [["", "As in dbt_bcp.yml, or else PostgreSQL"], ...Object.entries(DIALECTS)];
  const dialect = select("Dialect", offered, given.dialect ?? "", () => {});
  // Esc would close the dialog, and what was written would be lost.
  const isEdited = () => [sql, before].some((each) => each.value !== each.defaultValue);
  const onkeydown = (event) => event.key === "Escape" && isEdited() && event.preventDefault();
  const content = h(
    "div.pasted",
    { onkeydown },
    sql,
    h("label.row", "The application's database", dialect),
    h(
      "details",
      { open: Boolean(given.schema_before) },
      h("summary", "The schema before it (optional) settles most doubts"),
      before,
    ),
  );
  if (!(await dialog("Paste a migration", content, "Try the migration"))) return;
  const schema_before = before.value.trim() && before.value;
  revise({
    migration: sql.value.trim() && { sql: sql.value, dialect: dialect.value, schema_before },
  });
}
