// Keeping what was tried: scenarios in the store or as files, and policies in the config.

import { get, item, post, request, send } from "../api.js";
import { download, h } from "../ui/dom.js";
import { attempt, button, dialog, diff, paged, section, table, toast } from "../ui/widgets.js";
import { moment } from "../words.js";
import { UNFILTERED, hasChanges, keep } from "./scenario.js";

const FRESH = { ...UNFILTERED, tab: null };

export const fileName = (scenario, ending) =>
  `${String(scenario.name ?? "scenario").replace(/[^\p{L}\p{N}_-]+/gu, "-")}.${ending}`;

export function keeping(scenario, { read_only }) {
  const action = (label, job, needsEvents) =>
    button(label, () => attempt(job), { disabled: needsEvents && !hasChanges(scenario) });
  const exported = async () =>
    (await request("POST", "scenario-file/export", { body: scenario })).blob();
  const onchange = () =>
    attempt(async () => keep(await post("scenario-file/import", file.files[0]), FRESH));
  const file = h("input", { type: "file", accept: ".yml,.yaml,.json", hidden: true, onchange });
  return section(
    scenario.name ? `Scenario: ${scenario.name}` : "Scenario",
    h(
      "div.row",
      !read_only && action("Save", () => save(scenario), true),
      action("Open", () => open(read_only)),
      action("Export", async () => download(fileName(scenario, "yml"), await exported()), true),
      action("Import", () => ((file.value = ""), file.click())),
      action("Clear", () => keep({ events: [] }, FRESH), true),
      file,
    ),
  );
}

async function save(scenario) {
  const input = h("input", {
    value: scenario.name,
    placeholder: "Name",
    "aria-label": "Name",
    required: true,
    maxlength: 200,
    pattern: ".*[^.\\s].*", // a URL has no way to say `..`
  });
  if (!(await dialog("Save the scenario", input, "Save"))) return;
  const name = input.value.trim();
  const put = (replace) =>
    send("PUT", item("scenarios", name), { body: scenario, query: { replace } });
  try {
    await put(false);
  } catch (error) {
    if (error.status !== 409) throw error;
    if (!(await dialog("Replace the scenario?", h("p", error.message), "Replace"))) return;
    await put(true);
  }
  keep({ ...scenario, name });
  toast(`Saved ${name}.`);
}

async function open(isReadOnly) {
  const row = ({ name, saved_at }) => {
    const path = item("scenarios", name);
    const load = async () => {
      keep(await get(path), FRESH);
      element.closest("dialog").close();
    };
    const remove = async () => {
      if (
        !(await dialog("Delete the scenario?", h("p", `${name} cannot be brought back.`), "Delete"))
      )
        return;
      await send("DELETE", path);
      element.hidden = true;
    };
    const actions = h(
      "div.actions",
      button("Open", () => attempt(load), { "aria-label": `Open ${name}` }),
      !isReadOnly &&
        button("Delete", () => attempt(remove), { class: "quiet", "aria-label": `Delete ${name}` }),
    );
    const element = h(
      "tr",
      h("td", h("p", name)),
      h("td.muted.nowrap", moment(saved_at)),
      h("td", actions),
    );
    return element;
  };
  const next = (offset) => get("scenarios", { offset });
  const page = await next(0);
  const listing = paged(page, next, row, (rows) => table(["Name", "Saved", ""], rows));
  await dialog("Saved scenarios", page.total ? listing : h("p.empty", "None is saved yet."));
}

export const savePolicies = (policies) =>
  attempt(async () => {
    const edit = await post("policies/preview", policies);
    if (!edit.diff) return toast(`${edit.file} has these policies already.`);
    if (!(await dialog(`Save the policies to ${edit.file}?`, diff(edit.diff), "Save"))) return;
    await send("PATCH", "policies", { body: policies });
    toast(`Saved to ${edit.file}.`);
  });
