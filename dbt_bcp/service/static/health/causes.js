// What `why` has stored: each failure, its causes, and their way through the graph.

import { get, post } from "../api.js";
import { pathPicture } from "../rules/path.js";
import { fill, h } from "../ui/dom.js";
import { code, name, paged, table } from "../ui/widgets.js";
import { counted, listed, moment } from "../words.js";
import { later, opening, tile, watched } from "./parts.js";
import { exactRow, rowTable, sampled } from "./rows.js";

export function causesPanel() {
  const body = h("div.body");
  const lead = "What dbt-bcp why last found of each test or model that failed in dbt.";
  const element = tile("Traced failures", lead, "wide", body);
  const next = (offset) => get("failures", { offset, limit: offset ? 20 : 5 });
  const show = watched(body, (page) => {
    const headings = ["Failure", "Caused by", "Traced", ""];
    element.hidden = !page.total;
    fill(
      body,
      paged(page, next, row, (rows) => table(headings, rows)),
    );
  });
  element.hidden = true;
  return { element, show: (params, served) => show(served.loaded_at, () => next(0)) };
}

function row(placed) {
  const { failure, causes } = placed;
  const tables = [...new Set(causes.map(({ cause }) => cause.label))];
  const cells = [
    h("td", name(failure.name), h("p.muted", extent(failure)), passedSince(placed)),
    h("td", tables.length ? name(listed(tables, 3)) : h("span.muted", "not found")),
    h("td.nowrap", moment(failure.traced_at), h("p.muted", `on ${failure.target}`)),
  ];
  return opening(cells, causes.length ? counted(causes.length, "cause") : "Details", () =>
    account(placed),
  );
}

function extent({ count, raised }) {
  if (count !== null) return counted(count, "failing row");
  return raised ? "It raised an error" : "It failed";
}

const passedSince = ({ passed_at }) =>
  passed_at && h("p.relief", `It passed in dbt's last command, ${moment(passed_at)}`);

/** The failures that `query` selects, each under a heading. Nothing if there are none. */
export async function tracedFailures(query) {
  const next = (offset) => get("failures", { ...query, offset, limit: 3 });
  const page = await next(0);
  const entry = (placed) => {
    const { failure } = placed;
    const when = ` on ${failure.target}, ${moment(failure.traced_at)}. ${extent(failure)}.`;
    return h(
      "div.failure",
      h("p", "dbt-bcp why traced ", h("strong", name(failure.name)), when),
      passedSince(placed),
      account(placed),
    );
  };
  return page.total > 0 && paged(page, next, entry, (entries) => h("div", entries));
}

function account(placed) {
  const { failure, causes, nodes } = placed;
  const { raised, stopped } = failure;
  const list = h("div", causes.map(described));
  return [
    raised && h("p.note", { "data-tone": "bad" }, raised),
    stopped && h("p.note", { "data-tone": "warn" }, `Not traced in full: ${stopped}.`),
    nodes.length > 1 && later(() => picture(placed, list)),
    list,
  ];
}

async function picture({ failure, causes, at, nodes }, list) {
  const drawing = await post("drawing", { nodes, caption_room: 20 });
  const marks = new Map(nodes.map((id) => [id, { tone: "warn", text: "on the way" }]));
  for (const id of at) marks.set(id, { tone: "accent", text: "fails here" });
  for (const [id, here] of Map.groupBy(causes, ({ cause }) => cause.node)) {
    const rows = counted(here[0].cause.count, "row");
    marks.set(id, { tone: "bad", text: here[1] ? `${here.length} causes` : `cause: ${rows}` });
  }
  const caption = "The rows flow to the right.";
  return pathPicture(drawing, { name: failure.name, marks, caption, list });
}

function described({ cause, through, cells }) {
  const others = cause.explains.length - 1;
  const remarks = [
    through.length > 0 && ["Through ", name(listed(through, Infinity))],
    cause.row_window && ["Only the rows where ", h("code", cause.row_window), " are listed"],
    cause.is_superset && "A superset: some of these rows may not be at fault",
    cause.is_sampled && "Found from a sample of the failing rows: there may be more",
    cause.stopped && `Not followed further: ${cause.stopped}`,
    cause.file && ["See also the SQL in ", name(cause.file), cause.line && `:${cause.line}`],
    cause.owners.length > 0 && `Owned by ${listed(cause.owners)}`,
    others > 0 && `It also explains ${counted(others, "other failure")}, whose rows count here too`,
    cells.length ? sampled(cells.length, cause.count) : "No row was recorded",
  ];
  return h(
    "div.cause",
    { "data-node": cause.node },
    h("p", h("strong", name(cause.label)), `, ${counted(cause.count, "row")}: `, cause.reason),
    remarks.filter(Boolean).map((words) => h("p.muted", words)),
    cells.length > 0 && rowTable(cells[0], cells.map(exactRow)),
    cause.query && h("details", h("summary", "The query that lists them"), code(cause.query)),
  );
}
