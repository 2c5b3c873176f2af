// What a simulation found: the verdict, each place that it reaches, and the patch.

import { post, request } from "../api.js";
import { download, h } from "../ui/dom.js";
import { badge, button, diff, name, paged, prose, table } from "../ui/widgets.js";
import { EFFECTS, OUTCOMES, counted, listed } from "../words.js";
import { policyChoice } from "./editor.js";
import { fileName } from "./keeping.js";
import { keep, latest, policyPath, withPolicy } from "./scenario.js";

const VERDICTS = {
  vetoed: ["bad", "Vetoed"],
  silent: ["bad", "Something would still build, but go NULL or empty"],
  breaks: ["bad", "This breaks the project as it stands"],
  changes: ["warn", "Nothing breaks, but some results change"],
  possible: ["doubt", "Nothing is known to break, but something may"],
  unmentioned: ["doubt", "Nothing names this column, and no catalog says that it exists"],
  safe: ["good", "Nothing in the project is affected"],
};
const SILENT = { "goes NULL": ["bad", "It still builds, but goes NULL or empty"] };
const EFFECT_WORDS = { breaks: "Breaks", changes: "Changes", possible: "May affect" };

export function verdict(result) {
  const [tone, headline] = VERDICTS[result.verdict];
  const vetoers = listed([...new Set(result.vetoes.items.map((impact) => impact.name))]);
  const effects = Object.entries(result.counts).map(([effect, counts]) => {
    const kinds = Object.entries(counts).map(([kind, count]) => counted(count, kind));
    return `${EFFECT_WORDS[effect]} ${listed(kinds, 9)}.`;
  });
  const further =
    result.downstream > 0 &&
    `${counted(result.downstream, "more node")} would be skipped behind what breaks.`;
  return h(
    "div.verdict",
    { "data-tone": tone },
    h("h2", vetoers ? ["Vetoed by ", name(vetoers)] : headline),
    h("p", [...effects, further, nextStep(result)].filter(Boolean).join(" ")),
  );
}

function nextStep({ vetoes, conflicts, decisions, manual, files }) {
  if (vetoes.total)
    return `It is blocked by ${vetoes.items[0].policy_origin}. Change that policy below to go on.`;
  if (conflicts.length) return `No patch can be made: ${conflicts[0]}`;
  if (decisions.total) return `${counted(decisions.total, "question")} to answer.`;
  const work = [files.length > 0 && `The patch edits ${counted(files.length, "file")}.`];
  return [...work, manual.total > 0 && `${counted(manual.total, "edit")} must be made by hand.`]
    .filter(Boolean)
    .join(" ");
}

/** How the graph colours and labels each node. */
export function marks({ events, reached }) {
  const found = new Map(
    events.map((event) => [event.unique_id, { tone: "accent", text: "the change" }]),
  );
  for (const { unique_id, effect, status, policy, is_silent } of reached) {
    const isMoot = status === "accepted" && policy === "prompt"; // there is nothing to ask
    const reaction = status === "vetoed" ? "block: veto" : !isMoot && policy;
    const text = [is_silent ? "goes NULL" : effect, reaction].filter(Boolean).join(" · ");
    const tone = found.get(unique_id)?.tone ?? (is_silent ? "bad" : EFFECTS[effect][0]);
    found.set(unique_id, { tone: status === "vetoed" ? "veto" : tone, text });
  }
  return found;
}

export async function impacts(scenario, result, { node }) {
  const next = async (offset) => (await post("simulation", scenario, { offset, node })).impacts;
  const page = node ? await next(0) : result.impacts;
  if (!page.total)
    return h(
      "p.empty",
      node ? "The change does nothing to this node." : "The change reaches nothing.",
    );
  const row = (impact) => {
    const event = result.events[impact.event];
    const path = policyPath(impact, event.kind);
    const choose = (policy) => keep(withPolicy(latest(), impact, event, policy));
    const place = [impact.column, impact.clause && `in ${impact.clause}`].filter(Boolean).join(" ");
    const file = impact.file && [impact.file, impact.line].filter(Boolean).join(":");
    const label = `Policy of ${impact.name} on ${event.kind}`;
    const key = [event.key, impact.unique_id, place].join();
    const origin =
      impact.policy_level === "option"
        ? "the fallback"
        : impact.policy_origin.replace(/: policies.*| of .*/s, "");
    return h(
      "tr",
      h(
        "td",
        { title: file },
        name(impact.name),
        h("p.muted", impact.resource_type.replace("_", " "), place && [" · ", name(place)]),
      ),
      h("td", impact.is_silent ? badge("goes NULL", SILENT) : badge(impact.effect, EFFECTS)),
      h(
        "td",
        {
          title: impact.path
            .map((step) => [step.name, step.column].filter(Boolean).join("."))
            .join(" → "),
        },
        h("p", prose(impact.reason)),
        result.events.length > 1 && h("p.muted", `From: ${event.words}`),
      ),
      h(
        "td",
        { title: impact.policy_origin },
        path ? policyChoice(label, key, impact.policy, choose) : impact.policy,
        h("p.muted.nowrap", origin),
      ),
      h("td", badge(impact.status, OUTCOMES)),
    );
  };
  return paged(page, next, row, (rows) =>
    table(["Node", "Effect", "Why", "Policy", "Outcome"], rows),
  );
}

export async function patch(scenario, result, { project }) {
  if (!project.has_files)
    return h("p.empty", "A patch needs the project's files. Start the server with --project-dir.");
  const conflicts = result.conflicts.map((conflict) =>
    h("p.note", { "data-tone": "bad" }, conflict),
  );
  if (!result.files.length) {
    const why = result.vetoes.total
      ? "A vetoed change has no patch."
      : "There is no file to rewrite.";
    return conflicts.length ? conflicts : h("p.empty", why);
  }
  const file = await (await request("POST", "simulation/patch", { body: scenario })).blob();
  const saved = fileName(scenario, "patch");
  const caveat = result.decisions.total > 0 && " It takes each open question as propagated.";
  return [
    conflicts,
    h(
      "div.row",
      button("Download the patch", () => download(saved, file), { class: "primary" }),
      h(
        "span.muted",
        "In the project's folder, run ",
        h("code", `git apply ${saved}`),
        ".",
        caveat,
      ),
    ),
    diff(await file.text()),
  ];
}

export const noteCount = ({ manual, unanalysed, lost_cover, notes }) =>
  manual.total + unanalysed.total + lost_cover.total + notes.length;

export function notes(scenario, result) {
  const list = (field, tone, words) => {
    const next = async (offset) => (await post("simulation", scenario, { offset }))[field];
    const row = (entry) => h("p.note", { "data-tone": tone }, words(entry));
    return result[field].total > 0 && paged(result[field], next, row, (rows) => h("div", rows));
  };
  const place = ({ file, line, unique_id }) => [file ?? unique_id, line].filter(Boolean).join(":");
  if (!noteCount(result)) return h("p.empty", "Nothing to edit by hand, and nothing else to know.");
  return [
    list("manual", "warn", (edit) => [
      h("strong", "Edit by hand: "),
      name(place(edit)),
      ": ",
      prose(edit.instruction),
    ]),
    list("lost_cover", "warn", (lost) => [
      name(lost.name),
      " can fail again: it rests on ",
      name(lost.fact),
      ".",
    ]),
    list("unanalysed", "doubt", (node) => [name(node.name), ` is not understood: ${node.reason}`]),
    result.notes.map((note) => h("p.note", { "data-tone": "plain" }, prose(note))),
  ];
}
