// The runs of `check` as a chart, and the results of one run.

import { get } from "../api.js";
import { key } from "../graph/canvas.js";
import { change } from "../route.js";
import { fill, h } from "../ui/dom.js";
import { badge, button, name, paged, region, select, table } from "../ui/widgets.js";
import { CHECKS, counted, moment, number } from "../words.js";
import { opening, tile, watched } from "./parts.js";
import { amount, recordedRows, remarks } from "./rows.js";

const RUNS = 40;

export function historyPanel() {
  const [chart, results] = [h("div.body"), h("div")];
  const showResults = region(results);
  let rule; // opening one leaves the chart as it is
  const showChart = watched(chart, ([page, targets, { run, target }]) => {
    const id = run ?? page.items[0]?.run_id.toString();
    const chosen = page.items.find(({ run_id }) => String(run_id) === id);
    const isEmpty = !page.total && !target;
    fill(
      chart,
      isEmpty
        ? h("p.empty", "No check is recorded yet.")
        : [bars(page.items, chosen), caption(page, chosen, choice(targets, target))],
    );
    reveal(chart.querySelector('.bars [aria-pressed="true"]'));
    showResults([id, chosen?.failed_handlers], () => id && verdicts(id, rule));
  });

  function show(params) {
    const { run, target } = params;
    const offset = Number(params.older) || 0;
    rule = params.rule;
    showChart([offset, run, target], async () => {
      const asked = [get("runs", { limit: RUNS, offset, target }), get("targets", { limit: 1000 })];
      const [page, { items }] = await Promise.all(asked);
      return [page, [...new Set(items.map(({ target }) => target))].sort(), { run, target }];
    });
  }

  const lead = "Each bar is one run of dbt-bcp check. Pick one to see its results and rows.";
  return { element: tile("Check history", lead, "wide", chart, results), show };
}

/** Scrolls the chart, which opens at its newest run, and not the page. */
function reveal(bar) {
  if (!bar) return;
  const frame = bar.closest(".bars");
  const hidden = frame.getBoundingClientRect().left - bar.getBoundingClientRect().left;
  if (hidden > 0) frame.scrollLeft -= hidden + bar.offsetWidth;
}

/** The numbers of a run's rules, by the terms of `CHECKS`. */
const shares = (run) =>
  Object.entries({
    fail: run.failed - run.warned,
    warn: run.warned,
    error: run.errors,
    skipped: run.skipped,
    recovered: run.recovered,
    pass: run.passed - run.recovered,
  }).filter(([, count]) => count);

const sizeOf = (run) => run.passed + run.failed + run.errors + run.skipped;

function summary(run) {
  const past = { fail: "failed", warn: "warned", error: "could not run", pass: "passed" };
  const counts = shares(run).map(([term, count]) => `${number(count)} ${past[term] ?? term}`);
  if (run.failed_handlers) counts.push(`${number(run.failed_handlers)} with a failed handler`);
  const place = run.selection ? `${run.target} (${run.selection})` : run.target;
  const tally = counts.join(", ") || "no rules";
  return `Run ${run.run_id} on ${place}, ${moment(run.started_at)}: ${run.outcome}; ${tally}`;
}

function bars(runs, chosen) {
  const most = Math.max(1, ...runs.map(sizeOf));
  const bar = (run) => {
    const parts = shares(run).map(([term, count]) => {
      const part = h("i", { "data-tone": CHECKS[term][0] });
      part.style.height = `${(100 * count) / most}%`;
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
  return h(
    "div.chart",
    h("div.axis", h("span", counted(most, "rule")), h("span", "0")),
    h("div.bars", h("div", runs.toReversed().map(bar))),
  );
}

const turn = (changes) => change({ older: null, run: null, rule: null, ...changes });

function choice(targets, chosen = "") {
  const options = [["", "All targets"], ...targets.map((target) => [target, target])];
  const isChoice = targets.length > 1 || chosen;
  return isChoice && select("Target", options, chosen, (target) => turn({ target }));
}

function caption({ total, offset }, chosen, targets) {
  const legend = Object.entries(CHECKS).map(([term, [tone, title]]) =>
    key(term, { "data-tone": tone, title }),
  );
  return [
    h(
      "div.row.spread",
      h("div.legend", legend),
      h(
        "div.row",
        targets,
        offset + RUNS < total && button("Older", () => turn({ older: offset + RUNS })),
        offset > 0 && button("Newer", () => turn({ older: Math.max(offset - RUNS, 0) || null })),
      ),
    ),
    chosen && h("p", h("strong", summary(chosen))),
  ];
}

async function verdicts(run, rule) {
  const next = (offset) =>
    get(`runs/${encodeURIComponent(run)}/results`, { offset, limit: offset ? 100 : 6 });
  const page = await next(0);
  rule ??= page.items.find(({ status }) => status === "fail")?.name;
  const row = (result) => {
    const { status, only_warns, has_recovered, failing_since } = result;
    const cells = [
      h("td", badge(only_warns ? "warn" : has_recovered ? "recovered" : status, CHECKS)),
      h("td", name(result.label)),
      h("td", { title: result.name }, h("code", result.rule), remarks(result)),
      h("td.nowrap", failing_since && moment(failing_since)),
    ];
    return opening(cells, status === "fail" && amount(result), () => recordedRows(run, result), {
      isOpen: result.name === rule,
      onToggle: (isOpen) => change({ run, rule: isOpen ? result.name : null }, { passing: true }),
    });
  };
  const headings = ["Result", "Table", "Rule", "Failing since", ""];
  return page.total > 0 && paged(page, next, row, (rows) => table(headings, rows));
}
