// A search box that suggests the project's nodes and columns.

import { get } from "../api.js";
import { number } from "../words.js";
import { fill, h } from "./dom.js";
import { name, region } from "./widgets.js";

let count = 0;

export const fullName = ({ label, column }) => (column ? `${label}.${column}` : label);

/** `kinds()` gives `all`, `columns` or `tables`. Enter picks the marked suggestion. */
export function finder({ label, pick, kinds = () => "all" }) {
  const id = `finder-${++count}`;
  const list = h("ul.suggestions", {
    id,
    role: "listbox",
    "aria-label": "Suggestions",
    hidden: true,
  });
  const input = h("input", {
    type: "search",
    role: "combobox",
    placeholder: label,
    autocomplete: "off",
    spellcheck: "false",
    "aria-label": label,
    "aria-controls": id,
    "aria-expanded": "false",
    oninput: suggest,
    onclick: suggest,
    onblur: () => open(false),
    onkeydown,
  });
  let matches = [];
  let marked = 0;
  let pending;
  let asked = 0;
  const show = region(list, present);

  function suggest() {
    open(true);
    pending = show(++asked, () => get("search", { q: input.value, kinds: kinds(), limit: 30 }));
  }

  function present(page) {
    matches = page.items;
    const options = matches.map((match, index) => {
      const onmousedown = (event) => {
        event.preventDefault();
        choose(match);
      };
      const kind = h("span.muted", match.kind.replace("_", " "));
      return h(
        "li",
        { id: `${id}-${index}`, role: "option", onmousedown },
        name(fullName(match)),
        kind,
      );
    });
    const rest = page.total - matches.length;
    const note = rest
      ? `${number(rest)} more. Type to narrow them.`
      : !page.total && "Nothing has that name.";
    fill(list, options, note && h("li.muted", { role: "presentation" }, note));
    mark(0);
  }

  function mark(index) {
    marked = (index + matches.length) % matches.length;
    list.querySelectorAll("[role=option]").forEach((option, at) => {
      option.setAttribute("aria-selected", at === marked);
      if (at === marked) option.scrollIntoView({ block: "nearest" });
    });
    input.setAttribute("aria-activedescendant", `${id}-${marked}`);
  }

  function open(isOpen) {
    list.hidden = !isOpen;
    input.setAttribute("aria-expanded", isOpen);
  }

  function choose(match) {
    open(false);
    pick(match, input);
  }

  async function onkeydown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      list.hidden ? suggest() : mark(marked + step);
    } else if (event.key === "Enter" && !list.hidden) {
      event.preventDefault();
      await pending;
      if (matches[marked]) choose(matches[marked]);
    } else if (event.key === "Escape") {
      open(false);
    }
  }

  return h("div.finder", input, list);
}
