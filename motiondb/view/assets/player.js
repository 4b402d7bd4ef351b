// One clock and one camera for every figure and plot on the page.

const degrees = (value) => (value * Math.PI) / 180;
const VIEWS = { angled: [-50, 14], front: [0, 6], side: [-90, 6], top: [180, 89] }; // yaw, pitch
const all = (selector) => [...document.querySelectorAll(selector)];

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

function start(data) {
  const [play, scrub, clock, speed] = ["play", "scrub", "clock", "speed"].map((id) =>
    document.getElementById(id),
  );
  const [first, last] = data.span;
  const moves = data.ticks > 1;
  const figures = data.figures.map((figure) => new Figure(figure, data));
  const largest = (key, low, high) => clamp(Math.max(...figures.map((f) => f[key])), low, high);
  const camera = { top: largest("top", 0.9, 2.5) + 0.1, reach: largest("reach", 0.5, 1.5) };
  const painters = new Map();
  const visible = new Set();
  let [seconds, playing, lastPaint, pending] = [first, false, null, false];

  function paint(now) {
    pending = false;
    if (playing) {
      // A tab that was hidden carries on from where it was.
      seconds += (Math.min(now - (lastPaint ?? now), 250) / 1000) * speed.value;
      if (seconds > last) seconds = first;
      refresh();
    }
    lastPaint = playing ? now : null;
    scrub.value = seconds;
    const end = last.toFixed(2);
    clock.textContent = `${seconds.toFixed(2).padStart(end.length, "\u2007")} / ${end} s`;
    for (const canvas of visible) if (canvas.clientWidth) painters.get(canvas)();
  }

  function refresh() {
    if (!pending) requestAnimationFrame(paint);
    pending = true;
  }

  function run(on) {
    playing = on && moves;
    play.textContent = playing ? "Pause" : "Play";
    refresh();
  }

  function seek(to) {
    seconds = clamp(to, first, last);
    run(false);
  }

  function look([yaw, pitch]) {
    Object.assign(camera, { yaw: degrees(yaw), pitch: degrees(pitch), zoom: 1 });
    refresh();
  }

  function orbit(right, down, zoom = 1) {
    camera.yaw -= degrees(right);
    camera.pitch = clamp(camera.pitch + degrees(down), degrees(-10), degrees(89));
    camera.zoom = clamp(camera.zoom * zoom, 0.4, 4);
    refresh();
  }

  const turns = {
    ArrowLeft: [-10, 0],
    ArrowRight: [10, 0],
    ArrowUp: [0, -10],
    ArrowDown: [0, 10],
    "+": [0, 0, 1.15],
    "-": [0, 0, 1 / 1.15],
  };
  for (const canvas of all("canvas[data-figures]")) {
    const shown = canvas.dataset.figures.split(" ").map((n) => figures[n]);
    const tick = () => (moves ? ((seconds - first) / (last - first)) * (data.ticks - 1) : 0);
    painters.set(canvas, () => drawPanel(canvas, shown, tick(), camera));
    onDrag(canvas, (_, dx, dy) => orbit(0.6 * dx, 0.4 * dy));
    canvas.addEventListener("keydown", (event) => {
      if (!(event.key in turns) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      orbit(...turns[event.key]);
    });
    // A plain wheel scrolls the page. A pinch on a touchpad arrives as a wheel with Ctrl.
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      orbit(0, 0, Math.exp(-clamp(event.deltaY, -30, 30) / 200));
    }, { passive: false });
  }

  const plots = [
    ...all("canvas[data-chart]").map((c) => new Chart(c, data.charts[c.dataset.chart], data.span)),
    ...all("#timeline").map((canvas) => new Timeline(canvas, data.lanes, data.span)),
  ];
  for (const plot of plots) {
    painters.set(plot.canvas, () => plot.draw(seconds));
    onDrag(plot.canvas, (event) => plot.look && seek(plot.secondsAt(event.offsetX)));
  }

  Object.assign(scrub, { min: first, max: last });
  play.disabled = scrub.disabled = speed.disabled = !moves;
  play.addEventListener("click", () => run(!playing));
  scrub.addEventListener("input", () => seek(Number(scrub.value)));
  for (const button of all("[data-view]")) {
    button.addEventListener("click", () => look(VIEWS[button.dataset.view]));
  }
  for (const button of all("[data-seek]")) {
    button.addEventListener("click", () => {
      seek(Number(button.dataset.seek));
      document.querySelector("header").scrollIntoView({ block: "nearest" });
    });
  }
  document.addEventListener("keydown", (event) => {
    const arrows = event.target === scrub ? { ArrowLeft: -1, ArrowRight: 1 } : {};
    const step = { ",": -1, ".": 1, ...arrows }[event.key];
    if (step && moves) seek(seconds + (step * (last - first)) / (data.ticks - 1));
    else if (event.key === " " && !event.target.matches("button, select")) run(!playing);
    else return;
    event.preventDefault();
  });

  // Only what is on the screen is drawn, unless the page is being printed.
  const onScreen = new IntersectionObserver((entries) => {
    for (const entry of entries) visible[entry.isIntersecting ? "add" : "delete"](entry.target);
    refresh();
  }, { rootMargin: "200px" });
  const resized = new ResizeObserver(refresh);
  for (const canvas of painters.keys()) {
    onScreen.observe(canvas);
    resized.observe(canvas);
  }
  const paintAll = () => {
    readPalette();
    for (const [canvas, painter] of painters) if (canvas.clientWidth) painter();
  };
  addEventListener("beforeprint", paintAll);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paintAll);
  look(VIEWS.angled);
  paintAll();
  run(!matchMedia("(prefers-reduced-motion: reduce)").matches);
}

const data = JSON.parse(document.getElementById("data").textContent);
if (data) start(data);
