// Curves and the timeline. Each has `draw(seconds)` and `secondsAt(x)`, for the player.

// Round values from `low` to `high`, about `count` of them.
function gridValues(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const values = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) {
    values.push(Number((n * step).toPrecision(10)));
  }
  return values;
}

function element(name, parent) {
  return parent.appendChild(document.createElement(name));
}

// What does not move is drawn once for each size and palette; a frame only adds the playhead.
class Plot {
  // With `cycle`, [start, stop] in seconds, the axis is labelled in per cent of that.
  constructor(canvas, [start, end], cycle) {
    Object.assign(this, { canvas, cycle, start, end: Math.max(end, start + 0.01) });
  }

  x(seconds) {
    const share = (seconds - this.start) / (this.end - this.start);
    return this.left + share * (this.right - this.left);
  }

  secondsAt(x) {
    return this.start + ((x - this.left) / (this.right - this.left)) * (this.end - this.start);
  }

  // About `count` times, each with its label.
  ticks(count) {
    if (!this.cycle) return gridValues(this.start, this.end, count).map((at) => [at, `${at} s`]);
    const [start, stop] = this.cycle;
    return [0, 25, 50, 75, 100].map((at) => [start + (at / 100) * (stop - start), `${at}%`]);
  }

  // `range` is the stretch that the player loops through, if any.
  draw(seconds, range) {
    const { pen, width, height } = surface(this.canvas);
    const look = [this.canvas.width, this.canvas.height, palette.ink].join();
    if (look === this.look) pen.drawImage(this.still, 0, 0, width, height);
    else {
      Object.assign(this, { look, left: this.margin(pen, width), right: width - 22 });
      this.bottom = height - 20;
      for (const [at, label] of this.ticks(Math.max(2, (width - this.left) / 52))) {
        const x = this.x(at);
        stroke(pen, [[x, 4], [x, this.bottom]], palette.rule, 1, 0.6);
        write(pen, label, x, height - 9, "center");
      }
      this.drawStill(pen);
      this.still = this.canvas.cloneNode();
      this.still.getContext("2d").drawImage(this.canvas, 0, 0);
    }
    const upright = (at) => [[this.x(at), 2], [this.x(at), this.bottom]];
    if (range) {
      trace(pen, [...upright(range[0]), ...upright(range[1]).reverse()]);
      fill(pen, palette.right, 0.13);
      for (const edge of range) stroke(pen, upright(edge), palette.right, 2);
    }
    stroke(pen, upright(seconds), palette.ink, 1.25);
  }
}

const COLOURS = { A: "first", B: "second", torso: "trunk" }; // a limb has its side's

// A line has `seconds` and `values`, and may have a band from `low` to `high`, such as a group's
// mean and standard deviation. The key calls the band `band`. `marks` are moments with a `label`,
// and `tints` are stretches, [from, to], that stand out.
class Chart extends Plot {
  constructor(canvas, { unit, lines, cycle, marks = [], tints = [], zero }, span) {
    super(canvas, span, cycle);
    const values = lines.flatMap(({ values, low = [], high = [] }) => [...values, ...low, ...high]);
    zero ??= !lines.some((line) => line.name === "A" || line.band);
    const [low, high] = [Math.min(...values, zero ? 0 : Infinity), Math.max(...values)];
    // A floor to the scale keeps a tremor of a tenth of a degree from looking like a finding.
    const pad = Math.max(0.06 * (high - low), ((unit === " s" ? 0.2 : 10) - (high - low)) / 2);
    Object.assign(this, { unit, marks, tints, high: high + pad });
    this.low = low === 0 && zero ? 0 : low - pad;
    this.lines = lines.map((line) => {
      const named = line.colour ?? COLOURS[line.name] ?? line.name.split(" ")[0];
      const colour = named in palette ? named : "soft";
      const dashed = line.dashed ?? line.name.endsWith("arm");
      const entry = element("span", canvas.nextElementSibling);
      element("i", entry).classList.add(colour, dashed ? "dashed" : "solid");
      const key = element("span", entry);
      if (line.band) {
        const bandEntry = element("span", canvas.nextElementSibling);
        element("i", bandEntry).classList.add(colour, "band");
        bandEntry.append(line.band);
      }
      return { ...line, colour, dashed, key };
    });
  }

  margin() {
    return 48;
  }

  y(value) {
    return this.bottom - ((value - this.low) / (this.high - this.low)) * (this.bottom - 8);
  }

