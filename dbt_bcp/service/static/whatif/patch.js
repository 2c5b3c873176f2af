// The patch of a simulation.

import { request } from "../api.js";
import { download, h } from "../ui/dom.js";
import { attempt, button, diff, prose } from "../ui/widgets.js";
import { fileName } from "./keeping.js";

const OUTDATED = "The project has changed since that patch was made. Look at the new result.";

/** `refresh` simulates the scenario again. */
export async function patch(scenario, result, { project, refresh }) {
  if (!project.has_files)
    return h("p.empty", "A patch needs the project's files. Start the server in its folder.");
  if (result.conflicts.length)
    return [
      result.conflicts.map((conflict) => h("p.note", { "data-tone": "bad" }, prose(conflict))),
      h("div.row", button("Try again", refresh)), // an edit that is undone changes no manifest
    ];
  if (result.vetoes.total) return h("p.empty", "A vetoed change has no patch.");
  if (!result.files.length) return h("p.empty", "There is no file to rewrite.");

  const made = async () => (await request("POST", "simulation/patch", { body: scenario })).blob();
  const shown = await (await made()).text();
  const saved = fileName(scenario, "patch");

  // A model may have been edited or compiled since, so the patch is made again, and must be the same.
  async function save() {
    try {
      const file = await made();
      if ((await file.text()) !== shown) throw new Error(OUTDATED);
      download(saved, file);
    } catch (error) {
      refresh();
      throw error;
    }
  }

  const caveat = result.decisions.total > 0 && " It takes each open question as propagated.";
  const command = h("code", `git apply ${saved}`);
  return [
    h(
      "div.row",
      button("Download the patch", () => attempt(save), { class: "primary" }),
      h("span.muted", "In the project's folder, run ", command, ".", caveat),
    ),
    diff(shown),
  ];
}
