// A violated rule: what it threatens, what its handlers did, and the rows that were recorded.

import { get } from "../api.js";
import { h } from "../ui/dom.js";
import { name, paged, table } from "../ui/widgets.js";
import { counted, listed, number, sentence } from "../words.js";

export const amount = ({ failures, is_key }) =>
  counted(failures ?? 0, is_key ? "repeated value" : "row");

/** What the command prints below a rule. `result` is one rule in one run. */
export function remarks(result) {
  const { status, message, row_window, tests, exposures, quarantine, handler_errors } = result;
  const remark = (...words) => h("p.muted", words);
  const reach = exposures.length > 0 && `, and reaches ${listed(exposures, 2)}`;
  return [
    status === "fail" && tests.length > 0 && remark(`Threatens ${listed(tests, 2)}`, reach),
    message && remark(sentence(message)),
    row_window && remark("Only the rows where ", h("code", row_window), " are read"),
    quarantine && remark("Its rows were copied to ", name(quarantine)),
    handler_errors.map((error) => h("p.fault", "A handler failed: ", error)),
  ];
}

/** `cells` are a row's `[column, text]`. The server has made each text exact. */
export const exactRow = (cells) =>
  h(
    "tr",
    cells.map(([, text]) => (text === null ? h("td.muted", "NULL") : h("td", h("code", text)))),
  );

export const rowTable = (cells, rows) =>
  h(
    "div.rows",
    table(
      cells.map(([column]) => column),
      rows,
    ),
  );

export const sampled = (shown, count) =>
  shown < count ? `A sample: ${number(shown)} of ${counted(count, "row")}.` : "";

export async function recordedRows(run_id, result) {
  const next = (offset) => get("exceptions", { run_id, rule: result.name, offset, limit: 20 });
  const page = await next(0);
  if (!page.total) {
    const cause = result.handlers.includes("record")
      ? "The table's sample is 0, or could not be read."
      : "The table does not have the record handler.";
    return h("p.muted", `No row was recorded. ${cause}`);
  }
  const extent = result.is_key
    ? `A sample: ${counted(page.total, "row")}, for ${amount(result)}.`
    : sampled(page.total, result.failures);
  return [
    h("p.muted", `Recorded in run ${run_id}. ${extent}`),
    paged(
      page,
      next,
      ({ cells }) => exactRow(cells),
      (rows) => rowTable(page.items[0].cells, rows),
    ),
  ];
}
