// Each place that a simulation reaches, the worst first, and the filter over them.

import { change } from "../route.js";
import { fill, h } from "../ui/dom.js";
import { badge, button, name, paged, prose, select, table } from "../ui/widgets.js";
import { EFFECTS, OUTCOMES, listed, number } from "../words.js";
import { policyChoice } from "./editor.js";
import { UNFILTERED, keep, latest, policyPath, withPolicy } from "./scenario.js";
import { pageOf } from "./simulations.js";

const SILENT = {
  "goes NULL": ["bad", "It still builds, but goes NULL or empty"],
  "may go NULL": ["doubt", "It still builds, but may go NULL or empty"],
};
const TYPING_MS = 250;

export const location = ({ file, line }) => [file, line].filter(Boolean).join(":");

/** The box outlives each result, so that typing in it is not interrupted. */
export function impactFilter() {
  let timer;
  const narrow = (changes) => change(changes, { passing: true });
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => input.isConnected && narrow({ q: input.value }), TYPING_MS);
  };
  const label = "Filter the impacts";
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, oninput });
  const choices = h("div");

  function show({ counts }, filter) {
    if (document.activeElement !== input) input.value = filter.q ?? "";
    const worded = (values) => values.map((value) => [value, value.replaceAll("_", " ")]);
    const choice = (label, key, options) => {
      const all = ["", `Any ${label.toLowerCase()}`];
      return select(label, [all, ...options], filter[key] ?? "", (to) => narrow({ [key]: to }));
    };
    const types = new Set(Object.values(counts).flatMap(Object.keys));
    fill(
      choices,
      choice("Effect", "effect", [["silent", "goes NULL"], ...worded(Object.keys(EFFECTS))]),
      choice("Type", "resource_type", worded([...types].sort())),
    );
  }

  return { element: h("div.row.filter", input, choices), show };
}

export async function impacts(scenario, result, { filter, selected }) {
  const next = (offset) => pageOf(scenario, "impacts", { offset, ...filter });
  if (!result.impacts.total) return h("p.empty", "The change reaches nothing.");
  const isFiltered = Object.values(filter).some(Boolean);
  const page = isFiltered ? await next(0) : result.impacts;
  const extent = h(
    "p.row.muted.extent",
    h(
      "span",
      `${number(page.total)} of ${number(result.impacts.total)}`,
      selected && [", only in ", name(selected)],
    ),
    button("Show all", () => change(UNFILTERED, { passing: true }), { class: "quiet" }),
  );
  const headings = ["Node", "Effect", "Why", "Policy", "Outcome"];
  const listing = paged(
    page,
    next,
    (impact) => row(impact, result.events),
    (rows) => table(headings, rows),
  );
  return [isFiltered && extent, page.total ? listing : h("p.empty", "No impact matches.")];
}

function row(impact, events) {
  const event = events[impact.event];
  const part = [impact.column, impact.clause && `in ${impact.clause}`].filter(Boolean).join(" ");
  const steps = impact.path.map((step) => [step.name, step.column].filter(Boolean).join("."));
  const file = [impact.package, location(impact)].filter(Boolean).join(": ");
  return h(
    "tr",
    h(
      "td",
      name(impact.name),
      h("p.muted", impact.resource_type.replace("_", " "), part && [" · ", name(part)]),
      impact.owners.length > 0 && h("p.muted", `Owned by ${listed(impact.owners)}`),
    ),
    h("td", effectBadge(impact)),
    h(
      "td",
      { title: steps.join(" → ") },
      h("p", prose(impact.reason)),
      file && h("p.muted", name(file)),
      events.length > 1 && h("p.muted", `From: ${event.words}`),
    ),
    policyCell(impact, event, part),
    h("td", badge(impact.status, OUTCOMES)),
  );
}

function effectBadge({ effect, is_silent }) {
  if (!is_silent) return badge(effect, EFFECTS);
  return badge(effect === "possible" ? "may go NULL" : "goes NULL", SILENT);
}

function policyCell(impact, event, part) {
  const choose = (policy) => keep(withPolicy(latest(), impact, event, policy));
  const label = `Policy of ${impact.name} on ${event.kind}`;
  const key = [event.key, impact.unique_id, part].join();
  const isSettable = policyPath(impact, event.kind);
  return h(
    "td",
    { title: impact.policy_origin },
    isSettable ? policyChoice(label, key, impact.policy, choose) : impact.policy,
    h("p.muted.nowrap", impact.policy_origin.replace(/, .*| of .*/s, "")),
  );
}
