// A drawing on the screen. Selecting a node or a column lights up all that flows to it or from it.

import { download, fill, h, svg } from "../ui/dom.js";
import { button } from "../ui/widgets.js";
import { counted } from "../words.js";
import { cardElement, wireElement } from "./cards.js";
import { standalone } from "./export.js";
import { flowOf } from "./flow.js";
import { Viewport } from "./viewport.js";

export class Canvas {
  #scene = svg("g");
  #cover = h("div.cover");
  #legend = h("div.legend");
  #drawing = { cards: [], wires: [] };
  #wires = [];
  #selected;

  /** `onSelect` gets the id of a card or a column, or null. `onOpen` gets that of a double click. */
  constructor({ name, onSelect, onOpen = () => {} }) {
    this.frame = svg("svg", { tabindex: 0, role: "group", "aria-label": "Graph" }, this.#scene);
    const idOf = (event) => event.target.closest("[data-id]")?.dataset.id ?? null;
    // This comes before the viewport's listener, which leaves alone the keys that are taken here.
    this.frame.addEventListener("keydown", (event) => {
      if (event.key === "Escape") onSelect(null);
      else if (["Enter", " "].includes(event.key) && idOf(event)) onSelect(idOf(event));
      else if (!stepThroughColumns(event)) return;
      event.preventDefault();
    });
    const viewport = (this.viewport = new Viewport(this.frame, this.#scene));
    this.frame.addEventListener("click", (event) => {
      if (viewport.wasDragged || event.detail > 1) return;
      const id = idOf(event);
      if (id) onSecondClick(() => onOpen(id));
      onSelect(id);
    });
    viewport.onResize = () => this.#reveal();
    const save = () => {
      const background = getComputedStyle(this.element).backgroundColor;
      download(`${name}.svg`, standalone(this.#scene, this.#drawing, background));
    };
    const controls = h(
      "div.segmented",
      button("−", () => viewport.zoom(0.8), { "aria-label": "Zoom out" }),
      button("+", () => viewport.zoom(1.25), { "aria-label": "Zoom in" }),
      button("Fit", () => viewport.fit()),
      button("SVG", save, { "aria-label": "Export as SVG", title: "Export as SVG" }),
    );
    const beyond = button("", () => viewport.fit(), { class: "beyond", hidden: true });
    viewport.onMove = () => {
      const count = this.#drawing.cards.filter((card) => !viewport.shows(card)).length;
      beyond.textContent = `${counted(count, "node")} out of sight`;
      beyond.hidden = !count;
    };
    const onfocusin = ({ target }) =>
      target.matches("[data-id]:focus-visible") && viewport.reveal(target);
    this.element = h(
      "div.canvas",
      { onfocusin },
      this.frame,
      beyond,
      h("footer", this.#legend, controls),
      this.#cover,
    );
  }

  /** `marks` is a Map by id. The same cards in the same places leave the viewport where it is. */
  show(drawing, { focus, centre = focus, marks = new Map(), legend = [] } = {}) {
    const places = ({ cards }) => String(cards.map((card) => [card.node.id, card.x, card.y]));
    const isSame = places(drawing) === places(this.#drawing);
    const joins = drawing.cards.filter(({ node }) => / join$|^except/.test(node.kind));
    const sided = new Set(joins.map(({ node }) => node.id));
    this.#drawing = drawing;
    this.#wires = drawing.wires.map((wire) =>
      wireElement(wire, sided.has(wire.edge.target) && wire.edge.port !== null),
    );
    fill(
      this.#scene,
      this.#wires,
      drawing.cards.map((card) => cardElement(card, marks.get(card.node.id))),
    );
    fill(this.#legend, legend);
    fill(this.#cover);
    if (!isSame) this.viewport.open(drawing, boxOf(drawing, this.#selected) ?? boxOf(drawing, centre));
    for (const element of this.#elements())
      element.classList.toggle("focus", element.dataset.id === focus);
    this.#light();
    if (!isSame) this.#reveal();
  }

  /** Shows a message in place of a drawing. */
  cover(content) {
    this.show({ cards: [], wires: [], width: 1, height: 1 });
    fill(this.#cover, content);
  }

  select(id) {
    if (id === this.#selected) return;
    this.#selected = id;
    this.#light();
    this.#reveal();
  }

  #reveal() {
    const element = this.#elements().find(({ dataset }) => dataset.id === this.#selected);
    if (element?.isConnected) this.viewport.reveal(element);
  }

  #elements() {
    return [...this.#scene.querySelectorAll("[data-id]")];
  }

  #light() {
    const id = this.#selected;
    const chosen = this.#elements().find((element) => element.dataset.id === id);
    const { lit, wires } = flowOf(this.#drawing, id);
    this.#scene.classList.toggle("selecting", Boolean(chosen));
    wires.forEach((isLit, index) => this.#wires[index].classList.toggle("lit", isLit));
    for (const element of this.#elements()) {
      element.classList.toggle("lit", lit.has(element.dataset.id));
      element.setAttribute("aria-pressed", element === chosen);
    }
  }
}

/** The place of a card, or of one of its columns. */
function boxOf({ cards }, id) {
  for (const card of cards) {
    const row = card.rows.find((row) => row.id === id);
    if (row) return { ...card, y: card.y + row.y, height: 0 };
    if (card.node.id === id) return card;
  }
}

/** By the second click of a double click, a panel may have opened under the pointer. It gets none. */
function onSecondClick(action) {
  const once = { capture: true, once: true };
  const swallow = (event) => {
    if (event.detail !== 2) return;
    event.preventDefault();
    event.stopPropagation();
  };
  const onmousedown = (event) => {
    if (event.detail !== 2) return;
    event.preventDefault(); // or it would select text
    addEventListener("click", swallow, once);
    addEventListener("mouseup", (end) => isStill(event, end) && action(), once);
  };
  addEventListener("mousedown", onmousedown, once);
}

const isStill = (from, to) => Math.hypot(from.clientX - to.clientX, from.clientY - to.clientY) <= 4;

function stepThroughColumns({ key, target }) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  const parts = [...(target.closest(".card")?.querySelectorAll("[data-id]") ?? [])];
  if (!step || parts.length < 2) return false;
  parts[parts.indexOf(target) + step]?.focus();
  return true;
}

/** One entry of a legend. `attributes` style its sample as they do a card or a wire. */
export const key = (text, attributes) =>
  h("span", { title: attributes.title }, h("i", attributes), text);
