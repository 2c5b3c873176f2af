// What is failing now on each target, whichever run last checked each rule.

import { get } from "../api.js";
import { fill, h } from "../ui/dom.js";
import { badge, name } from "../ui/widgets.js";
import { STATES, counted, moment, number } from "../words.js";
import { tracedFailures } from "./causes.js";
import { later, listing, opening, tile, watched } from "./parts.js";
import { amount, recordedRows, remarks } from "./rows.js";

const HEADINGS = ["State", "Table", "Rule", "Since", ""];

export function standingPanel() {
  const body = h("div.body");
  const show = watched(body, ([targets, project]) =>
    fill(body, targets.length ? targets.map((each) => target(each, project)) : nothing()),
  );
  const lead = "Each rule as dbt-bcp check last found it on each target.";
  return {
    element: tile("Failing now", lead, "wide", body),
    show: (params, { project }) =>
      show([], async () => [(await get("targets", { limit: 1000 })).items, project.name]),
  };
}

const nothing = () =>
  h(
    "p.empty",
    "Not known yet. ",
    h("code", "dbt-bcp check"),
    " runs the derived rules in the warehouse, and records what it finds.",
  );

function verdict({ failing, warning, unknown }) {
  const all = failing + warning;
  const warns = `, of which ${number(warning)} only ${warning === 1 ? "warns" : "warn"}`;
  if (all) {
    const words = `${counted(all, "rule")} ${all === 1 ? "is" : "are"} failing`;
    return [failing ? "bad" : "warn", words + (warning ? warns : "")];
  }
  return unknown ? ["doubt", "No rule is known to fail"] : ["good", "No rule is failing"];
}

function target({ project, target, states, last_run }, served) {
  const [tone, words] = verdict(states);
  const { passing, ...others } = states;
  const facts = [
    states.unknown > 0 && `${number(states.unknown)} not known`,
    `${number(passing + states.recovered)} passed when last checked`,
    states.recovered > 0 && `of which ${number(states.recovered)} recovered`,
  ];
  const title = project === served ? target : `${target} of ${project}`;
  const part = last_run.selection && [", only ", h("code", last_run.selection)];
  return h(
    "div.target",
    { role: "group", "aria-label": title },
    h(
      "div.note.row.spread",
      { "data-tone": tone },
      h("span", h("strong", name(title), `: ${words}.`), ` ${facts.filter(Boolean).join(", ")}.`),
      h("span.muted", `Last run ${moment(last_run.started_at)}`, part),
    ),
    Object.values(others).some(Boolean) &&
      later(() => listing("standings", { project, target }, HEADINGS, row, "Nothing.")),
  );
}

function row({ state, history, failure, message }) {
  const isFailing = history.failing_since !== null;
  const since = isFailing ? history.failing_since : failure?.next_passed_at;
  const unchecked = { error: "could not run", skipped: "was skipped" }[history.status];
  const reason = message && `: ${message}`;
  const cells = [
    h("td", badge(state, STATES)),
    h("td", name(history.label)),
    h(
      "td",
      { title: history.name },
      h("code", history.rule),
      isFailing && failure && remarks(failure),
      unchecked && h("p.muted", `It ${unchecked} in run ${history.run_id}`, reason),
    ),
    h(
      "td.nowrap",
      since && moment(since),
      h("p.muted", `failed in ${number(history.failed_runs)} of ${counted(history.runs, "run")}`),
    ),
  ];
  const label = failure && (isFailing ? amount(failure) : `Had ${amount(failure)}`);
  return opening(cells, label, () =>
    Promise.all([recordedRows(failure.run_id, failure), isFailing && causes(history, failure)]),
  );
}

async function causes({ name: rule, target }, { tests }) {
  const command = h("code", `dbt-bcp why ${tests[0] ?? rule} --target ${target}`);
  return (
    (await tracedFailures({ rule, target })) ||
    h("p.muted", "No cause is stored. If a test fails in dbt too, ", command, " traces it.")
  );
}