  drawStill(pen) {
    for (const value of gridValues(this.low, this.high, 4)) {
      const rule = [[this.left, this.y(value)], [this.right, this.y(value)]];
      stroke(pen, rule, value ? palette.rule : palette.floor, 1);
      write(pen, value + this.unit, this.left - 6, this.y(value), "right");
    }
    const points = (line, key) => line[key].map((y, n) => [this.x(line.seconds[n]), this.y(y)]);
    const shade = (below, above, colour, alpha) => {
      trace(pen, [...below, ...above.reverse()]);
      fill(pen, palette[colour], alpha);
    };
    for (const stretch of this.tints) {
      const [top, bottom] = [4, this.bottom].map((y) => stretch.map((at) => [this.x(at), y]));
      shade(bottom, top, "wrong", 0.12);
    }
    const banded = this.lines.filter((line) => line.low);
    for (const line of banded) {
      shade(points(line, "low"), points(line, "high"), line.colour, 0.44 / (1 + banded.length));
    }
    const [a, b] = this.lines;
    if (a.name === "A" && b && !banded.length) {
      shade(points(a, "values"), points(b, "values"), "second", 0.1);
    }
    this.marks.forEach(({ seconds, label, colour = "soft" }, n) => {
      pen.setLineDash([2, 4]);
      stroke(pen, [[this.x(seconds), 4], [this.x(seconds), this.bottom]], palette[colour], 1);
      const [shift, align] = 2 * seconds < this.start + this.end ? [4, "left"] : [-4, "right"];
      write(pen, label, this.x(seconds) + shift, 9 + 12 * n, align, palette[colour]);
    });
    for (const line of this.lines) {
      pen.setLineDash(line.dashed ? [3, 4] : []);
      stroke(pen, points(line, "values"), palette[line.colour], line.low && !line.band ? 1.2 : 1.8);
    }
    pen.setLineDash([]);
  }

  draw(seconds, range) {
    super.draw(seconds, range);
    for (const line of this.lines) {
      const gaps = line.seconds.map((at) => Math.abs(at - seconds));
      const value = line.values[gaps.indexOf(Math.min(...gaps))];
      // The key of several parts would rewrap as its numbers change, so it holds only names.
      const reading = ` ${value.toFixed(this.unit === " s" ? 2 : 1)}${this.unit}`;
      const within = line.seconds[0] - 0.02 <= seconds && seconds <= line.seconds.at(-1) + 0.02;
      line.key.textContent = line.name + (within && this.lines.length < 3 ? reading : "");
    }
  }
}

const [STRIP, LANE] = [56, 26]; // pixels: the height of the speed curve, and of a lane below it
const SNAP = 8; // pixels
const DIAMOND = [[-7, 0], [0, -8], [7, 0], [0, 8]];

// The body's speed, on which a range is picked, above a lane for each kind of event or action.
// A lane's bars are [start, stop, confidence]; an event stops where it starts.
class Timeline extends Plot {
  constructor(canvas, { lanes, speeds }, span) {
    super(canvas, span);
    Object.assign(this, { lanes, speeds });
    const edges = lanes.flatMap(({ bars }) => bars.flatMap((bar) => bar.slice(0, 2)));
    this.edges = [...new Set(edges)].sort((a, b) => a - b);
    canvas.style.height = `${STRIP + LANE * lanes.length + 24}px`;
  }

  margin(pen, width) {
    const labels = ["speed", ...this.lanes.map(({ label }) => label)];
    const widest = Math.max(...labels.map((label) => pen.measureText(label).width));
    return Math.min(widest + 16, 0.34 * width);
  }

  // Near an event, or an end of a bar, the time is that one's.
  secondsAt(x) {
    const gap = (at) => Math.abs(this.x(at) - x);
    const nearest = this.edges.reduce((a, b) => (gap(b) < gap(a) ? b : a), Infinity);
    return gap(nearest) <= SNAP ? nearest : super.secondsAt(x);
  }

  barAt(x, y) {
    const seconds = super.secondsAt(x);
    const bars = this.lanes[Math.floor((y - STRIP) / LANE)]?.bars ?? [];
    return bars.find(([start, stop]) => start <= seconds && seconds < stop);
  }

  drawStill(pen) {
    // The floor to the scale, in metres a second, keeps a still body's noise flat.
    const [fastest, base] = [Math.max(...this.speeds, 0.3), STRIP - 4];
    const curve = this.speeds.map((speed, n) => [
      this.left + (n / Math.max(this.speeds.length - 1, 1)) * (this.right - this.left),
      base - (speed / fastest) * (base - 8),
    ]);
    trace(pen, [[this.left, base], ...curve, [this.right, base]]);
    fill(pen, palette.floor, 0.6);
    write(pen, "speed", this.left - 10, STRIP / 2, "right");

    this.lanes.forEach(({ label, bars }, n) => {
      const middle = STRIP + LANE * (n + 0.5);
      const text = shortened(label, (each) => pen.measureText(each).width <= this.left - 12);
      write(pen, text, this.left - 10, middle, "right", palette.ink);
      stroke(pen, [[this.left, middle], [this.right, middle]], palette.rule, 1);
      const side = label.match(/^(left|right) /)?.[1];
      const colour = label === "unknown" ? palette.soft : palette[side ?? "first"];
      for (const [start, stop, confidence] of bars) {
        if (stop < this.start || start > this.end) continue; // nobody is in view then
        const [from, to] = [start, stop].map((at) => this.x(clamp(at, this.start, this.end)));
        if (start === stop) {
          trace(pen, DIAMOND.map(([x, y]) => [from + x, middle + y]));
        } else {
          pen.beginPath();
          pen.roundRect(from, middle - 8, Math.max(to - from, 4), 16, 3);
        }
        fill(pen, colour, 0.35 + 0.65 * confidence);
      }
    });
  }
}

// `text` without as much of its middle as it takes to pass `fits`. Names differ most at their ends.
function shortened(text, fits) {
  if (fits(text)) return text;
  const letters = [...text];
  for (let kept = letters.length - 1; kept > 1; kept--) {
    const head = Math.floor(kept / 3);
    const cut = [...letters.slice(0, head), "\u2026", ...letters.slice(head - kept)].join("");
    if (fits(cut)) return cut;
  }
  return "\u2026";
}
