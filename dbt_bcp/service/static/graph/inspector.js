// The details of what is selected in the graph, and the ways on from there.

import { get, item } from "../api.js";
import { change, link } from "../route.js";
import { h } from "../ui/dom.js";
import { badge, button, code, name, section } from "../ui/widgets.js";
import { dropLink } from "../whatif/scenario.js";
import { STATUSES } from "../words.js";
import { isDoubtful, isOperation } from "./cards.js";
import { flowOf } from "./flow.js";

// Above this, deriving all rules takes too long to be set off by a click on a node.
const MANY_TESTS = 300;

/** The unique_id in the id of a column (`ID::name`) or of an axiom (`ID#1`). */
export const resourceOf = (id) => id.split(/::|#/)[0];

/** `go(id, level)` draws what is around something. */
export async function inspect(id, drawing, go, project) {
  const part = drawing?.cards.find(({ node }) => node.id === id)?.node;
  if (part && (part.id !== part.resource || part.kind === "external")) {
    const detail = part.detail && (isDoubtful(part) ? doubt(part.detail) : code(part.detail));
    return [heading(isOperation(part) ? "axiom" : part.kind, part.label), detail];
  }
  const node = await get(item("nodes", resourceOf(id)));
  const column = node.columns.find((column) => column.id === id);
  if (!column) return aboutNode(node, go, project);
  return aboutColumn(node, column, go, drawing && flowOf(drawing, id).goesOn);
}

const doubt = (text) => h("p.note", { "data-tone": "doubt" }, text);

function heading(kind, label) {
  const close = button("×", () => change({ selected: null }), {
    class: "quiet",
    "aria-label": "Close",
  });
  return h("header", h("div", h("p.eyebrow", kind.replace("_", " ")), h("h2", name(label))), close);
}

function facts(entries) {
  const stated = Object.entries(entries).filter(([, value]) => value);
  return h(
    "dl",
    stated.map(([term, value]) => [h("dt", term), h("dd", name(value))]),
  );
}

function aboutColumn(node, column, go, goesOn) {
  return [
    heading("column", `${node.label}.${column.name}`),
    facts({ Type: column.type }),
    goesOn && h("p.note", { "data-tone": "warn" }, "Its flow goes on beyond this drawing, at each +n."),
    h(
      "div.row",
      button("Trace it", () => go(column.id, "column")),
      h("a.button", { href: dropLink(node.label, column.name) }, "What if it is dropped?"),
    ),
  ];
}

function aboutNode(node, go, project) {
  const id = node.unique_id;
  const isRelation = ["source", "seed", "model", "snapshot"].includes(node.kind);
  const columns = node.columns.map((column) => {
    const href = link("graph", { level: "column", around: column.id, selected: column.id });
    return h("li", h("a", { href }, name(column.name), h("span.muted", column.type)));
  });
  return [
    heading(node.kind, node.label),
    facts({
      "Built as": node.materialized,
      Relation: node.relation,
      File: node.path,
      Tags: node.tags.join(", "),
    }),
    h(
      "div.row",
      button("Around it", () => go(id, "model")),
      isRelation && button("Its columns", () => go(id, "column")),
      node.sql && button("Its axioms", () => go(id, "axiom")),
    ),
    node.opaque && doubt(`Not understood: ${node.opaque}`),
    isRelation &&
      section(
        "Columns",
        h("ul.links", columns),
        node.is_open && h("p.muted", "It may have more. dbt docs generate would list them all."),
      ),
    isRelation &&
      ((project.counts.test ?? 0) > MANY_TESTS
        ? h("a", { href: link("rules", { q: id }) }, "Its tests")
        : tests(id)),
    node.sql && section("Compiled SQL", code(node.sql.trim().replace(/\n\s*\n/g, "\n\n"))),
  ];
}

/** These arrive later: the first request for them derives the rules of the whole project. */
function tests(id) {
  const place = section("Tests");
  const entry = (test) =>
    h(
      "li",
      h(
        "a",
        { href: link("rules", { test: test.unique_id }) },
        name(test.name),
        badge(test.status, STATUSES),
      ),
    );
  get("tests", { node: id, limit: 1000 }).then(
    ({ items }) =>
      place.append(items.length ? h("ul.links", items.map(entry)) : h("p.muted", "It has none.")),
    (error) => place.append(h("p.muted", error.message)),
  );
  return place;
}
