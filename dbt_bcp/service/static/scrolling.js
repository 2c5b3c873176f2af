// Where each address was scrolled to. The browser restores only the window, and here panels scroll.

const MOST_ADDRESSES = 200;
const GESTURES = ["wheel", "pointerdown", "keydown"];

export class Scrolling {
  #root;
  #scrolled = new Set();
  #places = new Map(); // by address: [path, left, top] of each element that has scrolled
  #address;
  #restoring; // the places that still wait for their content

  constructor(root) {
    this.#root = root;
    root.addEventListener("scroll", ({ target }) => this.#scrolled.add(target), true);
    for (const gesture of GESTURES)
      root.addEventListener(gesture, () => (this.#restoring = null), { passive: true });
  }

  /** Call it while the old address is still shown. Without `restores`, the panels stay as they are. */
  goTo(address, restores) {
    if (address === this.#address) return;
    this.#places.delete(this.#address);
    this.#places.set(this.#address, this.#restoring ?? this.#current());
    if (this.#places.size > MOST_ADDRESSES) this.#places.delete(this.#places.keys().next().value);
    this.#address = address;
    const places = (this.#restoring = restores ? this.#places.get(address) : null);
    if (places) requestAnimationFrame(() => this.#restore(places));
  }

  #current() {
    for (const element of this.#scrolled) if (!element.isConnected) this.#scrolled.delete(element);
    return [...this.#scrolled].map((each) => [this.#pathTo(each), each.scrollLeft, each.scrollTop]);
  }

  /** A panel's content may be made anew, so an element is known by its place among its parents. */
  #pathTo(element) {
    const parent = element.parentElement;
    if (element === this.#root) return [];
    return [...this.#pathTo(parent), [...parent.children].indexOf(element)];
  }

  #restore(places) {
    if (places !== this.#restoring) return;
    for (const element of this.#scrolled) element.scrollTo(0, 0);
    for (const [path, left, top] of places)
      path.reduce((parent, index) => parent?.children[index], this.#root)?.scrollTo(left, top);
    if (this.#root.querySelector("[aria-busy]")) requestAnimationFrame(() => this.#restore(places));
    else this.#restoring = null;
  }
}
