// The tabs under the graph.

import { change } from "../route.js";
import { fill, h } from "../ui/dom.js";
import { region, segmented } from "../ui/widgets.js";
import { counted, number } from "../words.js";
import { impactFilter, impacts } from "./impacts.js";
import { noteCount, notes, stale } from "./notes.js";
import { patch } from "./patch.js";

const TABS = { impacts, stale, patch, notes };

const labelsOf = (result, { has_files }) => ({
  impacts: `Impacts (${number(result.impacts.total)})`,
  ...(result.stale.total > 0 && { stale: `Stale (${number(result.stale.total)})` }),
  patch: has_files ? `Patch (${counted(result.files.length, "file")})` : "Patch",
  notes: `Notes (${number(noteCount(result))})`,
});

/** `refresh` simulates the scenario again. */
export function resultDrawer(refresh) {
  const [tabs, content, filtering] = [h("div"), h("div.content"), impactFilter()];
  const showContent = region(content);

  /** `node` is the one selected in the graph. */
  function show({ identity, simulated, result }, params, project, node) {
    const labels = labelsOf(result, project);
    const first = !result.impacts.total && noteCount(result) ? "notes" : "impacts";
    const tab = Object.hasOwn(labels, params.tab) ? params.tab : first;
    const { q, effect, resource_type } = params;
    const filter = { node: node?.id, q, effect, resource_type };
    const choose = (tab) => change({ tab }, { passing: true });
    fill(tabs, segmented("Result", labels, tab, choose));
    filtering.element.hidden = tab !== "impacts" || !result.impacts.total;
    filtering.show(result, filter);
    showContent([identity, tab, filter], () =>
      TABS[tab](simulated, result, { filter, selected: node?.label, project, refresh }),
    );
  }

  const header = h("header.row", tabs, filtering.element);
  return { element: h("div.drawer", { hidden: true }, header, content), show };
}
