// The left side of What if: the changes to try, the questions that they raise, and the policies.

import { fill, h } from "../ui/dom.js";
import { finder } from "../ui/finder.js";
import { button, name, paged, prose, section, segmented, select } from "../ui/widgets.js";
import { counted, listed, sentence } from "../words.js";
import { savePolicies } from "./keeping.js";
import {
  asked,
  hasChanges,
  keep,
  latest,
  revise,
  settings,
  target,
  withValue,
  wording,
} from "./scenario.js";
import { pageOf } from "./simulations.js";

// Each action's label, and its inputs by the key that they fill.
const ACTIONS = {
  drop: ["Drop", {}],
  rename: ["Rename", { to: "New name" }],
  retype: ["Retype", { to: "New type" }],
  add: ["Add", { column: "New column", type: "Type (optional)" }],
};
const POLICIES = ["prompt", "propagate", "block"].map((policy) => [policy, policy]);

export function eventForm() {
  let action = "drop";
  const [actions, extras] = [h("div"), h("div.row")];
  const place = finder({
    label: "Find a column",
    takesAnyName: true,
    kinds: () => (action === "add" ? "tables" : "columns"),
    pick({ label, column }, input) {
      input.value = column ? target(label, column) : label;
      form.querySelector(".row input, .primary").focus();
    },
  });
  const subject = place.querySelector("input");
  subject.required = true;

  function choose(chosen) {
    if ((chosen === "add") !== (action === "add")) subject.value = "";
    action = chosen;
    subject.placeholder = subject.ariaLabel = action === "add" ? "Find a table" : "Find a column";
    const labels = Object.fromEntries(
      Object.entries(ACTIONS).map(([key, [label]]) => [key, label]),
    );
    const inputs = Object.entries(ACTIONS[action][1]).map(([key, label]) =>
      h("input", {
        name: key,
        placeholder: label,
        "aria-label": label,
        required: key !== "type",
        autocomplete: "off",
      }),
    );
    fill(actions, segmented("Change", labels, action, choose));
    fill(extras, inputs);
    extras.hidden = !inputs.length;
  }

  function onsubmit(submission) {
    submission.preventDefault();
    const given = [...new FormData(form)]
      .map(([key, value]) => [key, value.trim()])
      .filter(([, value]) => value);
    const { column, ...rest } = Object.fromEntries(given);
    const named = [subject.value.trim(), column].filter(Boolean).join(".");
    const others = latest().events.filter((event) => event[action] !== named);
    form.reset();
    revise({ events: [...others, { [action]: named, ...rest }] });
  }

  const form = h("form", { onsubmit }, actions, place, extras, h("button.primary", "Try it"));
  choose(action);
  return form;
}

export function entry(content, label, remove) {
  return h(
    "li",
    h("div", content),
    button("×", remove, { class: "quiet", "aria-label": label, "data-key": label }),
  );
}

export function eventList(scenario) {
  const entries = scenario.events.map((event) => {
    const [verb, rest] = wording(event);
    const remove = () => revise({ events: scenario.events.filter((other) => other !== event) });
    return entry([h("strong", sentence(verb)), " ", name(rest)], `Remove: ${verb} ${rest}`, remove);
  });
  return h("ul.entries", entries);
}

export function questions(scenario, result) {
  const open = result?.decisions ?? { total: 0 };
  const answered = Object.entries(scenario.answers ?? {});
  if (!open.total && !answered.length) return null;
  const answer = (key, choice) => keep(withValue(latest(), ["answers", key], choice));
  const question = (decision) => {
    const choice = (label, policy, outcome) => [
      button(label, () => answer(decision.key, policy), { "data-key": policy }),
      h("p.muted", sentence(outcome)),
    ];
    const { behind, owners } = decision;
    const notes = [
      behind.length > 0 && `${counted(behind.length, "node")} behind it`,
      owners.length > 0 && `Owned by ${listed(owners)}`,
    ];
    return h(
      "div.question",
      { role: "group", "aria-label": `Question for ${decision.name}` },
      h(
        "p",
        prose(decision.question.replace(` ${decision.name} `, () => ` \`${decision.name}\` `)),
      ),
      choice("Propagate", "propagate", decision.if_propagated),
      choice("Block", "block", decision.if_blocked),
      notes.some(Boolean) && h("p.hint", notes.filter(Boolean).join(" · ")),
    );
  };
  const given = ([key, choice]) => {
    const { event, node } = asked(key);
    const words = [h("strong", sentence(String(choice))), " in ", name(node), h("p.muted", event)];
    return entry(words, `Ask ${node} again about ${event}`, () => answer(key));
  };
  const next = (offset) => pageOf(scenario, "decisions", { offset });
  return section(
    open.total ? `Questions (${open.total} open)` : "Questions (all answered)",
    open.total > 0 && paged(open, next, question, (rows) => h("div", rows)),
    h("ul.entries", answered.map(given)),
  );
}

export function policies(scenario, served) {
  const entries = settings(scenario.policies).map(([path, policy]) => {
    const place =
      path
        .slice(1, -1)
        .filter((_, index) => index % 2 === 0)
        .join(".") || "the project";
    const words = ` ${path.at(-1).replaceAll("_", " ")} in `;
    const remove = () => keep(withValue(scenario, ["policies", ...path]));
    return entry(
      [h("strong", sentence(String(policy))), words, name(place)],
      `Remove: ${policy}${words}${place}`,
      remove,
    );
  });
  const fallback = (policy) => keep({ ...scenario, policy: policy === "prompt" ? null : policy });
  const label = "Where no policy is set";
  return section(
    "Policies",
    h("label", label, select(label, POLICIES, scenario.policy ?? "prompt", fallback)),
    h("ul.entries", entries),
    entries.length
      ? !served.read_only && button("Save to dbt_bcp.yml…", () => savePolicies(scenario.policies))
      : hasChanges(scenario) && h("p.hint", "Set a model's own policy in the table of impacts."),
  );
}

/** `key` tells apart the choices of one node, so that the keyboard's focus stays on its own. */
export function policyChoice(label, key, chosen, choose) {
  const choice = select(label, POLICIES, chosen, choose);
  choice.dataset.key = key;
  return choice;
}
