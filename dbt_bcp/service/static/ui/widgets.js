// The small parts that all views share.

import { number } from "../words.js";
import { fill, h } from "./dom.js";

/** `terms` is one of the tables in words.js. */
export function badge(term, terms) {
  const [tone, meaning] = terms[term] ?? ["plain"];
  return h("span.badge", { "data-tone": tone, title: meaning }, term);
}

/** A name from the project. A long one may break after a dot, a slash or an underscore. */
export const name = (text) =>
  h(
    "span.name",
    text.split(/(?<=[._/])(?![._/])/).map((part) => [part, h("wbr")]),
  );

/** A sentence from the API, in which `backticks` mark code. */
export const prose = (text) =>
  text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? name(part) : part));

export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", "data-key": label, onclick, ...attributes }, label);

export function segmented(label, options, chosen, choose) {
  const buttons = Object.entries(options).map(([value, text]) =>
    button(text, () => choose(value), {
      "aria-pressed": String(value === chosen),
      "data-key": `${label} ${value}`,
    }),
  );
  return h("div.segmented", { role: "group", "aria-label": label }, buttons);
}

/** A link may hold a value that is not on offer. It is shown all the same, since it is in force. */
export function select(label, offered, chosen, choose) {
  const isOffered = offered.some(([value]) => value === chosen);
  const options = isOffered ? offered : [...offered, [chosen, chosen]];
  return h(
    "select",
    { "aria-label": label, "data-key": label, onchange: (event) => choose(event.target.value) },
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
}

export const section = (title, ...content) => h("section", h("h3", title), content);

export const state = (title, ...details) => h("div.state", h("h2", title), h("p", details));

export const failure = (error) =>
  h("div.state", { role: "alert" }, h("h2", "That did not work"), h("p", prose(error.message)));

export function table(headings, rows) {
  const head = h(
    "tr",
    headings.map((heading) => (heading.nodeType ? heading : h("th", heading))),
  );
  const isGrouped = rows[0]?.tagName === "TBODY";
  return h("div.table", h("table", h("thead", head), isGrouped ? rows : h("tbody", rows)));
}

export function code(text) {
  const copy = () => attempt(() => navigator.clipboard.writeText(text), "Copied.");
  const lines = text.split(/(?<=\n)/).map((line) => {
    const element = h("span", line); // a long line wraps under its own indentation
    element.style.setProperty("--hang", `${Math.min(/^ */.exec(line)[0].length + 2, 16)}ch`);
    return element;
  });
  return h("div.code", navigator.clipboard && button("Copy", copy), h("pre", lines));
}

export function diff(text) {
  let inHunk = false;
  const lines = text
    .replace(/\n$/, "")
    .split("\n")
    .map((line) => {
      if (line.startsWith("diff ")) inHunk = false;
      if (line.startsWith("@@")) inHunk = true;
      if (inHunk) return h("div", { "data-line": line[0] }, line);
      const file = /^\+\+\+ "?b\/(.*?)"?\t?$/.exec(line);
      return file && h("div.file", file[1]);
    });
  return h("pre.diff", { tabindex: 0 }, lines);
}

/**
 * Shows a page of the API in `wrap(rows)`, and then each that `next(offset)` gives on request.
 * The rows stand in the element that has the first of them.
 */
export function paged(first, next, row, wrap) {
  const rows = first.items.map(row);
  const whole = wrap(rows);
  const more = h("div.more");
  const offer = () => {
    const label = `Show more (${number(first.total - rows.length)} left)`;
    fill(more, rows.length < first.total && button(label, extend, { "data-key": "more" }));
  };
  const extend = () =>
    attempt(async () => {
      const offset = rows.length;
      const added = (await next(offset)).items.map(row);
      if (rows.length !== offset) return;
      rows.at(-1).after(...added);
      rows.push(...added);
      offer();
    });
  offer();
  return [whole, more];
}

/**
 * A part of the page that shows what some requests give. `show(key, produce)` does nothing if it
 * shows that key already, and drops an answer that a later call has overtaken.
 */
export function region(element, present = (content) => fill(element, content), fail) {
  let shown;
  return async (key, produce) => {
    const mine = { key: JSON.stringify(key) };
    if (mine.key === shown?.key) return;
    shown = mine;
    element.setAttribute("aria-busy", "true");
    try {
      const content = await produce();
      if (shown === mine) present(content);
    } catch (error) {
      if (shown !== mine) return;
      if (error.status === undefined) reportError(error);
      if (error.status === 0) mine.key = null;
      fail ? fail(error) : fill(element, failure(error));
    }
    if (shown === mine) element.removeAttribute("aria-busy");
  };
}

let fading;

export function toast(text, tone = "plain") {
  const place = document.getElementById("toast");
  fill(place, h("p", { "data-tone": tone }, prose(text)));
  clearTimeout(fading);
  fading = setTimeout(() => fill(place), tone === "bad" ? 12_000 : 4_000);
}

/** Runs an action of the user's, and says how it went. */
export async function attempt(action, success) {
  try {
    await action();
    if (success) toast(success);
  } catch (error) {
    toast(error.message, "bad");
  }
}

/** Resolves to whether the action was confirmed. Without an action there is only Close. */
export function dialog(title, content, action) {
  const close = button(action ? "Cancel" : "Close", () => box.close());
  const onsubmit = (event) => {
    event.preventDefault();
    box.close("yes");
  };
  const buttons = h("div.actions", close, action && h("button.primary", action));
  const box = h(
    "dialog",
    { "aria-label": title },
    h("form", { onsubmit }, h("h2", title), content, buttons),
  );
  document.body.append(box);
  box.showModal();
  return new Promise((resolve) => {
    box.addEventListener("close", () => {
      box.remove();
      resolve(box.returnValue === "yes");
    });
  });
}
