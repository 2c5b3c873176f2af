// A drawing as an SVG file that stands alone, in the colours that it has now.

import { svg } from "../ui/dom.js";

const MARGIN = 24;
const PROPERTIES = ["fill", "stroke", "stroke-width", "stroke-dasharray", "opacity"];
const TEXT_PROPERTIES = ["font-family", "font-size", "font-weight", "text-anchor"];

export function standalone(scene, { width, height }, background) {
  const copy = scene.cloneNode(true);
  copy.removeAttribute("transform");
  const copies = copy.querySelectorAll("*");
  scene.querySelectorAll("*").forEach((original, index) => {
    const [element, style] = [copies[index], getComputedStyle(original)];
    for (const name of ["class", "tabindex", "role", "aria-label"]) element.removeAttribute(name);
    const names = { text: [...PROPERTIES, ...TEXT_PROPERTIES], g: ["opacity"], title: [] };
    for (const name of names[element.tagName] ?? PROPERTIES) {
      element.setAttribute(name, style.getPropertyValue(name));
    }
  });
  const box = { x: -MARGIN, y: -MARGIN, width: width + 2 * MARGIN, height: height + 2 * MARGIN };
  const picture = svg(
    "svg",
    { viewBox: Object.values(box).join(" "), width: box.width, height: box.height },
    svg("rect", { ...box, fill: background }),
    copy,
  );
  // XML has no way to write these characters, which a quoted name may hold.
  const text = new XMLSerializer()
    .serializeToString(picture)
    .replace(/[\0-\x08\v\f\x0e-\x1f]/g, "\ufffd");
  return new Blob([text], { type: "image/svg+xml" });
}
