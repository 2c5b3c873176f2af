// The runs of `check` as a chart, the results of one run, and the rows that it recorded.

import { get } from "../api.js";
import { key } from "../graph/canvas.js";
import { change } from "../route.js";
import { fill, h } from "../ui/dom.js";
import { badge, button, name, paged, region, table } from "../ui/widgets.js";
import { CHECKS, counted, listed, moment, number } from "../words.js";

const RUNS = 40;
const REFRESH_MS = 10_000;
const COUNTS = { fail: "failed", error: "errors", skipped: "skipped", pass: "passed" };

export function historyPanel() {
  const [chart, results] = [h("div.body"), h("div")];
  const showResults = region(results);
  const showChart = region(chart, ([page, { run, rule }]) => {
    const id = run ?? page.items[0]?.run_id.toString();
    fill(
      chart,
      page.total
        ? runs(
            page,
            page.items.find(({ run_id }) => String(run_id) === id),
          )
        : nothing(),
    );
    showResults([id], () => id && verdicts(id, rule));
  });

  function show(params) {
    const offset = Number(params.older) || 0;
    const period = Math.floor(Date.now() / REFRESH_MS);
    showChart([offset, params.run, period], async () => [
      await get("runs", { limit: RUNS, offset }),
      params,
    ]);
  }

  const lead = h(
    "p.muted",
    "Each bar is one run of dbt-bcp check. Pick one to see its results and rows.",
  );
  const title = "Check history";
  return {
    element: h("section.tile.wide", { "aria-label": title }, h("h2", title), lead, chart, results),
    show,
  };
}

const nothing = () =>
  h(
    "p.empty",
    "No check is recorded yet. ",
    h("code", "dbt-bcp check"),
    " runs the derived rules in the warehouse, and records what it finds.",
  );

const sizeOf = (run) => run.passed + run.failed + run.errors + run.skipped;

function summary(run) {
  const parts = Object.values(COUNTS).filter((field) => run[field]);
  const counts = parts.map((field) =>
    field === "errors" ? counted(run.errors, "error") : `${number(run[field])} ${field}`,
  );
  return `Run ${run.run_id} on ${run.target}, ${moment(run.started_at)}: ${counts.join(", ") || "no rules"}`;
}

function runs({ items, total, offset }, chosen) {
  const most = Math.max(1, ...items.map(sizeOf));
  const bar = (run) => {
    const parts = Object.entries(COUNTS)
      .filter(([, field]) => run[field])
      .map(([status, field]) => {
        const part = h("i", { "data-tone": CHECKS[status][0] });
        part.style.height = `${(100 * run[field]) / most}%`;
        return part;
      });
    const attributes = {
      type: "button",
      title: summary(run),
      "aria-label": summary(run),
      "aria-pressed": String(run === chosen),
      "data-key": run.run_id,
      onclick: () => change({ run: run.run_id, rule: null }),
    };
    return h("button", attributes, h("span.stack", parts), h("span.tick", run.run_id));
  };
  const turn = (label, older) =>
    button(label, () => change({ older: older || null, run: null, rule: null }));
  return [
    h(
      "div.chart",
      h("div.axis", h("span", counted(most, "rule")), h("span", "0")),
      h("div.bars", items.toReversed().map(bar)),
    ),
    h(
      "div.row.spread",
      h("strong", chosen && summary(chosen)),
      h(
        "div.legend",
        Object.keys(COUNTS).map((status) => key(status, { "data-tone": CHECKS[status][0] })),
      ),
      total > RUNS &&
        h(
          "div.row",
          offset + RUNS < total && turn("Older", offset + RUNS),
          offset > 0 && turn("Newer", Math.max(offset - RUNS, 0)),
        ),
    ),
  ];
}

async function verdicts(run, rule) {
  const next = (offset) =>
    get(`runs/${encodeURIComponent(run)}/results`, { offset, limit: offset ? 100 : 6 });
  const page = await next(0);
  rule ??= page.items.find(({ status }) => status === "fail")?.name;
  const row = (verdict) => {
    const { status, failures, failing_since } = verdict;
    const threat =
      status === "fail" && verdict.tests.length > 0 && `Threatens ${listed(verdict.tests, 2)}`;
    const count =
      status === "fail" && counted(failures ?? 0, verdict.is_key ? "repeated value" : "row");
    const place = h("td", { colspan: 5 });
    const recorded = h("tr.recorded", { hidden: true }, place);
    const showRows = region(place);
    const reveal = (isOpen) => {
      recorded.hidden = !isOpen;
      toggle.setAttribute("aria-expanded", isOpen);
      if (isOpen) showRows([], () => exceptions(run, verdict.name));
    };
    const toggle = button(count, () => {
      reveal(recorded.hidden);
      change({ run, rule: recorded.hidden ? null : verdict.name }, { passing: true });
    });
    if (count) reveal(verdict.name === rule);
    const cells = [
      h("td", badge(status, CHECKS)),
      h("td", name(verdict.label)),
      h(
        "td",
        { title: verdict.name },
        h("code", verdict.rule),
        h("p.muted", verdict.message ?? threat),
      ),
      h("td.nowrap", failing_since && moment(failing_since)),
      h("td.figure", count && toggle),
    ];
    return h("tbody", h("tr", cells), count && recorded);
  };
  const headings = ["Result", "Table", "Rule", "Failing since", h("th.figure", "Recorded rows")];
  return page.total > 0 && paged(page, next, row, (rows) => table(headings, rows));
}

async function exceptions(run_id, rule) {
  const next = (offset) => get("exceptions", { run_id, rule, offset, limit: 20 });
  const page = await next(0);
  if (!page.total)
    return h("p.empty", "No row was recorded. A rule's handler decides whether they are.");
  const columns = Object.keys(page.items[0].data);
  const cell = (value) => {
    if (value === null || value === undefined) return h("td.muted", "NULL");
    return h("td", h("code", typeof value === "object" ? JSON.stringify(value) : String(value)));
  };
  const row = ({ data }) =>
    h(
      "tr",
      columns.map((column) => cell(data[column])),
    );
  return h(
    "div.rows",
    paged(page, next, row, (rows) => table(columns, rows)),
  );
}
