// What else a simulation found: what goes stale, what is left to a person, and what is not known.

import { h } from "../ui/dom.js";
import { name, paged, prose, table } from "../ui/widgets.js";
import { listed } from "../words.js";
import { location } from "./impacts.js";
import { pageOf } from "./simulations.js";

function list(scenario, result, field, row, wrap) {
  const next = (offset) => pageOf(scenario, field, { offset });
  return result[field].total > 0 && paged(result[field], next, row, wrap);
}

export function stale(scenario, result) {
  const row = (each) =>
    h(
      "tr",
      h("td", name(each.name), h("p.muted", each.resource_type)),
      h("td", listed(each.owners, 9)),
      h("td", name(each.behind)),
    );
  return list(scenario, result, "stale", row, (rows) => table(["Node", "Owner", "Behind"], rows));
}

/** What was not analysed, and why. A statement's reason quotes its SQL, backticks and all. */
export const doubted = (each) => [
  name(each.name),
  ": ",
  each.unique_id === each.name ? each.reason : prose(each.reason),
];

export const noteCount = ({ manual, unanalysed, lost_cover, notes }) =>
  manual.total + unanalysed.total + lost_cover.total + notes.length;

export function notes(scenario, result) {
  if (!noteCount(result)) return h("p.empty", "Nothing to edit by hand, and nothing else to know.");
  const note = (tone, words) => h("p.note", { "data-tone": tone }, words);
  const all = (field, tone, words) => {
    const row = (entry) => note(tone, words(entry));
    return list(scenario, result, field, row, (rows) => h("div", rows));
  };
  return [
    all("manual", "warn", (edit) => [
      h("strong", "Edit by hand: "),
      name(edit.file ? location(edit) : edit.unique_id),
      ": ",
      prose(edit.instruction),
    ]),
    all("lost_cover", "warn", (lost) => [
      name(lost.name),
      " can fail again: it rests on ",
      name(lost.fact),
      ".",
    ]),
    all("unanalysed", "doubt", (each) => [h("strong", "Not analysed: "), doubted(each)]),
    result.notes.map((text) => note("plain", prose(text))),
  ];
}
