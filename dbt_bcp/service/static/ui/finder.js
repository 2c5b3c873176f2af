// A search box that suggests the project's nodes and columns.

import { get } from "../api.js";
import { number } from "../words.js";
import { fill, h } from "./dom.js";
import { name, region } from "./widgets.js";

let count = 0;

export const fullName = ({ label, column }) => (column ? `${label}.${column}` : label);

/**
 * `kinds()` gives `all`, `columns` or `tables`. Enter picks the marked suggestion. One that
 * `takesAnyName` is a field of a form, and the text may name what the search does not know.
 */
export function finder({ label, pick, kinds = () => "all", takesAnyName = false }) {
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
    matches = [...page.items, ...asTyped(page.items)];
    if (takesAnyName && !matches.length) open(false); // it would cover the form's button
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
    const rest = page.total - page.items.length;
    const note = rest
      ? `${number(rest)} more. Type to narrow them.`
      : !page.total && "Nothing has that name.";
    fill(list, options, note && h("li.muted", { role: "presentation" }, note));
    mark(0);
  }

  function asTyped(found) {
    const text = input.value.trim();
    const isOther = (match) => fullName(match).toLowerCase() !== text.toLowerCase();
    const isOffered = takesAnyName && text.includes(".") && found.length && found.every(isOther);
    return isOffered ? [{ label: text, kind: "as typed" }] : [];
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
      else if (takesAnyName) input.form.requestSubmit();
    } else if (event.key === "Escape") {
      escape(event);
    }
  }

  /** Closes the suggestions, or else clears the text, or else hands the key to the page. */
  function escape(event) {
    if (list.hidden && !input.value) return input.blur();
    event.preventDefault();
    event.stopPropagation();
    if (list.hidden) input.value = "";
    open(false);
  }

  return h("div.finder", input, list);
}
