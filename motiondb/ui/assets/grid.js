// A grid of playing clips of any length. Only the rows in view exist, and only they are fetched.

const keyOf = ({ name, upload, frames }) => JSON.stringify([upload ?? name, frames]);
const sourceOf = ({ name, upload, frames }) => ({ name, upload, frames: frames?.join(":") });

// Plays small figures on canvases. Each loops at its own pace.
class Previews {
  static BATCH = 8;
  static REQUESTS = 2; // at a time, so that what a fast scroll passes over is never asked for
  static KEPT = 600;
  playing = !prefersStill();
  view = "angled";
  held = false; // while the next screen is fetched, which needs the processor more
  #shown = new Map(); // by canvas
  #answers = new Map(); // by key, the least recently used first
  #asked = new Set();
  #requests = 0;
  #seconds = 0;
  #lastPaint = null;
  #pending = false;

  constructor(skeleton, onRefusal) {
    Object.assign(this, { skeleton, onRefusal });
    const recolour = () => {
      readPalette();
      this.refresh();
    };
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", recolour);
    recolour();
  }

  // `lit` names the joints to highlight. `onLoad` gets the server's answer.
  add(canvas, source, lit, onLoad) {
    this.#shown.set(canvas, { source, lit, onLoad, key: keyOf(source) });
    this.refresh();
  }

  remove(canvas) {
    this.#shown.delete(canvas);
  }

