// What the tiles of Health share.

import { get } from "../api.js";
import { fill, h } from "../ui/dom.js";
import { button, failure, paged, region, table } from "../ui/widgets.js";

const PAGE = 10;
const REFRESH_MS = 10_000;

export function tile(title, lead, size, ...content) {
  return h(
    size ? `section.tile.${size}` : "section.tile",
    { "aria-label": title },
    h("h2", title),
    h("p.muted", lead),
    content,
  );
}

/**
 * A region for what other commands write at any time. `show(key, ask)` asks again now and then,
 * and calls `present` only with a new answer, so that what is open or scrolled stays so.
 */
export function watched(element, present) {
  let last, period;
  const changed = (answer) => {
    const text = JSON.stringify(answer);
    if (text !== last) present(answer);
    last = text;
  };
  const show = region(element, changed, (error) => {
    last = undefined;
    fill(element, failure(error));
  });
  return (key, ask) => {
    // A slow answer is waited for, or each new request would overtake the last.
    if (!element.hasAttribute("aria-busy")) period = Math.floor(Date.now() / REFRESH_MS);
    return show([key, period], ask);
  };
}

/** A list of the API as a table. `row` also gets the first item, to scale the others by. */
export async function listing(path, query, headings, row, empty) {
  const next = (offset) => get(path, { ...query, offset, limit: offset ? 50 : PAGE });
  const page = await next(0);
  if (!page.total) return h("p.empty", empty);
  return paged(
    page,
    next,
    (item) => row(item, page.items[0]),
    (rows) => table(headings, rows),
  );
}

/** An element that shows what `produce` gives, once it has. */
export function later(produce) {
  const element = h("div");
  region(element)([], produce);
  return element;
}

/** A table's row, whose last cell is a button that opens what `produce` gives below it. */
export function opening(cells, label, produce, { isOpen = false, onToggle = () => {} } = {}) {
  const place = h("td", { colspan: cells.length + 1 });
  const below = h("tr.opened", place);
  const reveal = (isOpen) => {
    below.hidden = !isOpen;
    toggle.setAttribute("aria-expanded", isOpen);
    if (isOpen) fill(place, later(produce)); // anew, since the store may have more by now
  };
  const toggle = button(label, () => {
    reveal(below.hidden);
    onToggle(!below.hidden);
  });
  if (label) reveal(isOpen);
  return h("tbody", h("tr", cells, h("td.figure", label && toggle)), label && below);
}
