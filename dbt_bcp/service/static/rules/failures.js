// What the store holds against one test: its failing rules, and the causes that `why` found.

import { get } from "../api.js";
import { tracedFailures } from "../health/causes.js";
import { amount } from "../health/rows.js";
import { link } from "../route.js";
import { h } from "../ui/dom.js";
import { name, prose, section } from "../ui/widgets.js";
import { STATES, moment } from "../words.js";

/** A store that cannot be read does not hide the rest of the test's page. */
export async function failures(test) {
  try {
    const [{ items }, traced] = await Promise.all([
      get("standings", { test }),
      tracedFailures({ test }),
    ]);
    const notes = items.filter(({ history }) => history.failing_since).map(note);
    return (notes.length > 0 || traced) && section("Failures", notes, traced);
  } catch (error) {
    return h("p.note", { "data-tone": "warn" }, prose(error.message));
  }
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