  refresh() {
    if (!this.#pending) requestAnimationFrame((now) => this.#paint(now));
    this.#pending = true;
  }

  #paint(now) {
    this.#pending = false;
    if (this.held) return;
    const [inView, near] = [[], []];
    for (const [canvas, each] of this.#shown) {
      const { top, bottom, width } = canvas.getBoundingClientRect();
      (width && bottom > 0 && top < innerHeight ? inView : near).push([canvas, each]);
    }
    const moving = this.playing && inView.length > 0;
    if (moving) this.#seconds += Math.min(now - (this.#lastPaint ?? now), 250) / 1000;
    this.#lastPaint = moving ? now : null;
    // What is out of view waits, so that it does not slow down what is in view.
    const drawn = inView.every(([, each]) => each.answer || this.#answers.has(each.key));
    const wanted = (drawn ? near : inView).map(([, each]) => each);
    for (let n = this.#requests; n < Previews.REQUESTS; n++) this.#fetch(wanted);
    for (const [canvas, each] of inView) this.#draw(canvas, each);
    if (moving) this.refresh();
  }

  #draw(canvas, each) {
    if (!each.answer) {
      if (!(each.answer = this.#answers.get(each.key))) return;
      this.#keep(each.key, each.answer);
      each.onLoad?.(each.answer);
      canvas.classList.add("loaded");
    }
    const { figure, problem } = each.answer;
    if (problem) {
      const { pen, width, height } = surface(canvas);
      canvas.title = problem;
      return write(pen, "Nothing to draw", width / 2, height / 2, "center");
    }
    const lit = each.lit?.map((name) => this.skeleton.names.indexOf(name)) ?? figure.lit;
    each.figure ??= new Figure({ ...figure, lit }, this.skeleton);
    each.camera ??= new Camera([each.figure]);
    each.camera.look(this.view);
    // From the middle, as clips look alike at their start, where a paused grid would stay.
    const tick = each.figure.looped(this.#seconds + figure.seconds / 2);
    drawPanel(canvas, [each.figure], tick, each.camera, { clock: false });
  }

  #keep(key, answer) {
    this.#answers.delete(key);
    this.#answers.set(key, answer);
    if (this.#answers.size > Previews.KEPT) this.#answers.delete(this.#answers.keys().next().value);
  }

  async #fetch(wanted) {
    const missing = ({ key, answer }) =>
      !answer && !this.#answers.has(key) && !this.#asked.has(key);
    const batch = wanted.filter(missing).slice(0, Previews.BATCH);
    if (!batch.length) return;
    this.#requests++;
    for (const { key } of batch) this.#asked.add(key);
    const body = batch.map(({ source }) => sourceOf(source));
    const answer = await attempt(() => ask("previews", { body }), this.onRefusal);
    batch.forEach((each, n) => {
      if (answer) this.#keep(each.key, answer.previews[n]);
      else each.answer = { problem: "The app did not answer." };
      this.#asked.delete(each.key);
    });
    this.#requests--;
    this.refresh();
  }
}

// `make(item, width)` returns an item's element, and `drop(element)` is told when it goes.
// `moved()` is told whenever other elements may have come into view.
class Grid {
  static PAGE = 100;
  static TALLEST = 8_000_000; // pixels. Browsers have a limit, so past this a scroll goes faster.
  items = []; // with holes for what has not been fetched
  tiles = new Map(); // by index
  #current = 0; // the tile that the Tab key reaches
  #pages = new Set();
  #fetching = false;

  constructor(element, { make, drop, moved }) {
    Object.assign(this, { element, make, drop, moved });
    addEventListener("scroll", () => this.update(), { passive: true });
    addEventListener("resize", () => this.update());
    // What lies above the grid may grow or shrink, which moves it without a scroll.
    new ResizeObserver(() => requestAnimationFrame(() => this.update())).observe(document.body);
    element.addEventListener("keydown", (event) => this.#move(event));
    element.addEventListener("focusin", (event) => {
      this.#current = this.indexOf(event.target);
      this.#setTabStops();
    });
  }

  // `load(offset)` resolves to the items from there on, if it can.
  show(total, first, load) {
    this.#clear();
    this.items = Object.assign(new Array(total), first);
    [this.load, this.#pages, this.#current] = [load, new Set([0]), 0];
    this.update();
  }

  indexOf(element) {
    return element.closest(".tile").getAttribute("aria-posinset") - 1;
  }

  // The place at the top of the window, counted in items, so that it outlasts a change of width.
  get position() {
    const { top, columns, pitch } = this.#measure();
    return (top / pitch) * columns;
  }

  set position(items) {
    const { columns, pitch } = this.#measure();
    this.#scrollTo((items / columns) * pitch);
  }

  focus(index, { scroll = true } = {}) {
    if (!this.items.length) return;
    this.#current = clamp(index, 0, this.items.length - 1);
    const { top, columns, pitch } = this.#measure();
    const y = Math.floor(this.#current / columns) * pitch;
    const [above, below] = [0.2 * innerHeight, 80]; // what may lie over the grid
    if (scroll) this.#scrollTo(clamp(top, y + pitch + below - innerHeight, y - above));
    this.wantsFocus = scroll || (top < y + pitch && y < top + innerHeight);
    this.update();
  }

  update() {
    if (!this.element.offsetParent) return;
    const { top, shift, columns, width, gap, pitch, height } = this.#measure();
    this.element.style.height = `${height}px`;
    const focused = this.element.contains(document.activeElement);
    if (width !== this.width) {
      this.wantsFocus ||= focused;
      this.#clear();
    }
    this.width = width;
    const from = Math.max(Math.floor(top / pitch) - 1, 0) * columns;
    const to = Math.min(Math.ceil((top + innerHeight) / pitch + 1) * columns, this.items.length);
    const outside = (index) => index < from || index >= to;
    if (!focused && !this.wantsFocus && outside(this.#current)) this.#current = from;
    for (const index of this.tiles.keys()) {
      if (outside(index) && !(focused && index === this.#current)) this.#remove(index);
    }
    for (let index = from; index < to; index++) {
      if (!this.items[index]) this.#fetch(Math.floor(index / Grid.PAGE));
      else if (!this.tiles.has(index)) this.#add(index);
    }
    for (const [index, { style }] of this.tiles) {
      style.left = `${(index % columns) * (width + gap)}px`;
      style.top = `${Math.min(Math.floor(index / columns) * pitch - shift, height)}px`;
      style.width = `${width}px`;
    }
    this.#setTabStops();
    this.moved();
    if (this.wantsFocus && this.tiles.has(this.#current)) {
      this.wantsFocus = false;
      $("a", this.tiles.get(this.#current)).focus({ preventScroll: true });
    }
  }

  // `top` is how far the window has come through the rows, and `shift` how far that is ahead of
  // the scroll bar.
  #measure() {
    const style = getComputedStyle(this.element);
    const [least, tall, gap] = ["--least", "--tall", "--gap"].map((name) =>
      parseFloat(style.getPropertyValue(name)),
    );
    const box = this.element.getBoundingClientRect();
    const columns = Math.max(Math.floor((box.width + gap) / (least + gap)), 1);
    const pitch = tall + gap;
    const full = Math.ceil(this.items.length / columns) * pitch;
    const height = Math.min(full, Grid.TALLEST);
    const rate = full > height ? (full - innerHeight) / (height - innerHeight) : 1;
    const shift = clamp(-box.top * (rate - 1), 0, full - height);
    const width = (box.width + gap) / columns - gap;
    return {
      top: shift - box.top,
      start: box.top + scrollY,
      shift,
      rate,
      columns,
      width,
      gap,
      pitch,
      height,
    };
  }

  #scrollTo(top) {
    const { start, rate } = this.#measure();
    scrollTo(0, start + (top > 0 ? top / rate : top));
    this.update();
  }

  // One page at a time, so that dragging the scroll bar leaves no queue.
  async #fetch(page) {
    if (this.#fetching || this.#pages.has(page)) return;
    this.#fetching = true;
    this.#pages.add(page);
    const [items, offset] = [this.items, page * Grid.PAGE];
    const fetched = (await this.load(offset)) ?? [];
    fetched.slice(0, items.length - offset).forEach((item, n) => (items[offset + n] = item));
    this.#fetching = false;
    this.update();
  }

  #add(index) {
    const tile = this.make(this.items[index], this.width);
    tile.setAttribute("aria-posinset", index + 1);
    tile.setAttribute("aria-setsize", this.items.length);
    const next = Math.min(...[...this.tiles.keys()].filter((other) => other > index));
    this.element.insertBefore(tile, this.tiles.get(next) ?? null);
    this.tiles.set(index, tile);
  }

  #remove(index) {
    const tile = this.tiles.get(index);
    this.tiles.delete(index);
    this.drop(tile);
    tile.remove();
  }

  #clear() {
    for (const index of this.tiles.keys()) this.#remove(index);
  }

  #setTabStops() {
    for (const [index, tile] of this.tiles) {
      const stop = index === this.#current ? 0 : -1;
      for (const each of tile.querySelectorAll("a, input")) each.tabIndex = stop;
    }
  }

  #move(event) {
    const { columns, pitch } = this.#measure();
    const screen = columns * Math.max(Math.floor(innerHeight / pitch), 1);
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns };
    const jumps = { PageUp: -screen, PageDown: screen, Home: -Infinity, End: Infinity };
    const step = steps[event.key] ?? jumps[event.key];
    if (!step || modified(event)) return;
    event.preventDefault();
    this.focus(this.#current + step);
  }
}
