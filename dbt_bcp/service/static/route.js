// The address holds all that is shown, as #/view?key=value, so every link restores its view.

export function current() {
  const [, view, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash);
  return { view: view || "graph", params: Object.fromEntries(new URLSearchParams(query)) };
}

export function link(view, params = {}) {
  const stated = Object.entries(params).filter(([, value]) => value != null && value !== "");
  return `#/${view}${stated.length ? `?${new URLSearchParams(stated)}` : ""}`;
}

/** Changes some parameters of this view. A `passing` change gets no step in the history. */
export function change(changes, { passing = false } = {}) {
  const { view, params } = current();
  history[passing ? "replaceState" : "pushState"](null, "", link(view, { ...params, ...changes }));
  dispatchEvent(new HashChangeEvent("hashchange"));
}
