// One test: its path as a graph, the rule at each step, and the tests that would be written.

import { link } from "../route.js";
import { h } from "../ui/dom.js";
import { badge, code, name, prose, section } from "../ui/widgets.js";
import { ENDS, REMOVAL, STATUSES, STRENGTHS, listed } from "../words.js";
import { pathPicture } from "./path.js";

const flat = (steps) => steps.flatMap((step) => [step, ...flat(step.upstream)]);

export function nodesOf({ test, steps, generated }) {
  const passed = [...flat(steps), ...generated.map(({ test }) => test)].map(({ node }) => node);
  return [...new Set([...test.nodes, ...passed])];
}

export function account({ test, steps, generated, labels }, drawing, failures) {
  const names = (ids) => listed(ids.map((id) => labels[id]));
  const isRule = test.unique_id.startsWith("rule."); // stated in dbt_bcp.yml
  const isKey = test.unique_id.startsWith("unique_key.");
  const kind = test.severity === "warn" ? "Warning" : isRule ? "Rule" : "Test";
  const path = h(
    "ol.steps",
    steps.map((step) => chain(step, labels)),
  );
  const stops = test.stops.map(({ node, operation, reason }) =>
    h(
      "p.note",
      { "data-tone": "warn" },
      "Stops in ",
      name(labels[node]),
      prose(` (${operation}): ${reason}.`),
    ),
  );
  const cites = test.cites.map((id) =>
    h("li", h("a", { href: link("rules", { test: id }) }, name(labels[id]))),
  );
  const addsReason = test.reason && !stops.length && test.code !== "at_source";
  const nothing = h(
    "p.muted",
    test.status === "kept" ? "Nothing: the test is needed where it is." : "Nothing.",
  );
  return [
    h(
      "header",
      h("p.eyebrow", isKey ? "The unique_key of " : `${kind} on `, name(names(test.nodes))),
      h("div.row", h("h2", name(test.name)), badge(test.group, STATUSES)),
      h("p", STATUSES[test.group][1], addsReason ? prose(`: ${test.reason}.`) : "."),
      test.is_redundant && !isRule && h("p.muted", REMOVAL[test.status]),
      test.rests_on.length > 0 &&
        h(
          "p.muted",
          "This rests on the last run of ",
          name(names(test.rests_on)),
          " having passed, so it may have to keep running.",
        ),
    ),
    failures,
    stops.length > 0 && h("div", stops),
    drawing && picture(drawing, { test, steps, generated }, path),
    h(
      "div.columns",
      h("div", steps.length > 0 && section("Back to the sources", path)),
      h(
        "div",
        section(
          "What would be written",
          generated.length ? generated.map((made) => written(made, labels, names)) : nothing,
        ),
        cites.length > 0 && section("It rests on these tests", h("ul.links", cites)),
      ),
    ),
  ];
}

function picture(drawing, { test, steps, generated }, path) {
  const marks = new Map(test.nodes.map((id) => [id, { tone: "accent", text: "has the test" }]));
  const ends = flat(steps).filter((step) => step.end && step.end !== "tested");
  for (const { node, end } of ends) marks.set(node, { tone: ENDS[end][0], text: `${end} here` });
  for (const [node, made] of Map.groupBy(generated, ({ test }) => test.node)) {
    marks.set(node, {
      tone: "good",
      text: made.length > 1 ? `gets ${made.length} tests` : "gets a test",
    });
  }
  const caption = "Data flows to the right. Rules move to the left.";
  return pathPicture(drawing, { name: test.name, marks, caption, list: path });
}

const says = (step) => JSON.stringify([step.node, step.rule, step.guard, step.strength, step.note]);

/** A rule that goes one way stays in one list, and only a fork nests. Steps that change nothing merge. */
function chain(first, labels) {
  const runs = [];
  let step = first;
  for (; ; step = step.upstream[0]) {
    const last = runs.at(-1);
    if (last && says(last.step) === says(step)) last.step = step;
    else runs.push({ step, operations: [] });
    if (step.operation) runs.at(-1).operations.push(step.operation);
    if (step.upstream.length !== 1 || step.end) break;
  }
  const branches = step.upstream.map((branch) => h("ol.steps", chain(branch, labels)));
  const title = branches.length > 1 ? `It becomes ${branches.length} rules` : "It goes on as";
  return [
    runs.map((run, index) => entry(run, labels, runs[index - 1]?.step)),
    branches.length > 0 && h("li.fork", h("p.muted", title), branches),
  ];
}

function entry({ step, operations }, labels, previous) {
  const example = Object.entries(step.example ?? {}).map(
    ([column, value]) => `${column} = ${value}`,
  );
  return h(
    "li.step",
    { "data-node": step.node, "data-tone": ENDS[step.end]?.[0] },
    h(
      "div.row",
      h("strong", name(labels[step.node])),
      operations.length > 0 && h("span.muted", `at its ${listed([...new Set(operations)])}`),
      step.strength !== previous?.strength && badge(step.strength, STRENGTHS),
      step.end && badge(step.end, ENDS),
    ),
    h("p.rule", step.rule, step.guard && h("span.guard", h("em", " where "), step.guard)),
    step.note && h("p.muted", prose(step.note)),
    example.length > 0 &&
      h(
        "p.muted",
        `Broken by ${step.is_key ? "two rows" : "a row"} with `,
        h("code", example.join(", ")),
        step.provided && [", if ", h("code", step.provided)],
      ),
  );
}

function written({ test, text }, labels, names) {
  const effect = test.skips.length ? `dbt build skips ${names(test.skips)}` : "it stops no model";
  return h(
    "div.written",
    h("div.row", h("strong", name(labels[test.node])), h("span.muted", name(test.path))),
    code(text.trimEnd()),
    h("p.muted", `If it fails, ${effect}.`),
  );
}
