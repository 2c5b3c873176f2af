// Graph: the project by models, by columns, or by the axioms inside one model.

import { post } from "../api.js";
import { change } from "../route.js";
import { fill, h } from "../ui/dom.js";
import { finder } from "../ui/finder.js";
import { button, failure, name, region, segmented, select, state } from "../ui/widgets.js";
import { counted } from "../words.js";
import { Canvas, key } from "./canvas.js";
import { inspect, resourceOf } from "./inspector.js";

const LEVELS = { model: "Models", column: "Columns", axiom: "Axioms" };
const DEPTHS = [
  ["1", "1 step"],
  ["2", "2 steps"],
  ["3", "3 steps"],
  ["all", "All steps"],
];
const DIRECTIONS = [
  ["both", "Both ways"],
  ["upstream", "Upstream"],
  ["downstream", "Downstream"],
];
const EVERYTHING = "*";
const SMALL_PROJECT = 50; // nodes

const sizeOf = ({ counts }) =>
  ["source", "seed", "model", "snapshot"].reduce((sum, kind) => sum + (counts[kind] ?? 0), 0);

/** What the address asks for, with the defaults filled in. */
function sketchOf(params, project) {
  const level = params.level ?? "model";
  const isWhole = params.around ? params.around === EVERYTHING : sizeOf(project) <= SMALL_PROJECT;
  if (level === "model" && isWhole) return { level };
  const around = params.around && params.around !== EVERYTHING ? params.around : project.landmark;
  if (!around) return { level };
  if (level === "axiom") return { level, around: resourceOf(around), depth: 0 };
  const depth =
    params.depth ?? (around !== resourceOf(around) ? "all" : level === "model" ? "2" : "1");
  return {
    level,
    around,
    direction: params.direction ?? "both",
    depth: depth === "all" ? null : Number(depth),
  };
}

export function graphView() {
  let sketch, selected, drawing, landmark;
  const go = (around, level, selected = around) =>
    change({ around, level, depth: null, direction: null, selected });
  const choose = (id) => change({ selected: id }, { passing: true });
  const canvas = new Canvas({
    name: "graph",
    onSelect: choose,
    onOpen: (id) => go(id.includes("#") ? sketch.around : id, sketch.level),
  });
  const search = finder({
    label: "Find a model or a column",
    pick(match, input) {
      input.value = "";
      const isDrawn = !sketch.around && drawing?.cards.some(({ node }) => node.id === match.id);
      if (isDrawn) change({ selected: match.id });
      else go(match.id, match.column ? "column" : sketch.level);
      canvas.frame.focus();
    },
  });
  const [levels, scope] = [h("div"), h("div.row.scope")];
  const inspector = h("aside.panel.inspector", { "aria-label": "Details", hidden: true });
  const [showLevels, showDetails] = [region(levels), region(inspector)];
  const showDrawing = region(canvas.element, present, (error) => {
    const back = button("Start over", () => go(null, null));
    fill(scope);
    canvas.cover([failure(error), back]);
  });

  function present(answer) {
    drawing = answer;
    fill(scope, scopeControls(sketch, drawing));
    if (drawing.cards.length)
      canvas.show(drawing, {
        focus: sketch.around,
        centre: sketch.around ?? landmark,
        legend: legend(sketch, drawing),
      });
    else canvas.cover(state("This project has no models yet", "Add one, and run dbt compile."));
  }

  function chooseLevel(level) {
    const subject = selected ?? sketch.around;
    go(subject && resourceOf(subject), level, null);
  }

  async function show(params, { project, loaded_at }) {
    [sketch, selected, landmark] = [sketchOf(params, project), params.selected, project.landmark];
    showLevels(sketch.level, () => segmented("Level", LEVELS, sketch.level, chooseLevel));
    inspector.hidden = !selected;
    const drawn = showDrawing([sketch, loaded_at], () => post("drawing", sketch));
    if (selected)
      showDetails([selected, sketch, loaded_at], () =>
        drawn.then(() => inspect(params.selected, drawing, go, project)),
      );
    canvas.select(selected);
  }

  const toolbar = h("div.toolbar", search, levels, scope);
  const element = h("div.split", h("div.stage", toolbar, canvas.element), inspector);
  return { element, show, escape: () => selected && choose(null) };
}

function scopeControls({ level, around, depth, direction }, drawing) {
  if (!around)
    return h("span.muted", "The whole project. Double-click a node to see only what is around it.");
  const label =
    drawing.cards.find(({ node }) => node.id === resourceOf(around))?.node.label ?? around;
  const column = around.slice(resourceOf(around).length + 2);
  const whole = () => change({ around: EVERYTHING, level: null, depth: null, direction: null });
  return [
    h("span.muted", level === "axiom" ? "Inside" : "Around"),
    h("strong", name(column ? `${label}.${column}` : label)),
    level !== "axiom" && [
      select("Depth", DEPTHS, String(depth ?? "all"), (depth) => change({ depth })),
      select("Direction", DIRECTIONS, direction, (direction) => change({ direction })),
    ],
    button("Whole project", whole, { class: "quiet" }),
  ];
}

function hintFor({ level, around }, cards) {
  const parts = cards.flatMap((card) => [card, ...card.rows]);
  const hasMore = parts.some((part) => part.hidden_inputs || part.hidden_outputs);
  if (level === "column")
    return hasMore
      ? "+n: the flow goes on. Double-click a column to trace it."
      : "Select a column to follow it.";
  if (level === "model") return hasMore && "+n: more neighbours. Double-click a node to go on from it.";
  const isIncremental = cards.some(({ node }) => node.id === around && node.detail === "incremental");
  return isIncremental && "The SQL is that of this compile. Its other kind of run may have other SQL.";
}

function legend(sketch, { cards, wires, omitted }) {
  const [level, hint] = [sketch.level, hintFor(sketch, cards)];
  const kinds = new Set(
    cards.filter(({ node }) => node.id === node.resource).map(({ node }) => node.kind),
  );
  const entries =
    level === "column"
      ? [
          key("value", { "data-style": "value" }),
          key("decides its rows, or is named there", { "data-style": "rows" }),
          wires.some(({ edge }) => !edge.is_certain) &&
            key("possible", { "data-style": "possible" }),
        ]
      : [...kinds].map((kind) => key(kind.replace("_", " "), { "data-kind": kind }));
  if (level === "axiom" && cards.length === 1)
    return h("strong", "This node has no SQL, and so no axioms. Search for a model.");
  const noun = level === "column" ? "more column" : "more node";
  return [
    entries,
    hint && h("span", hint),
    omitted > 0 && h("strong", `${counted(omitted, noun)} not drawn. Search for one to go there.`),
  ];
}
