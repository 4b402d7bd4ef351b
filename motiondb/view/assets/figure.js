// Stick figures on a floor. Places are [x, y, z] in metres, with +Y up and +Z ahead.

const TRACK = 5; // numbers a tick: the root's place, the heading, and the motion's frame
const EYE = 7; // metres from the camera to the figure
const VIEWS = { angled: [-50, 14], front: [0, 6], side: [-90, 6], top: [180, 89] }; // yaw, pitch

const palette = {};

function readPalette() {
  const style = getComputedStyle(document.documentElement);
  for (const name of "card ink soft rule floor trunk left right first second wrong".split(" ")) {
    palette[name] = style.getPropertyValue(`--${name}`).trim();
  }
}

// A cleared context whose units are CSS pixels.
function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const pixels = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) {
    [canvas.width, canvas.height] = pixels;
  }
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.lineCap = pen.lineJoin = "round";
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return { pen, width, height };
}

function trace(pen, points) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
}

function stroke(pen, points, colour, width, alpha = 1) {
  trace(pen, points);
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, globalAlpha: alpha });
  pen.stroke();
  pen.globalAlpha = 1;
}

function fill(pen, colour, alpha = 1) {
  Object.assign(pen, { fillStyle: colour, globalAlpha: alpha });
  pen.fill();
  pen.globalAlpha = 1;
}

function disc(pen, [x, y], radius, colour, alpha) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  fill(pen, colour, alpha);
}

