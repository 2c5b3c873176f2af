// What the store holds against one test: its failing rules, and the causes that `why` found.

import { get } from "../api.js";
import { tracedFailures } from "../health/causes.js";
import { later, watched } from "../health/parts.js";
import { amount } from "../health/rows.js";
import { link } from "../route.js";
import { fill, h } from "../ui/dom.js";
import { name, prose, section } from "../ui/widgets.js";
import { STATES, moment } from "../words.js";

/** `refresh` follows the store. One that cannot be read does not hide the rest of the test's page. */
export function failuresPanel(test) {
  const element = h("div");
  const show = watched(element, ({ problem, standings, traced }) => {
    const content = problem
      ? h("p.note", { "data-tone": "warn" }, prose(problem))
      : failures(test, standings, traced);
    element.hidden = !content;
    fill(element, content);
  });
  const ask = () =>
    Promise.all([get("standings", { test }), get("failures", { test })]).then(
      ([standings, traced]) => ({ standings, traced }),
      (error) => ({ problem: error.message }),
    );
  return { element, refresh: () => show([], ask) };
}

function failures(test, standings, traced) {
  const notes = standings.items.filter(({ history }) => history.failing_since).map(note);
  const causes = traced.total > 0 && later(() => tracedFailures({ test }));
  return (notes.length > 0 || causes) && section("Failures", notes, causes);
}

const note = ({ state, history, failure }) =>
  h(
    "p.note",
    { "data-tone": STATES[state][0] },
    `On ${history.target}, its rule on `,
    name(history.label),
    ` has been failing since ${moment(history.failing_since)}: `,
    h("a", { href: link("health") }, amount(failure)),
    ".",
  );
