// What if: raise schema changes, and watch what they reach.

import { get, post } from "../api.js";
import { Canvas } from "../graph/canvas.js";
import { change } from "../route.js";
import { fill, h } from "../ui/dom.js";
import { failure, name, region, section, state } from "../ui/widgets.js";
import { resultDrawer } from "./drawer.js";
import { eventForm, eventList, policies, questions } from "./editor.js";
import { keeping } from "./keeping.js";
import { migrationEntry } from "./migration.js";
import { dropLink, hasChanges, keep, parse, withAnswersTo } from "./scenario.js";
import { simulation } from "./simulations.js";
import { legend, marks, verdict } from "./verdict.js";

const LONGEST_MARK = "changes · block: veto".length;

export function whatIfView() {
  let scenario, params, served, shown, edited;
  let refreshes = 0;
  const [events, asked, set, kept] = [h("div"), h("div"), h("div"), h("div.keeping")];
  const [pasted, banner] = [h("div.migration"), h("div", { role: "status" })];
  const drawer = resultDrawer(() => {
    refreshes += 1;
    show(params, served);
  });
  const canvas = new Canvas({
    name: "what-if",
    onSelect: (node) => change({ node, tab: null }, { passing: true }),
  });
  const stage = h("div.stage", banner, canvas.element, drawer.element);
  const showResult = region(stage, present, (error) => present({ cover: failure(error) }));

  /** A simulation with its drawing, or with a `cover` in the place of one or of both. */
  function present(answer) {
    const { result, drawing, cover } = (shown = answer);
    drawer.element.hidden = !result;
    fill(banner, result && verdict(result));
    fill(pasted, migrationEntry(scenario, result));
    const open = questions(scenario, result);
    fill(asked, open);
    asked.hidden = !open;
    if (drawing) {
      const focus = result.events[0].unique_id;
      const centre = result.reached.find((node) => node.status === "vetoed")?.unique_id ?? focus;
      canvas.show(drawing, {
        focus,
        centre,
        marks: marks(result),
        legend: legend(result, drawing),
      });
    } else canvas.cover(cover);
    showDrawer();
    if (result && stage.isConnected) dropStrayAnswers(result);
  }

  /** A file or a link may hold answers to events that it no longer has. */
  function dropStrayAnswers({ events }) {
    const tidy = withAnswersTo(scenario, (key) => events.some((event) => event.key === key));
    if (tidy !== scenario) keep(tidy, {}, { passing: true });
  }

  function showDrawer() {
    if (!shown?.result) return;
    const node = shown.drawing?.cards.find(({ node }) => node.id === params.node)?.node;
    canvas.select(node?.id);
    drawer.show(shown, params, served.project, node);
  }

  function show(...given) {
    [params, served] = given;
    const readable = parse(params.scenario);
    scenario = readable ?? parse();
    const identity = [params.scenario, served.loaded_at, served.problem, refreshes].join();
    if (identity !== edited) {
      fill(events, eventList(scenario));
      fill(set, policies(scenario, served));
      fill(kept, keeping(scenario, served));
      if (!shown) fill(pasted, migrationEntry(scenario));
    }
    edited = identity;
    showResult(identity, async () => {
      if (!readable)
        return { cover: state("This link holds no scenario", "It may have been cut short.") };
      return hasChanges(readable)
        ? { identity, ...(await simulate(readable)) }
        : { cover: await welcome() };
    });
    showDrawer();
  }

  const editor = h(
    "aside.panel.editor",
    section("Changes", eventForm(), events, pasted),
    set,
    asked,
    kept,
  );
  return { element: h("div.split", editor, stage), show };
}

async function simulate(scenario) {
  const result = await simulation(scenario);
  const found = { simulated: scenario, result };
  if (!result.events.length)
    return { ...found, cover: state("Nothing to draw", "No change to a source was found in it.") };
  const nodes = [...result.events, ...result.reached].map(({ unique_id }) => unique_id);
  const sketch = { nodes: [...nodes, ...result.skipped], caption_room: LONGEST_MARK };
  return { ...found, drawing: await post("drawing", sketch) };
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
    "Pick a column, and drop, rename or retype it, or add one. Or paste a migration. You see what breaks, and get the patch that mends it. No file is changed.";
  return [state("What if a column changed?", lead), examples];
}
