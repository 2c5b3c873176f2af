// Rules: the project's tests, and the way back to the sources of the one that is picked.

import { get, item, post } from "../api.js";
import { change, link } from "../route.js";
import { fill, h } from "../ui/dom.js";
import { badge, name, paged, region, select, state } from "../ui/widgets.js";
import { STATUSES, number } from "../words.js";
import { account, nodesOf } from "./account.js";
import { failuresPanel } from "./failures.js";

export function rulesView() {
  const oninput = () => change({ q: search.value }, { passing: true });
  const search = h("input", {
    type: "search",
    placeholder: "Find by name, column or reason",
    "aria-label": "Find a test",
    oninput,
  });
  const [filter, list] = [h("div"), h("div.tests", { onkeydown })];
  const detail = h("article.account");
  const showFilter = region(filter, undefined, () => fill(filter));
  let chosen, first, shown;
  const showList = region(list);
  const showDetail = region(detail, (explained) => fill(detail, (shown = explained).content));

  function entry(test) {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      change({ test: test.unique_id });
    };
    const attributes = {
      href: link("rules", { test: test.unique_id }),
      "data-key": test.unique_id,
      onclick,
    };
    const matches = test.matches.map(({ kind, text }) =>
      h("span.match", { title: text }, `${kind}: ${text}`),
    );
    const title = h("span.found", name(test.name), matches);
    return h("li", h("a", attributes, title, badge(test.group, STATUSES)));
  }

  async function tests(query) {
    const page = await get("tests", query);
    first = page.items[0]?.unique_id;
    if (!page.total)
      return h("p.muted", query.q || query.group ? "No test matches." : "No tests.");
    return paged(
      page,
      (offset) => get("tests", { ...query, offset }),
      entry,
      (rows) => h("ul.links", rows),
    );
  }

  async function statuses(status = "") {
    const counts = Object.entries((await get("propagation")).groups);
    const total = counts.reduce((sum, [, count]) => sum + count, 0);
    const options = counts.map(([status, count]) => [status, `${status} (${number(count)})`]);
    return select(
      "Status",
      [["", `All statuses (${number(total)})`], ...options],
      status,
      (status) => change({ status }),
    );
  }

  async function explain(id) {
    if (!id) {
      const lead = "Each test of the project is listed here, with the rules that it implies upstream.";
      return { content: state("No test to show", lead) };
    }
    const found = await get(item("tests", id));
    const nodes = nodesOf(found);
    const failures = failuresPanel(found.test.name);
    const [drawing] = await Promise.all([
      nodes.length > 1 && post("drawing", { nodes, caption_room: 16 }),
      failures.refresh(),
    ]);
    return { content: account(found, drawing, failures.element), failures };
  }

  let listed;
  async function show({ q = "", status, test }, { loaded_at }) {
    if (search.value !== q) search.value = q;
    chosen = test;
    showFilter([status, loaded_at], () => statuses(status));
    listed = Promise.all([
      listed,
      showList([q, status, loaded_at], () => tests({ q, group: status })),
    ]).then(() => {});
    if (!chosen) await listed;
    const id = chosen ?? first;
    showDetail([id, loaded_at], () => explain(id));
    shown?.failures?.refresh();
    await listed;
    for (const entry of list.querySelectorAll("a")) {
      entry.setAttribute("aria-current", entry.dataset.key === (chosen ?? first));
    }
  }

  function onkeydown(event) {
    const step = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
    const next = step && event.target.closest("li")?.[step]?.querySelector("a");
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.click();
  }

  return { element: h("div.split", h("aside.panel.picker", search, filter, list), detail), show };
}
