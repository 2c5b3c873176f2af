// The server's cards and wires as SVG. The sizes of the text are those that drawing.py assumes.

import { svg } from "../ui/dom.js";

const LEFT = 14;
const LINE = 15;
const ROW = 20;
const VALUE_KINDS = ["depends on", "value", "input", "result", "scan"];
const DOUBTFUL = ["opaque", "not compiled"];

/** An axiom whose `detail` is a sentence, and not SQL. */
export const isDoubtful = (node) => DOUBTFUL.includes(node.kind);

export const isOperation = (node) => node.kind === node.label && node.id !== node.resource;

/** A `mark` is `{tone, text}`, and takes the place of the caption. */
export function cardElement(card, mark) {
  const { node, width, height } = card;
  const caption = mark ? [mark.text] : card.caption;
  const lines = (kind, texts, top) =>
    texts.map((text, index) => svg(`text.${kind}`, { x: LEFT, y: top + index * LINE }, text));
  const head = svg(
    "g.head",
    {
      "data-id": node.id,
      tabindex: 0,
      role: "button",
      "aria-label": `${node.label}, ${caption.join(" ")}`,
    },
    svg("title", [node.label, node.detail].filter(Boolean).join("\n")),
    svg("rect.body", { width, height, rx: 8 }),
    svg("rect.stripe", { x: 5, y: 9, width: 3, height: 13 + LINE * card.title.length, rx: 1.5 }),
    lines("title", card.title, 20),
    lines("caption", caption, 21 + card.title.length * LINE),
  );
  const attributes = {
    transform: `translate(${card.x} ${card.y})`,
    "data-kind": isOperation(node) ? "operation" : node.kind,
    "data-tone": mark?.tone ?? (isDoubtful(node) ? "doubt" : null),
  };
  return svg(
    "g.card",
    attributes,
    head,
    card.rows.length > 0 && svg("path.rule", { d: `M0 ${card.rows[0].y - ROW / 2 - 1}H${width}` }),
    card.rows.map((row) => rowElement(row, width)),
    hidden(card.hidden_inputs, 0, "upstream"),
    hidden(card.hidden_outputs, width, "downstream"),
  );
}

function rowElement(row, width) {
  return svg(
    "g.column",
    { "data-id": row.id, tabindex: -1, role: "button", "aria-label": `column ${row.name}` },
    svg("title", row.name),
    svg("rect", { x: 3, y: row.y - ROW / 2 + 1, width: width - 6, height: ROW, rx: 4 }),
    svg("text", { x: LEFT, y: row.y + 4 }, row.text),
    svg("text.type", { x: width - 10, y: row.y + 4 }, row.type),
    hidden(row.hidden_inputs, -8, "upstream", row.y),
    hidden(row.hidden_outputs, width + 8, "downstream", row.y),
  );
}

function hidden(count, x, side, y = 0) {
  if (!count) return null;
  const width = 10 + 6.2 * `+${count}`.length;
  return svg(
    "g.hidden",
    svg("title", `${count} more ${side}. Double-click the ${y ? "column" : "node"} to go there.`),
    svg("rect", { x: x - width / 2, y: y - 7, width, height: 15, rx: 7.5 }),
    svg("text", { x, y: y + 4 }, `+${count}`),
  );
}

/** Points come in pairs: a straight run through a column, and then a curve to the next. */
export function wireElement({ edge, points }, hasSides) {
  const path = points.map(([x, y], index) => {
    if (index === 0) return `M${x} ${y}`;
    if (index % 2) return `L${x} ${y}`;
    const [fromX, fromY] = points[index - 1];
    const middle = (fromX + x) / 2;
    return `C${middle} ${fromY} ${middle} ${y} ${x} ${y}`;
  });
  const [x, y] = points.at(-1);
  const [startX, startY] = points[0];
  const style = !edge.is_certain ? "possible" : VALUE_KINDS.includes(edge.kind) ? "value" : "rows";
  return svg(
    "g.wire",
    { "data-style": style },
    svg("title", edge.is_certain ? edge.kind : `${edge.kind} (possible)`),
    svg("path.line", { d: path.join("") }),
    svg("path.arrow", { d: `M${x} ${y}l-6 -3v6z` }),
    hasSides &&
      svg(
        "text",
        { x: startX + 5, y: y < startY ? startY + 13 : startY - 5 },
        edge.port ? "right" : "left",
      ),
  );
}
