// Panning and zooming an SVG scene: by mouse, wheel, touch and keys.

const [LEAST, MOST] = [0.05, 2.5];
const [LEGIBLE, COMFORTABLE] = [0.6, 0.85];
const MARGIN = 28;
const PANS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

export class Viewport {
  /** Within a page that scrolls, the wheel zooms only with Ctrl. */
  yieldsWheel = false;
  onMove = () => {};
  onResize = () => {};
  #x = 0;
  #y = 0;
  #scale = 1;
  #size = { width: 1, height: 1 };
  #focus;
  #isUntouched = true;
  #pointers = new Map();
  #travel = 0;

  constructor(frame, scene) {
    this.frame = frame;
    this.scene = scene;
    frame.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    frame.addEventListener("keydown", (event) => this.#key(event));
    frame.addEventListener("pointerdown", (event) => this.#press(event));
    frame.addEventListener("pointermove", (event) => this.#drag(event));
    for (const end of ["pointerup", "pointercancel", "pointerleave"]) {
      frame.addEventListener(end, (event) => this.#pointers.delete(event.pointerId));
    }
    new ResizeObserver(() => {
      if (this.#isUntouched) this.open(this.#size, this.#focus);
      this.onResize();
    }).observe(frame);
  }

  /** Whether the click that is ending was a drag. */
  get wasDragged() {
    return this.#travel > 4;
  }

  /** Shows all of a scene if it stays legible, and otherwise the part around the `focus` box. */
  open(size, focus) {
    [this.#size, this.#focus] = [size, focus];
    this.#place(this.#fitting() < LEGIBLE ? COMFORTABLE : this.#fitting(), focus);
    this.#isUntouched = true;
  }

  fit() {
    this.#place(this.#fitting());
  }

  zoom(factor, x = this.frame.clientWidth / 2, y = this.frame.clientHeight / 2) {
    const scale = Math.min(Math.max(this.#scale * factor, LEAST), MOST);
    const ratio = scale / this.#scale;
    this.#move(x - (x - this.#x) * ratio, y - (y - this.#y) * ratio, scale);
  }

  /** Whether the middle of a box's top edge is in the frame. */
  shows({ x, y, width }) {
    const [left, top] = [(x + width / 2) * this.#scale + this.#x, y * this.#scale + this.#y];
    return left >= 0 && left <= this.frame.clientWidth && top >= 0 && top < this.frame.clientHeight;
  }

  /** Pans just enough to bring an element into sight. */
  reveal(element) {
    const [inner, outer] = [element.getBoundingClientRect(), this.frame.getBoundingClientRect()];
    const shift = (start, end) => {
      if (inner[start] < outer[start]) return outer[start] - inner[start] + MARGIN;
      const spare = outer[start] - inner[start] + MARGIN;
      return inner[end] > outer[end] ? Math.max(outer[end] - inner[end] - MARGIN, spare) : 0;
    };
    const [x, y] = [shift("left", "right"), shift("top", "bottom")];
    if (x || y) this.#move(this.#x + x, this.#y + y);
  }

  #fitting() {
    const across = (this.frame.clientWidth - 2 * MARGIN) / this.#size.width;
    const down = (this.frame.clientHeight - 2 * MARGIN) / this.#size.height;
    return Math.max(Math.min(across, down, 1.05), LEAST);
  }

  #place(scale, focus) {
    const offset = (room, length, middle) => {
      if (length * scale <= room - 2 * MARGIN + 1) return (room - length * scale) / 2;
      return Math.max(Math.min(room / 2 - middle * scale, MARGIN), room - length * scale - MARGIN);
    };
    const { width, height } = this.#size;
    this.#move(
      offset(this.frame.clientWidth, width, focus ? focus.x + focus.width / 2 : 0),
      offset(
        this.frame.clientHeight,
        height,
        focus ? focus.y + Math.min(focus.height / 2, 200) : 0,
      ),
      scale,
    );
  }

  #move(x, y, scale = this.#scale) {
    [this.#x, this.#y, this.#scale, this.#isUntouched] = [x, y, scale, false];
    this.scene.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    this.onMove();
  }

  #zoomAt(factor, { clientX, clientY }) {
    const { left, top } = this.frame.getBoundingClientRect();
    this.zoom(factor, clientX - left, clientY - top);
  }

  #wheel(event) {
    if (this.yieldsWheel && !event.ctrlKey) return;
    event.preventDefault();
    const speed = event.deltaMode ? 0.05 : event.ctrlKey ? 0.01 : 0.002; // a pinch has ctrlKey
    this.#zoomAt(Math.exp(-Math.max(Math.min(event.deltaY * speed, 0.3), -0.3)), event);
  }

  #press(event) {
    if (event.button) return;
    this.#pointers.set(event.pointerId, event);
    this.#travel = 0;
  }

  #drag(event) {
    const last = this.#pointers.get(event.pointerId);
    if (!last) return;
    const other = [...this.#pointers.values()].find((pointer) => pointer !== last);
    const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    this.#pointers.set(event.pointerId, event);
    this.#travel += apart(event, last);
    if (!this.wasDragged) return;
    this.frame.setPointerCapture(event.pointerId);
    if (other) this.#zoomAt(apart(event, other) / (apart(last, other) || 1), other);
    else this.#move(this.#x + event.clientX - last.clientX, this.#y + event.clientY - last.clientY);
  }

  #key(event) {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    const pan = PANS[event.key];
    if (pan) this.#move(this.#x + 60 * pan[0], this.#y + 60 * pan[1]);
    else if (event.key === "+" || event.key === "=") this.zoom(1.25);
    else if (event.key === "-") this.zoom(0.8);
    else if (event.key === "0") this.fit();
    else return;
    event.preventDefault();
  }
}
