// Health: what is failing and why, what is fragile, and which tests can be skipped.

import { get } from "../api.js";
import { link } from "../route.js";
import { h } from "../ui/dom.js";
import { badge, name, prose, region } from "../ui/widgets.js";
import { dropLink } from "../whatif/scenario.js";
import { STATUSES, number } from "../words.js";
import { causesPanel } from "./causes.js";
import { historyPanel } from "./history.js";
import { listing, tile } from "./parts.js";
import { skippingPanel } from "./skipping.js";
import { standingPanel } from "./standing.js";

export function healthView() {
  const panel = (title, lead, produce, size) => {
    const body = h("div.body");
    const element = tile(title, lead, size, body);
    const show = region(body);
    return { element, show: (params, served) => show(served.loaded_at, produce) };
  };
  const panels = [
    standingPanel(),
    causesPanel(),
    panel(
      "Test statuses",
      "What becomes of each test when it is pushed back to the sources.",
      statuses,
    ),
    panel(
      "Most fragile source columns",
      "What a drop would reach, with the models that dbt skips behind a break. Pick one to try it.",
      fragile,
      "tall",
    ),
    panel(
      "Not understood",
      "Rules stop at these nodes, and a change passes through them as possible.",
      opaque,
    ),
    skippingPanel(),
    historyPanel(),
  ];
  return {
    element: h(
      "div.scroller",
      h(
        "div.tiles",
        panels.map(({ element }) => element),
      ),
    ),
    show: (...shown) => panels.forEach(({ show }) => show(...shown)),
  };
}

function meter(share, tone) {
  const bar = h("i", { "data-tone": tone });
  bar.style.width = `${100 * share}%`;
  return h("span.meter", bar);
}

async function statuses() {
  const totals = await get("propagation");
  const counts = Object.entries(totals.groups);
  if (!counts.length) return h("p.empty", "This project has no tests.");
  const all = counts.reduce((sum, [, count]) => sum + count, 0);
  const rows = counts.map(([status, count]) =>
    h(
      "tr",
      h("td", h("a", { href: link("rules", { status }) }, badge(status, STATUSES))),
      h("td.figure", number(count)),
      h("td", meter(count / all, STATUSES[status][0])),
      h("td.muted", STATUSES[status][1]),
    ),
  );
  const figure = (count, noun) => h("div", h("strong", number(count)), h("span.muted", noun));
  return [
    h("div.figures", figure(all, "tests"), figure(totals.generated, "derived rules")),
    h("div.table", h("table", h("tbody", rows))),
    totals.doubts.map((doubt) => h("p.note", { "data-tone": "warn" }, prose(doubt))),
  ];
}

function fragile() {
  const figure = (text, title) => h("th.figure", { title }, text);
  const headings = [
    "Column",
    figure("Models", "The models that it reaches, or that dbt then skips"),
    "",
    figure("Tests", "The tests that it reaches"),
    figure("Exposures", "The exposures that it reaches"),
  ];
  const row = (score, worst) =>
    h(
      "tr",
      h(
        "td",
        h(
          "a",
          { href: dropLink(score.label, score.column) },
          name(`${score.label}.${score.column}`),
        ),
      ),
      h(
        "td.figure",
        number(score.transitive_degree),
        score.possible > 0 && h("p.muted.nowrap", `(${number(score.possible)} possible)`),
      ),
      h("td", meter(score.transitive_degree / (worst.transitive_degree || 1), "warn")),
      h("td.figure", number(score.tests)),
      h("td.figure", number(score.exposures)),
    );
  return listing("metrics/columns", {}, headings, row, "No source column is known.");
}

function opaque() {
  const row = ({ unique_id, reason }) => {
    const href = link("graph", { around: unique_id, selected: unique_id });
    return h(
      "tr",
      h("td", h("a", { href }, name(unique_id.split(".").slice(2).join(".")))),
      h("td.muted", prose(reason)),
    );
  };
  return listing(
    "opaque",
    {},
    ["Node", "Why"],
    row,
    "Nothing. The compiled SQL of every model is understood.",
  );
}
