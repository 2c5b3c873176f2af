// What if: raise schema changes, and watch what they reach.

import { get, post } from "../api.js";
import { Canvas, key } from "../graph/canvas.js";
import { change } from "../route.js";
import { fill, h } from "../ui/dom.js";
import { button, failure, name, region, section, segmented, state } from "../ui/widgets.js";
import { EFFECTS, counted } from "../words.js";
import { eventForm, eventList, policies, questions } from "./editor.js";
import { keeping } from "./keeping.js";
import { impacts, marks, noteCount, notes, patch, verdict } from "./result.js";
import { dropLink, parse } from "./scenario.js";

const TABS = { impacts, patch, notes };
const LONGEST_MARK = "changes · block: veto".length;

export function whatIfView() {
  let scenario, params, project, shown, edited;
  const [events, asked, set, kept] = [h("div"), h("div"), h("div"), h("div.keeping")];
  const [banner, tabs, content] = [h("div", { role: "status" }), h("header.row"), h("div.content")];
  const drawer = h("div.drawer", { hidden: true }, tabs, content);
  const canvas = new Canvas({
    name: "what-if",
    onSelect: (node) => change({ node, tab: null }, { passing: true }),
  });
  const stage = h("div.stage", banner, canvas.element, drawer);
  const showContent = region(content);
  const showResult = region(stage, present, (error) => present({ cover: failure(error) }));

  /** Either a simulation with its drawing, or a `cover` in their place. */
  function present(answer) {
    const { result, drawing, cover } = (shown = answer);
    drawer.hidden = !result;
    fill(banner, result && verdict(result));
    const open = questions(scenario, result);
    fill(asked, open);
    asked.hidden = !open;
    if (!result) return canvas.cover(cover);
    const legend = [
      key("the change", { "data-tone": "accent" }),
      Object.entries(EFFECTS).map(([effect, [tone, title]]) =>
        key(effect, { "data-tone": tone, title }),
      ),
      result.reached.some((node) => node.is_silent) &&
        key("goes NULL or empty", { "data-tone": "bad" }),
      result.vetoes.total > 0 && key("vetoes", { "data-tone": "veto" }),
      drawing.omitted > 0 &&
        h("strong", `${counted(drawing.omitted, "more node")} only in the table`),
    ];
    const focus = result.events[0].unique_id;
    const centre = result.reached.find((node) => node.status === "vetoed")?.unique_id ?? focus;
    canvas.show(drawing, { focus, centre, marks: marks(result), legend });
    showDrawer();
  }

  function showDrawer() {
    const { result, drawing, simulated, identity } = shown ?? {};
    if (!result) return;
    const tab = Object.hasOwn(TABS, params.tab) ? params.tab : "impacts";
    const node = drawing.cards.find(({ node }) => node.id === params.node)?.node;
    const labels = {
      impacts: `Impacts (${result.impacts.total})`,
      patch: `Patch (${counted(result.files.length, "file")})`,
      notes: `Notes (${noteCount(result)})`,
    };
    const narrowed = node &&
      tab === "impacts" && [
        h("span.muted", "Only ", name(node.label)),
        button("Show all", () => change({ node: null }, { passing: true }), { class: "quiet" }),
      ];
    fill(
      tabs,
      segmented("Result", labels, tab, (tab) => change({ tab }, { passing: true })),
      narrowed,
    );
    canvas.select(node?.id);
    showContent([identity, tab, node?.id], () =>
      TABS[tab](simulated, result, { node: node?.id, project }),
    );
  }

  function show(given, served) {
    [params, project] = [given, served.project];
    const readable = parse(params.scenario);
    scenario = readable ?? parse();
    const identity = [params.scenario, served.loaded_at].join();
    if (identity !== edited) {
      fill(events, eventList(scenario));
      fill(set, policies(scenario, served));
      fill(kept, keeping(scenario, served));
    }
    edited = identity;
    showResult(identity, async () => {
      if (!readable)
        return { cover: state("This link holds no scenario", "It may have been cut short.") };
      return readable.events.length
        ? { identity, ...(await simulate(readable)) }
        : { cover: await welcome() };
    });
    showDrawer();
  }

  const editor = h(
    "aside.panel.editor",
    section("Changes", eventForm(), events),
    set,
    asked,
    kept,
  );
  return { element: h("div.split", editor, stage), show };
}

async function simulate(scenario) {
  const result = await post("simulation", scenario);
  const nodes = [...result.events, ...result.reached].map(({ unique_id }) => unique_id);
  return {
    simulated: scenario,
    result,
    drawing: await post("drawing", { nodes, caption_room: LONGEST_MARK }),
  };
}

async function welcome() {
  const examples = h("div.examples");
  const example = ({ label, column }) =>
    h(
      "a.button",
      { href: dropLink(label, column) },
      h("span", "Drop ", name(`${label}.${column}`)),
    );
  get("metrics/columns", { limit: 3 }).then(
    ({ items }) => fill(examples, items.map(example)),
    () => {},
  );
  const lead =
    "Pick a column, and drop, rename or retype it, or add one. You see what breaks, and get the patch that mends it. No file is changed.";
  return [state("What if a column changed?", lead), examples];
}
