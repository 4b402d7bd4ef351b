// One clock and one camera for every figure and plot in a part of the document.

const TURNS = {
  ArrowLeft: [-10, 0],
  ArrowRight: [10, 0],
  ArrowUp: [0, -10],
  ArrowDown: [0, 10],
};
const ZOOM = 1.25;
const prefersStill = () => matchMedia("(prefers-reduced-motion: reduce)").matches;
const modified = (event) => event.ctrlKey || event.metaKey || event.altKey;
const typing = (event) =>
  event.target.matches("input:not([type=range], [type=checkbox]), select, dialog *");

// Calls `move` as a pointer goes down on `target`, and whenever it moves until it is let go.
function onDrag(target, move) {
  let last = null;
  const follow = (event) => {
    move(event, event.clientX - last.clientX, event.clientY - last.clientY);
    last = event;
  };
  target.addEventListener("pointerdown", (event) => {
    target.setPointerCapture(event.pointerId);
    follow((last = event));
  });
  target.addEventListener("pointermove", (event) => {
    if (last?.pointerId === event.pointerId) follow(event);
  });
  target.addEventListener("lostpointercapture", () => (last = null));
}

// `root` holds the markup that came with `data`. It gets a "range" event when the range changes.
class Player {
  range = null; // [from, to] in seconds, both included, through which the clock loops
  #painters = new Map();
  #visible = new Set();
  #life = new AbortController();
  #playing = false;
  #pending = false;
  #lastPaint = null;

  constructor(root, data) {
    Object.assign(this, { root, data });
    [this.first, this.last] = data.span;
    this.seconds = this.first;
    this.moves = this.last > this.first;
    const figures = data.figures.map((figure) => new Figure(figure, data));
    this.camera = new Camera(figures);
    readPalette();
    this.#addFigures(figures);
    this.#addPlots();
    this.#addControls();
    this.#watch();
    this.#paintAll();
    this.run(!prefersStill());
  }

  close() {
    this.#life.abort();
  }

  run(on) {
    this.#playing = on && this.moves;
    this.#one("#play").textContent = this.#playing ? "Pause" : "Play";
    this.#refresh();
  }

  // Stops at the source's frame that is nearest to `seconds`.
  seek(seconds) {
    this.seconds = this.#onFrame(seconds);
    this.run(false);
  }

  // The range as the motion's frames, the last excluded.
  get frames() {
    return this.range?.map((at, n) => Math.round(at * this.data.fps) + n);
  }

  set frames([start, stop]) {
    this.setRange([start / this.data.fps, (stop - 1) / this.data.fps]);
    this.seconds = this.range[0];
  }

  setRange(range) {
    this.range = range?.map((at) => this.#onFrame(at)).sort((a, b) => a - b) ?? null;
    for (const output of this.#all("#range")) {
      const seconds = this.frames?.map((frame) => (frame / this.data.fps).toFixed(2));
      const frames = this.frames?.map((frame) => frame + (this.data.skipped ?? 0));
      output.value = range ? `frames ${frames.join(":")} \u00b7 ${seconds.join("\u2013")} s` : "";
    }
    for (const button of this.#all("[data-do=whole]")) button.hidden = !range;
    this.root.dispatchEvent(new Event("range"));
    this.#refresh();
  }

  // `stop` is where the next frame would begin.
  #playRange(start, stop) {
    this.setRange([start, Math.max(start, stop - 1 / this.data.fps)]);
    this.seconds = this.range[0];
    this.run(true);
  }

  #onFrame(seconds) {
    return clamp(Math.round(seconds * this.data.fps) / this.data.fps, this.first, this.last);
  }

