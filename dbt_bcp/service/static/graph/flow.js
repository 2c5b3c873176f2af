// What flows to a node or a column of a drawing, and from it.

/** The ids that are `lit`, whether each wire is, and whether more follows beyond the drawing. */
export function flowOf({ cards, wires, inner_edges = [] }, id) {
  const card = cards.find(({ node }) => node.id === id);
  const starts = [id, ...(card?.rows.map((row) => row.id) ?? [])];
  const onward = [...wires.filter((wire) => !wire.is_last).map(({ edge }) => edge), ...inner_edges];
  const above = reach(starts, onward, "target", "source");
  const below = reach(starts, onward, "source", "target");
  const isLit = ({ edge, is_last }) =>
    below.has(edge.source) || (is_last ? edge.target === id : above.has(edge.target));
  const ends = wires.filter(isLit).flatMap(({ edge }) => [edge.source, edge.target]);
  const parts = cards.flatMap((card) => [{ ...card, id: card.node.id }, ...card.rows]);
  const goesOn = (part) =>
    (part.hidden_inputs && above.has(part.id)) || (part.hidden_outputs && below.has(part.id));
  return {
    lit: new Set([...above, ...below, ...ends]),
    wires: wires.map(isLit),
    goesOn: parts.some(goesOn),
  };
}

function reach(starts, edges, from, to) {
  const next = Map.groupBy(edges, (edge) => edge[from]);
  const found = new Set(starts);
  for (const id of found) next.get(id)?.forEach((edge) => found.add(edge[to]));
  return found;
}
