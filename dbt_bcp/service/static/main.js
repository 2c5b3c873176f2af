// The shell: it shows the view that the address names, and follows the project as it is recompiled.

import { get, rememberToken } from "./api.js";
import { graphView } from "./graph/view.js";
import { healthView } from "./health/view.js";
import { current, link } from "./route.js";
import { rulesView } from "./rules/view.js";
import { Scrolling } from "./scrolling.js";
import { fill, h } from "./ui/dom.js";
import { dialog, failure, prose, state, table, toast } from "./ui/widgets.js";
import { setFolding } from "./whatif/scenario.js";
import { whatIfView } from "./whatif/view.js";
import { counted, moment } from "./words.js";

// A view is made once, and is `{element, show(params, served)}`. `served` is /api/project's answer.
// It may have `escape()`, which Esc calls wherever the focus is.
const VIEWS = { graph: graphView, rules: rulesView, whatif: whatIfView, health: healthView };
const KEYS = [
  ["1 2 3 4", "Graph, Rules, What if, Health"],
  ["/", "Search"],
  ["Tab, Enter", "Go through the nodes, and select one"],
  ["↑ ↓", "In a node, go through its columns"],
  ["← ↑ → ↓", "On the graph, pan"],
  ["+ − 0", "On the graph, zoom in, zoom out, fit"],
  ["Esc", "Clear the selection"],
];
const THEME = "dbt-bcp.theme";
const POLL_MS = 2000;

const byId = (id) => document.getElementById(id);
const tabs = [...document.querySelectorAll("nav a")];
const scrolling = new Scrolling(byId("view"));
const made = Object.create(null);
let served;
let noticed;

/** `event` is the browser's own for a link, Back and Forward, and route.js's for a change in a view. */
function show(event) {
  const token = /^#token=(.*)/.exec(location.hash);
  if (token) {
    rememberToken(decodeURIComponent(token[1]));
    history.replaceState(null, "", link("graph"));
  }
  if (!served) return;
  const { view, params } = current();
  scrolling.goTo(link(view, params), event?.isTrusted);
  for (const tab of tabs) {
    const isShown = tab.dataset.view === view;
    tab.setAttribute("aria-current", isShown ? "page" : "false");
    if (!isShown) continue;
    tab.href = link(view, params); // a tab comes back to where it was left
    document.title = `${tab.textContent} · ${served.project.name} · dbt-bcp`;
  }
  if (!Object.hasOwn(VIEWS, view)) {
    return fill(byId("view"), state("There is no such view", "Choose one above."));
  }
  made[view] ??= VIEWS[view]();
  if (!made[view].element.isConnected) fill(byId("view"), made[view].element);
  made[view].show(params, served);
}

async function poll() {
  const before = served;
  try {
    served = await get("project");
  } catch (error) {
    if (error.status === 401) return askForToken();
    return served ? notify([error.message]) : fill(byId("view"), failure(error));
  }
  const { project, problem, loaded_at, read_only } = served;
  const stale = problem && `Showing the analysis of ${moment(loaded_at)}. ${problem}`;
  notify([stale, ...project.warnings].filter(Boolean));
  if (before?.loaded_at === loaded_at) return show();
  setFolding(project.folding);
  const facts = [counted(project.counts.model ?? 0, "model"), project.dialect];
  if (!project.has_catalog) facts.push("no catalog");
  if (read_only) facts.push("read-only");
  byId("project").title = `Loaded ${moment(loaded_at)}`;
  fill(byId("project"), h("strong", project.name), h("span.muted", facts.join(" · ")));
  if (before && !byId("toast").hasChildNodes()) toast("The project changed, and was read again.");
  show();
}

function notify(messages) {
  if (noticed !== String(messages))
    fill(
      byId("notices"),
      messages.map((text) => h("p", prose(text))),
    );
  noticed = String(messages);
}

function askForToken() {
  served = undefined;
  if (byId("token")) return;
  const input = h("input", {
    id: "token",
    type: "password",
    autocomplete: "off",
    "aria-label": "Token",
    required: true,
  });
  const onsubmit = async (event) => {
    event.preventDefault();
    rememberToken(input.value.trim());
    await poll();
    if (!served) toast("That is not this server's token.", "bad");
  };
  const prompt = state(
    "This server needs its token",
    "It is in the address that dbt-bcp serve printed.",
  );
  prompt.append(h("form.row", { onsubmit }, input, h("button.primary", "Open")));
  fill(byId("view"), prompt);
  input.focus();
}

function applyTheme(toggle) {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  let isDark = (localStorage.getItem(THEME) ?? system) === "dark";
  if (toggle) localStorage.setItem(THEME, (isDark = !isDark) ? "dark" : "light");
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  byId("theme").textContent = isDark ? "Light" : "Dark";
}

function showKeys() {
  const rows = KEYS.map(([keys, job]) => h("tr", h("td", h("kbd", keys)), h("td", job)));
  dialog("Keyboard", table(["Keys", "Action"], rows));
}

function onkeydown(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input, select, dialog")) return;
  if (event.key === "/") document.querySelector("main input[type=search]")?.focus();
  else if (event.key === "?") showKeys();
  else if (/^[1-4]$/.test(event.key)) tabs[event.key - 1].click();
  else return;
  event.preventDefault();
}

/** An open list of suggestions, or a dialog, takes the first Esc. */
function onescape({ key, target }) {
  if (key === "Escape" && !target.closest('dialog, [aria-expanded="true"]'))
    made[current().view]?.escape?.();
}

async function keepPolling() {
  if (!document.hidden || !served) await poll();
  setTimeout(keepPolling, POLL_MS);
}

addEventListener("hashchange", show);
addEventListener("keydown", onkeydown);
addEventListener("keydown", onescape, true);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => applyTheme(false));
byId("theme").addEventListener("click", () => applyTheme(true));
byId("help").addEventListener("click", showKeys);
applyTheme(false);
show();
keepPolling();
