// What a simulation comes to: the banner above the graph, and the marks on its nodes.

import { key } from "../graph/canvas.js";
import { h } from "../ui/dom.js";
import { name, prose } from "../ui/widgets.js";
import { EFFECTS, counted, listed } from "../words.js";
import { doubted } from "./notes.js";

const EFFECT_WORDS = { changes: "Also changes", possible: "May affect" };
const STALE = "dbt would skip it, since something before it breaks";

/** The headline is the command line's. */
export function verdict(result) {
  const doubtful = result.verdict === "changes" ? "warn" : "doubt";
  const lines = [
    prose([...alsoAffected(result), nextStep(result)].filter(Boolean).join(" ")),
    goingStale(result),
    notAnalysed(result),
    notRead(result),
  ];
  return h(
    "div.verdict",
    { "data-tone": result.mood === "doubtful" ? doubtful : result.mood },
    h("h2", result.summary),
    lines.map((line) => line && h("p", line)),
  );
}

/** A headline about what breaks leaves out the rest. */
function alsoAffected({ mood, lesser_counts, downstream }) {
  if (mood !== "bad") return [];
  const effects = Object.entries(lesser_counts).map(([effect, counts]) => {
    const kinds = Object.entries(counts).map(([kind, count]) => counted(count, kind));
    return `${EFFECT_WORDS[effect]} ${listed(kinds, 9)}.`;
  });
  const further = `${counted(downstream, "more node")} would be skipped behind what breaks.`;
  return [...effects, downstream > 0 && further];
}

function nextStep(result) {
  const { vetoes, conflicts, decisions, manual, files } = result;
  if (vetoes.total)
    return `It is blocked by ${vetoes.items[0].policy_origin}. Change that policy below to go on.`;
  if (conflicts.length) return `No patch can be made: ${conflicts[0]}`;
  if (decisions.total) return `${counted(decisions.total, "question")} to answer.`;
  const byHand = manual.total > 0 && `${counted(manual.total, "edit")} must be made by hand.`;
  if (!files.length) return byHand;
  return [`The patch edits ${counted(files.length, "file")}${mending(result)}.`, byHand]
    .filter(Boolean)
    .join(" ");
}

/** A test whose result may differ still runs. Any other doubt may hide a break. */
function mending({ verdict, complete, unanalysed, reached }) {
  if (!complete || verdict !== "breaks") return "";
  const isSure = !unanalysed.total && reached.every((node) => node.effect !== "possible");
  return isSure ? ", and mends everything" : ", and mends all that is known to break";
}

/** Owners' names, or their email addresses if none has a name, as in the command line's report. */
function ownerNames(owners) {
  const names = owners.filter((owner) => !owner.includes("@", 1));
  return listed(names.length ? names : owners, 2);
}

function goingStale({ stale }) {
  const shown = stale.items.slice(0, 3).map((each, index) => {
    const owners = each.owners.length > 0 && ` (${ownerNames(each.owners)})`;
    return [index > 0 && ", ", name(each.name), owners];
  });
  const rest = stale.total > shown.length && ` and ${stale.total - shown.length} more`;
  return stale.total > 0 && [h("strong", "Stale until that is repaired: "), shown, rest, "."];
}

function notAnalysed({ unanalysed: { items, total } }) {
  if (!total) return null;
  const rest = total > 1 && ` (and ${total - 1} more, under Notes)`;
  return [h("strong", "Not analysed: "), doubted(items[0]), rest];
}

function notRead({ verdict, unread_tables }) {
  const isInHeadline = verdict === "safe";
  if (!unread_tables.length || isInHeadline) return null;
  return ["dbt does not read ", name(listed(unread_tables, 20)), "."];
}

/** How the graph colours and labels each node. */
export function marks({ events, reached, skipped }) {
  const found = new Map([
    ...skipped.map((id) => [id, { tone: "plain", text: "goes stale" }]),
    ...events.map((event) => [event.unique_id, { tone: "accent", text: "the change" }]),
  ]);
  for (const { unique_id, effect, status, policy, is_silent } of reached) {
    const isMoot = status === "accepted" && policy === "prompt"; // there is nothing to ask
    const reaction = status === "vetoed" ? "block: veto" : !isMoot && policy;
    const aside = reaction || (skipped.includes(unique_id) && "stale");
    const text = [is_silent ? "goes NULL" : effect, aside].filter(Boolean).join(" · ");
    const isChanged = events.some((event) => event.unique_id === unique_id);
    const tone = isChanged ? "accent" : is_silent ? "bad" : EFFECTS[effect][0];
    found.set(unique_id, { tone: status === "vetoed" ? "veto" : tone, text });
  }
  return found;
}

export function legend({ reached, vetoes, skipped }, { omitted }) {
  return [
    key("the change", { "data-tone": "accent" }),
    Object.entries(EFFECTS).map(([effect, [tone, title]]) =>
      key(effect, { "data-tone": tone, title }),
    ),
    reached.some((node) => node.is_silent) && key("goes NULL or empty", { "data-tone": "bad" }),
    skipped.length > 0 && key("goes stale", { "data-tone": "plain", title: STALE }),
    vetoes.total > 0 && key("vetoes", { "data-tone": "veto" }),
    omitted > 0 && h("strong", `${counted(omitted, "more node")} only in the table`),
  ];
}
