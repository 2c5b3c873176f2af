// What `skip` saves, which tests can go, and which must still run.

import { get } from "../api.js";
import { link } from "../route.js";
import { fill, h } from "../ui/dom.js";
import { badge, name, prose } from "../ui/widgets.js";
import { STATUSES, counted, listed, number, sentence } from "../words.js";
import { later, listing, tile, watched } from "./parts.js";

export function skippingPanel() {
  const body = h("div.body");
  const show = watched(body, ([found]) => fill(body, saving(found)));
  const lead = "Whenever one of these would fail, a test that runs fails too. None is deleted.";
  return {
    element: tile("Tests that can be skipped", lead, "wide", body),
    show: (params, { loaded_at }) => show(loaded_at, async () => [await get("skip"), loaded_at]),
  };
}

const note = (tone, ...words) => h("p.note", { "data-tone": tone }, words);
const paragraph = (selector, sentences) =>
  sentences.length > 0 && h(selector, prose(sentences.join(" ")));
const testCell = (test) =>
  h("td.subject", h("a", { href: link("rules", { test: test.unique_id }) }, name(test.name)));

function saving({ saving, summary, conditions, next_steps, doubts, held_back, restore }) {
  const [headline, ...details] = summary;
  const wait = `${counted(held_back, "test")} must still run, though moved, covered or proven`;
  return [
    h("p.headline", prose(headline)),
    paragraph("p.muted", details),
    paragraph("p", next_steps),
    doubts.map((doubt) => note("warn", prose(doubt))),
    restore > 0 && [
      note("bad", `${counted(restore, "tagged test")} can fail unseen.`),
      later(() => needed(true)),
    ],
    saving.queries > 0 && later(() => skippable(saving)),
    conditions.length > 0 && paragraph("p.muted", ["Which runs this holds for:", ...conditions]),
    held_back > 0 &&
      h(
        "details",
        h("summary", wait),
        later(() => needed(false)),
      ),
  ];
}

const BYTES = ["B", "KB", "MB", "GB", "TB", "PB"];

function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), BYTES.length - 1);
  return `${number(Number((bytes / 1000 ** power).toFixed(1)))} ${BYTES[power]}`;
}

function skippable({ timed, sized }) {
  const headings = [
    "Test",
    "Status",
    "Why",
    timed > 0 && h("th.figure", "Time"),
    sized > 0 && h("th.figure", "Reads up to"),
  ];
  const row = (test) => {
    const unsaid = test.relies_on.some((name) => !test.reason.includes(name));
    return h(
      "tr",
      testCell(test),
      h("td.nowrap", badge(test.status, STATUSES), test.is_tagged && h("span.muted", " tagged")),
      h("td.muted", sentence(test.reason), unsaid && `; relies on ${listed(test.relies_on, 2)}`),
      timed > 0 && h("td.figure.nowrap", test.seconds !== null && `${test.seconds.toFixed(2)} s`),
      sized > 0 && h("td.figure.nowrap", test.bytes !== null && size(test.bytes)),
    );
  };
  return listing("skip/tests", {}, headings.filter(Boolean), row, "None.");
}

function needed(tagged) {
  const row = (test) =>
    h(
      "tr",
      testCell(test),
      h("td.muted", prose(sentence(test.reason)), test.file && `. Its tag is in ${test.file}`),
    );
  return listing("skip/needed", { tagged }, ["Test", "Why it must run"], row, "None.");
}