  #one(selector) {
    return this.root.querySelector(selector);
  }

  #all(selector) {
    return [...this.root.querySelectorAll(selector)];
  }

  #on(target, type, listener) {
    target.addEventListener(type, listener, { signal: this.#life.signal });
  }

  #refresh() {
    if (!this.#pending) requestAnimationFrame((now) => this.#paint(now));
    this.#pending = true;
  }

  #paint(now) {
    this.#pending = false;
    if (this.#life.signal.aborted) return;
    if (this.#playing) {
      // A tab that was hidden carries on from where it was.
      const passed = Math.min(now - (this.#lastPaint ?? now), 250) / 1000;
      const [from, to] = this.range ?? [this.first, this.last];
      this.seconds += passed * this.#one("#speed").value;
      if (this.seconds > to || this.seconds < from) this.seconds = from;
      this.#refresh();
    }
    this.#lastPaint = this.#playing ? now : null;
    this.#one("#scrub").value = this.seconds;
    const [at, end] = [this.seconds, this.last].map((s) => s.toFixed(this.data.fps > 100 ? 3 : 2));
    this.#one("#clock").textContent = `${at.padStart(end.length, "\u2007")} / ${end} s`;
    for (const canvas of this.#visible) if (canvas.clientWidth) this.#painters.get(canvas)();
  }

  #paintAll() {
    readPalette();
    for (const [canvas, painter] of this.#painters) if (canvas.clientWidth) painter();
  }

  #orbit(...change) {
    this.camera.orbit(...change);
    this.#refresh();
  }

  #addFigures(figures) {
    for (const canvas of this.#all("canvas[data-figures]")) {
      const shown = canvas.dataset.figures.split(" ").map((n) => figures[n]);
      const tick = () => {
        const passed = this.seconds - this.first;
        if (shown[0].seconds) return shown[0].looped(passed);
        return this.moves ? (passed / (this.last - this.first)) * (shown[0].ticks - 1) : 0;
      };
      this.#painters.set(canvas, () => drawPanel(canvas, shown, tick(), this.camera));
      onDrag(canvas, (_, dx, dy) => this.#orbit(0.6 * dx, 0.4 * dy));
      canvas.addEventListener("keydown", (event) => {
        if (!(event.key in TURNS) || modified(event)) return;
        event.preventDefault();
        this.#orbit(...TURNS[event.key]);
      });
      // A plain wheel scrolls the page. A pinch on a touchpad arrives as a wheel with Ctrl.
      canvas.addEventListener("wheel", (event) => {
        if (!event.ctrlKey) return;
        event.preventDefault();
        this.#orbit(0, 0, Math.exp(-clamp(event.deltaY, -30, 30) / 200));
      }, { passive: false });
    }
  }

  #addPlots() {
    const { charts, timeline, span } = this.data;
    for (const canvas of this.#all("canvas[data-chart]")) {
      const chart = new Chart(canvas, charts[canvas.dataset.chart], span);
      this.#painters.set(canvas, () => chart.draw(this.seconds, this.range));
      onDrag(canvas, (event) => chart.look && this.seek(chart.secondsAt(event.offsetX)));
    }
    for (const canvas of this.#all("#timeline")) {
      this.timeline = new Timeline(canvas, timeline, span);
      this.#painters.set(canvas, () => this.timeline.draw(this.seconds, this.range));
      this.#dragTimeline(this.timeline);
    }
  }

  // A drag along the speed curve picks a range or moves one of its ends, and a drag below scrubs.
  // A picked range plays at once, and so does a bar that is clicked.
  #dragTimeline(timeline) {
    let down, anchor, dragged;
    onDrag(timeline.canvas, (event) => {
      const [x, seconds] = [event.offsetX, timeline.secondsAt(event.offsetX)];
      if (event.type === "pointerdown") {
        [down, dragged] = [{ x, y: event.offsetY }, false];
        const end = this.range?.findIndex((at) => Math.abs(timeline.x(at) - x) <= SNAP) ?? -1;
        anchor = down.y > STRIP ? null : end < 0 ? seconds : this.range[1 - end];
      }
      dragged ||= Math.abs(x - down.x) > 3;
      if (dragged && anchor !== null) this.setRange([anchor, seconds]);
      this.seek(seconds);
    });
    timeline.canvas.addEventListener("pointerup", () => {
      const bar = down && !dragged && timeline.barAt(down.x, down.y);
      if (bar) this.#playRange(bar[0], bar[1]);
      else if (dragged && anchor !== null) this.run(true);
      down = dragged = null;
    });
  }

  #toEvent(direction) {
    const ahead = (at) => direction * (this.#onFrame(at) - this.seconds) > 0.5 / this.data.fps;
    const next = this.timeline?.edges[direction > 0 ? "find" : "findLast"](ahead);
    if (next !== undefined) this.seek(next);
  }

  // Moves one end of the range to now. The other end stays, unless that would turn the range round.
  #mark(end) {
    const [from, to] = this.range ?? [this.first, this.last];
    const now = this.#onFrame(this.seconds);
    this.setRange(end ? [from > now ? this.first : from, now] : [now, to < now ? this.last : to]);
  }

  #addControls() {
    const step = (frames) => this.seek(this.#onFrame(this.seconds) + frames / this.data.fps);
    const actions = {
      play: () => this.run(!this.#playing),
      back: () => step(-1),
      forward: () => step(1),
      previous: () => this.#toEvent(-1),
      next: () => this.#toEvent(1),
      in: () => this.#mark(0),
      out: () => this.#mark(1),
      whole: () => this.setRange(null),
      closer: () => this.#orbit(0, 0, ZOOM),
      farther: () => this.#orbit(0, 0, 1 / ZOOM),
      feet: () => {
        this.camera.onFeet = !this.camera.onFeet;
        this.#one("[data-do=feet]").setAttribute("aria-pressed", this.camera.onFeet);
        this.#refresh();
      },
    };
    // Each button names its keys, for screen readers and for this table.
    const keys = new Map();
    for (const button of this.#all("[data-do]")) {
      for (const key of button.getAttribute("aria-keyshortcuts").split(" ")) {
        keys.set({ Space: " ", Plus: "+" }[key] ?? key.toLowerCase(), actions[button.dataset.do]);
      }
    }

    const [play, scrub] = [this.#one("#play"), this.#one("#scrub")];
    Object.assign(scrub, { min: this.first, max: this.last });
    for (const each of this.#all(".transport > *, #scrub, #speed")) each.disabled = !this.moves;
    scrub.addEventListener("input", () => this.seek(Number(scrub.value)));
    this.#on(this.root, "click", (event) => {
      const button = event.target.closest("[data-do], [data-view], [data-seek]");
      if (!button) return;
      const { do: action, view, seek, until } = button.dataset;
      if (action) actions[action]();
      else if (view) this.camera.look(view);
      else if (until) this.#playRange(Number(seek), Number(until));
      else this.seek(Number(seek));
      this.#refresh();
      // After a click, Space is to play or pause, and not to press that button again.
      if (event.detail) play.focus({ preventScroll: true });
    });
    this.#on(document, "keydown", (event) => {
      if (modified(event) || typing(event)) return;
      const ownsSpace = "button:not([data-seek]), summary, [type=checkbox]";
      if (event.key === " " && event.target.matches(ownsSpace)) return;
      const arrows = { ArrowLeft: actions.back, ArrowRight: actions.forward };
      const onClock = event.target.matches("#scrub, #timeline, #play");
      const action = keys.get(event.key.toLowerCase()) ?? (onClock && arrows[event.key]);
      if (!action) return;
      event.preventDefault();
      action();
    });
    // Firefox presses a button when Space comes up, whatever became of its going down.
    this.#on(this.root, "keyup", (event) => {
      if (event.key === " " && event.target.matches("[data-seek]")) event.preventDefault();
    });
  }

  // Only what is on the screen is drawn, unless the page is being printed.
  #watch() {
    const onScreen = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) {
        this.#visible[isIntersecting ? "add" : "delete"](target);
      }
      this.#refresh();
    }, { rootMargin: "200px" });
    const controls = this.#one("nav");
    const resized = new ResizeObserver(() => {
      this.root.style.setProperty("--controls", `${controls.offsetHeight}px`);
      this.#refresh();
    });
    resized.observe(controls);
    for (const canvas of this.#painters.keys()) {
      onScreen.observe(canvas);
      resized.observe(canvas);
    }
    this.#life.signal.onabort = () => [onScreen, resized].forEach((each) => each.disconnect());
    this.#on(matchMedia("(prefers-color-scheme: dark)"), "change", () => this.#paintAll());
    this.#on(window, "beforeprint", () => {
      document.documentElement.classList.add("paper");
      this.#paintAll();
    });
    this.#on(window, "afterprint", () => {
      document.documentElement.classList.remove("paper");
      this.#paintAll();
    });
  }
}
