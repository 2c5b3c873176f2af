// A scenario, in the shape of its file. It lives in the address, and is never changed in place.

import { change, current, link } from "../route.js";

const SECTIONS = {
  source: "sources",
  seed: "models",
  model: "models",
  snapshot: "models",
  exposure: "exposures",
};
const CLAUSES = ["select", "where", "join", "group_by", "having", "qualify", "order_by", "window"];

/** The parameters of the address that narrow the table of impacts. The API has the same names. */
export const UNFILTERED = { node: null, q: null, effect: null, resource_type: null };

const isMapping = (value) => value?.constructor === Object;

/** Null if the text is no scenario. The server judges the details. */
export function parse(text = '{"events": []}') {
  try {
    const scenario = JSON.parse(text);
    return scenario.events.every(isMapping) ? scenario : null;
  } catch {
    return null;
  }
}

export function keep(scenario, others = {}, how = {}) {
  const { version, events, ...rest } = scenario;
  const stated = pruned(rest);
  const text = events.length || stated ? JSON.stringify({ events, ...stated }) : null;
  change({ scenario: text, ...others }, how);
}

export const hasChanges = ({ events, migration }) => events.length > 0 || Boolean(migration);

/** The scenario as it is now. A result on the screen may be of an earlier one. */
export const latest = () => parse(current().params.scenario) ?? parse();

function pruned(value) {
  if (!isMapping(value)) return value || undefined;
  const entries = Object.entries(value).map(([key, inner]) => [key, pruned(inner)]);
  const left = entries.filter(([, inner]) => inner !== undefined);
  return left.length ? Object.fromEntries(left) : undefined;
}

/** A copy with `value` at `path`. Without a value, what stood there goes. */
export function withValue(data, [key, ...below], value) {
  return { ...data, [key]: below.length ? withValue(data?.[key], below, value) : value };
}

/** Each policy that a scenario sets, as [path, policy]. */
export function settings(data, path = []) {
  if (!isMapping(data)) return data ? [[path, data]] : [];
  return Object.entries(data).flatMap(([key, inner]) => settings(inner, [...path, key]));
}

/** Where to set a policy so that it prevails at an impact. Null for what takes none, as a test. */
export function policyPath(impact, kind) {
  const section = SECTIONS[impact.resource_type];
  if (!section) return null;
  const clause = impact.clause?.replace(" ", "_");
  const column = /, column (.*)$/s.exec(impact.policy_origin)?.[1];
  let part = [];
  if (impact.policy_level === "column" && column) part = ["columns", column];
  if (impact.policy_level === "clause" && CLAUSES.includes(clause)) part = ["clauses", clause];
  return ["policies", section, impact.name, ...part, `on_${kind}`];
}

/** The scenario with a policy set at an impact. Its answer would prevail, so that goes. */
export function withPolicy(scenario, impact, event, policy) {
  const unanswered = withValue(scenario, ["answers", `${event.key}@${impact.unique_id}`]);
  return withValue(unanswered, policyPath(impact, event.kind), policy);
}

/** Whether a key, `KIND:TARGET`, is that of an event, which may name its node by its unique_id. */
export function isKeyOf(key, event) {
  const [, kind, named] = /^(.*?):(.*)$/s.exec(key) ?? [];
  return (
    Object.hasOwn(event, kind) &&
    `.${event[kind]}`.toLowerCase().endsWith(`.${named}`.toLowerCase())
  );
}

/** The scenario with only those answers whose event's key passes a test. */
export function withAnswersTo(scenario, isKept) {
  const answers = Object.entries(scenario.answers ?? {});
  const kept = answers.filter(([key]) => isKept(key.replace(/@[^@]*$/, "")));
  if (kept.length === answers.length) return scenario;
  return { ...scenario, answers: Object.fromEntries(kept) };
}

/** Takes other `events`, or another `migration`. The answers to what goes, go with it. */
export function revise(changes) {
  const before = latest();
  const after = { ...before, ...changes };
  const isSame = (one, other) => JSON.stringify(pruned(one)) === JSON.stringify(pruned(other));
  const stays = (key) => {
    const event = before.events.find((event) => isKeyOf(key, event));
    if (event) return after.events.some((other) => isSame(event, other));
    return hasChanges(before) && hasChanges(after) && isSame(before.migration, after.migration);
  };
  keep(withAnswersTo(after, stays), UNFILTERED);
}

/** What the key of a decision, `KIND:TARGET@UNIQUE_ID`, is about. */
export function asked(key) {
  const [, event = key, id = ""] = /^(.*)@(.*)$/s.exec(key) ?? [];
  const [type, , ...names] = id.split(".");
  return {
    event: event.replace(":", " "),
    node: (type === "test" ? names[0] : names.join(".")) || id,
  };
}

const FOLDS = { lower: (name) => name.toLowerCase(), upper: (name) => name.toUpperCase() };
let folding;

/** Takes what the project's SQL does to a name without quotes. */
export const setFolding = (given) => (folding = given);

/** A column as an event names it: in quotes, if SQL would need them. */
export function target(label, column) {
  const isPlain = /^[a-z_][\w$]*$/i.test(column) && (FOLDS[folding]?.(column) ?? column) === column;
  return `${label}.${isPlain ? column : column.includes('"') ? `\`${column}\`` : `"${column}"`}`;
}

export const dropLink = (label, column) =>
  link("whatif", { scenario: JSON.stringify({ events: [{ drop: target(label, column) }] }) });

/** An event as a verb, and the rest. */
export function wording(event) {
  const details = [
    "to",
    "was",
    "type",
    "condition",
    "constraint",
    "columns",
    "values",
    "clause",
    "expression",
  ];
  const verb = Object.keys(event).find((key) => !details.includes(key)) ?? "";
  const rest = details
    .filter((key) => event[key])
    .map((key) => (key === "to" ? `→ ${event.to}` : `(${event[key]})`));
  return [verb.replace("_", " "), [event[verb], ...rest].join(" ")];
}