function write(pen, text, x, y, align, colour = palette.soft) {
  Object.assign(pen, { textAlign: align, fillStyle: colour });
  pen.fillText(text, x, y);
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const radians = (degrees) => (degrees * Math.PI) / 180;

// Turn a place to the left about +Y.
function turn([x, y, z], angle) {
  const [sin, cos] = [Math.sin(angle), Math.cos(angle)];
  return [cos * x + sin * z, y, cos * z - sin * x];
}

function unpack(text, Kind) {
  return new Kind(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
}

class Figure {
  constructor(figure, { names, parents }) {
    Object.assign(this, figure, { names });
    this.millimetres = unpack(figure.millimetres, Int16Array);
    this.track = unpack(figure.track, Float32Array);
    this.ticks = this.track.length / TRACK;
    const lit = (joint) => figure.lit.includes(joint);
    const seen = (joint) => figure.joints.includes(joint);
    this.bones = figure.joints
      .filter((joint) => seen(parents[joint]))
      .map((joint) => {
        const side = names[joint].match(/^(left|right)_/)?.[1] ?? "trunk";
        // No bone ends in the pelvis, so the hip line stands for it.
        const pelvic = names[joint].endsWith("_hip") && lit(parents[joint]) && !lit(joint);
        const bone = { from: parents[joint], to: joint, lit: pelvic || lit(joint) };
        return { ...bone, side: pelvic ? "trunk" : side };
      });
    this.ankles = ["left_ankle", "right_ankle"].map((name) => names.indexOf(name)).filter(seen);
  }

  // The tick that a figure which loops at its own pace has reached after `seconds`.
  looped(seconds) {
    return this.ticks > 1 ? ((seconds % this.seconds) / this.seconds) * (this.ticks - 1) : 0;
  }

  // At a fractional tick: each joint's place above the floor, with the root over the origin.
  pose(tick) {
    const before = Math.floor(tick);
    const after = Math.min(before + 1, this.ticks - 1);
    const row = (values, width) =>
      Array.from({ length: width }, (_, k) => {
        const [a, b] = [values[before * width + k], values[after * width + k]];
        return a + (tick - before) * (b - a);
      });
    const [x, y, z, heading, frame] = row(this.track, TRACK);
    const offsets = row(this.millimetres, 3 * this.joints.length);
    const places = [];
    this.joints.forEach((joint, n) => {
      const [dx, dy, dz] = offsets.slice(3 * n, 3 * n + 3);
      places[joint] = [dx / 1000, y + dy / 1000, dz / 1000];
    });
    return { x, y, z, heading, frame, places };
  }
}

// One view of some figures, with room for the largest of them.
class Camera {
  constructor(figures) {
    const largest = (key, low, high) => clamp(Math.max(...figures.map((f) => f[key])), low, high);
    this.top = largest("top", 0.9, 2.5) + 0.1;
    this.reach = largest("reach", 0.5, 1.5);
    this.onFeet = false;
    this.look("angled");
  }

  look(view) {
    [this.yaw, this.pitch] = VIEWS[view].map(radians);
    this.zoom = 1;
  }

  orbit(right, down, zoom = 1) {
    this.yaw -= radians(right);
    this.pitch = clamp(this.pitch + radians(down), radians(-10), radians(89));
    this.zoom = clamp(this.zoom * zoom, 0.4, 4);
  }

  // A function from a place to [x, y, nearness, pixels a metre], on a canvas of this size.
  projection(figure, pose, width, height) {
    const [sin, cos] = [Math.sin(this.pitch), Math.cos(this.pitch)];
    const tall = this.top * cos + 2 * this.reach * Math.abs(sin) ** 3 + 0.46;
    let scale = Math.min(height / tall, width / (2 * this.reach + 0.15));
    // The camera rises only for a figure that would leave the picture, as on stairs.
    let aim = [0, Math.max(this.top / 2 - 0.08, pose.y - 0.3 * this.top), 0];
    if (this.onFeet && figure.ankles.length) {
      const mean = (k) =>
        figure.ankles.reduce((sum, n) => sum + pose.places[n][k], 0) / figure.ankles.length;
      scale = Math.min(height / 0.85, width / 1.1);
      aim = [mean(0), Math.max(mean(1), (0.27 * height) / (scale * this.zoom)), mean(2)];
    }
    return (place) => {
      const [x, y, z] = turn([place[0] - aim[0], place[1] - aim[1], place[2] - aim[2]], -this.yaw);
      const near = z * cos + y * sin;
      const size = (this.zoom * scale * EYE) / Math.max(EYE - near, 1);
      return [width / 2 + size * x, height / 2 - size * (y * cos - z * sin), near, size];
    };
  }
}

// Draws the first of `figures`, and any second one turned to face the same way.
// The camera follows the root, so the floor slides under a figure that travels.
function drawPanel(canvas, figures, tick, camera, { clock = true } = {}) {
  const { pen, width, height } = surface(canvas);
  const pose = figures[0].pose(tick);
  const project = camera.projection(figures[0], pose, width, height);

  drawFloor(pen, project, pose);
  const strokes = limbs(pen, project, figures[0], pose.places, false);
  if (figures[1]) {
    const other = figures[1].pose(tick);
    const places = other.places.map((place) => turn(place, pose.heading - other.heading));
    strokes.push(...limbs(pen, project, figures[1], places, true));
  }
  for (const { draw } of strokes.sort((a, b) => a.near - b.near)) draw();
  if (clock && !figures[1]) {
    const { fps, firstFrame } = figures[0];
    const frame = Math.round(pose.frame);
    const lines = [`${(pose.frame / fps).toFixed(fps > 100 ? 3 : 2)} s`];
    if (height > 150) lines.push(`frame ${frame}`);
    if (height > 150 && firstFrame) lines.push(`source ${firstFrame + frame}`);
    lines.reverse().forEach((line, n) => write(pen, line, 10, height - 11 - 13 * n, "left"));
  }
}

// The grid is drawn within several circles, one over the other, so that it fades outwards.
function drawFloor(pen, project, { x, z, heading }) {
  const cell = 0.25;
  const slide = (at) => ((at % cell) + cell) % cell;
  Object.assign(pen, { strokeStyle: palette.floor, lineWidth: 1, globalAlpha: 0.28 });
  for (const radius of [0.6, 0.85, 1.1]) {
    pen.beginPath();
    for (const [shift, place] of [[x, (u, v) => [u, 0, v]], [z, (u, v) => [v, 0, u]]]) {
      for (let u = -1 - slide(shift); u < radius; u += cell) {
        if (u <= -radius) continue;
        const half = Math.sqrt(radius ** 2 - u ** 2);
        const [from, to] = [project(place(u, -half)), project(place(u, half))];
        pen.moveTo(from[0], from[1]);
        pen.lineTo(to[0], to[1]);
      }
    }
    pen.stroke();
  }
  const arrow = [[0, 0, 0.7], [0.11, 0, 0.46], [0, 0, 0.52], [-0.11, 0, 0.46]];
  trace(pen, arrow.map((place) => project(turn(place, heading))));
  fill(pen, palette.soft, 0.5);
}

// Draws the shadow, and returns the rest as strokes to be drawn from far to near.
function limbs(pen, project, figure, places, plain) {
  const points = places.map(project);
  if (!plain) {
    pen.beginPath();
    for (const { from, to } of figure.bones) {
      pen.moveTo(...project([places[from][0], 0, places[from][2]]).slice(0, 2));
      pen.lineTo(...project([places[to][0], 0, places[to][2]]).slice(0, 2));
    }
    const lineWidth = 0.05 * Math.min(project([0, 0, 0])[3], 200);
    Object.assign(pen, { strokeStyle: palette.floor, lineWidth, globalAlpha: 0.45 });
    pen.stroke();
    pen.globalAlpha = 1;
  }
  return figure.bones.map(({ from, to, side, lit }) => {
    const [start, end] = [points[from], points[to]];
    const head = figure.names[to] === "head";
    // Close up, bones stop growing thicker, as they would hide the joints.
    const width = Math.min(end[3], 200) * (plain ? 0.014 : lit ? 0.044 : 0.026);
    const colour = plain ? palette.ink : lit ? palette[side] : faded(palette[side]);
    const draw = () => {
      stroke(pen, [start, end], colour, width);
      disc(pen, end, head ? 0.092 * end[3] : 0.68 * width, colour, plain && head ? 0 : 1);
      if (plain && head) pen.stroke(); // an outline, which leaves the head behind it in view
    };
    return { near: plain ? EYE : (start[2] + end[2]) / 2, draw };
  });
}

// Opaque, so that bones do not darken where they meet.
function faded(colour) {
  const channel = (hex, k) => parseInt(hex.slice(1 + 2 * k, 3 + 2 * k), 16);
  const mixed = [0, 1, 2].map((k) => 0.3 * channel(colour, k) + 0.7 * channel(palette.card, k));
  return `rgb(${mixed.map(Math.round)})`;
}
