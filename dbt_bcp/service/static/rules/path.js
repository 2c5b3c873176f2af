// A few nodes as a small graph within a page, above a list that says more of them.

import { Canvas, key } from "../graph/canvas.js";
import { link } from "../route.js";

/** Selecting a node lights up the elements of `list` that have its id as their `data-node`. */
export function pathPicture(drawing, { name, marks, caption, list }) {
  const canvas = new Canvas({
    name,
    onSelect(id) {
      canvas.select(id);
      for (const entry of list.querySelectorAll("[data-node]"))
        entry.classList.toggle("lit", entry.dataset.node === id);
    },
    onOpen: (id) => location.assign(link("graph", { level: "axiom", around: id })),
  });
  canvas.viewport.yieldsWheel = true;
  canvas.element.style.height = `${Math.min(drawing.height + 110, 380)}px`;
  canvas.show(drawing, { marks, legend: key(caption, { hidden: true }) });
  return canvas.element;
}
