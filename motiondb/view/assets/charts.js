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
  constructor(canvas, [start, end]) {
    Object.assign(this, { canvas, start, end: Math.max(end, start + 0.01) });
  }

  x(seconds) {
    const share = (seconds - this.start) / (this.end - this.start);
    return this.left + share * (this.right - this.left);
  }

  secondsAt(x) {
    return this.start + ((x - this.left) / (this.right - this.left)) * (this.end - this.start);
  }

  draw(seconds) {
    const { pen, width, height } = surface(this.canvas);
    const look = [this.canvas.width, this.canvas.height, palette.ink].join();
    if (look === this.look) pen.drawImage(this.still, 0, 0, width, height);
    else {
      Object.assign(this, { look, left: this.margin(pen, width), right: width - 14 });
      this.bottom = height - 20;
      for (const at of gridValues(this.start, this.end, Math.max(2, (width - this.left) / 60))) {
        stroke(pen, [[this.x(at), 4], [this.x(at), this.bottom]], palette.rule, 1, 0.6);
        write(pen, `${at} s`, this.x(at), height - 9, "center");
      }
      this.drawStill(pen);
      this.still = this.canvas.cloneNode();
      this.still.getContext("2d").drawImage(this.canvas, 0, 0);
    }
    stroke(pen, [[this.x(seconds), 2], [this.x(seconds), this.bottom]], palette.ink, 1.25);
  }
}

const COLOURS = { A: "first", B: "second", torso: "trunk" }; // a limb has its side's

class Chart extends Plot {
  constructor(canvas, { unit, lines }, span) {
    super(canvas, span);
    const values = lines.flatMap(({ values, low = [], high = [] }) => [...values, ...low, ...high]);
    const paired = lines.some((line) => line.name === "A");
    const [low, high] = [Math.min(...values, paired ? Infinity : 0), Math.max(...values)];
    // A floor to the scale keeps a tremor of a tenth of a degree from looking like a finding.
    const pad = Math.max(0.06 * (high - low), ((unit === " s" ? 0.2 : 10) - (high - low)) / 2);
    Object.assign(this, { unit, lines, paired, high: high + pad });
    this.low = low === 0 && !paired ? 0 : low - pad;
    this.keys = lines.map(() => {
      const entry = element("span", canvas.nextElementSibling);
      return { swatch: element("i", entry), text: element("span", entry) };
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
    const curves = this.lines.map((line) => points(line, "values"));
    if (this.paired) {
      trace(pen, [...curves[0], ...[...curves[1]].reverse()]);
      fill(pen, palette.second, 0.1);
    }
    this.lines.forEach((line, n) => {
      const colour = palette[COLOURS[line.name] ?? line.name.split(" ")[0]];
      if (line.low) {
        trace(pen, [...points(line, "low"), ...points(line, "high").reverse()]);
        fill(pen, colour, 0.4 / this.lines.length);
      }
      const dashed = line.name.endsWith("arm");
      pen.setLineDash(dashed ? [3, 4] : []);
      stroke(pen, curves[n], colour, line.low ? 1.2 : 1.8);
      pen.setLineDash([]);
      this.keys[n].swatch.style.background = dashed
        ? `repeating-linear-gradient(90deg, ${colour} 0 3px, transparent 0 5px)`
        : colour;
    });
  }

  draw(seconds) {
    super.draw(seconds);
    this.lines.forEach((line, n) => {
      const gaps = line.seconds.map((at) => Math.abs(at - seconds));
      const value = line.values[gaps.indexOf(Math.min(...gaps))];
      // The key of several parts would rewrap as its numbers change, so it holds only names.
      const reading = ` ${value.toFixed(this.unit === " s" ? 2 : 1)}${this.unit}`;
      const within = line.seconds[0] - 0.02 <= seconds && seconds <= line.seconds.at(-1) + 0.02;
      this.keys[n].text.textContent = line.name + (within && this.lines.length < 3 ? reading : "");
    });
  }
}

const LANE = 24;

class Timeline extends Plot {
  constructor(canvas, lanes, span) {
    super(canvas, span);
    this.lanes = lanes;
    canvas.style.height = `${LANE * lanes.length + 26}px`;
  }

  margin(pen, width) {
    const widest = Math.max(...this.lanes.map(({ label }) => pen.measureText(label).width));
    return Math.min(widest + 12, 0.3 * width);
  }

  drawStill(pen) {
    this.lanes.forEach(({ label, bars }, n) => {
      const middle = 4 + LANE * (n + 0.5);
      let text = label;
      while (text.length > 1 && pen.measureText(text).width > this.left - 8) {
        text = `${text.slice(0, -2)}\u2026`;
      }
      write(pen, text, this.left - 8, middle, "right", palette.ink);
      stroke(pen, [[this.left, middle], [this.right, middle]], palette.rule, 1);
      const side = label.match(/^(left|right) /)?.[1];
      const colour = label === "unknown" ? palette.soft : palette[side ?? "first"];
      for (const [start, stop, confidence] of bars) {
        if (stop < this.start || start > this.end) continue; // nobody is in view then
        const [from, to] = [start, stop].map((at) => this.x(clamp(at, this.start, this.end)));
        pen.beginPath();
        pen.roundRect(from, middle - 8, Math.max(to - from, 2), 16, 3);
        fill(pen, colour, 0.35 + 0.65 * confidence);
      }
    });
  }
}
