// Stick figures on a floor. Places are [x, y, z] in metres, with +Y up and +Z ahead.

const TRACK = 5; // numbers a tick: the root's place, the heading, and the motion's frame
const EYE = 7; // metres from the camera to the figure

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

// Turn a place to the left about +Y.
function turn([x, y, z], angle) {
  const [sin, cos] = [Math.sin(angle), Math.cos(angle)];
  return [cos * x + sin * z, y, cos * z - sin * x];
}

function unpack(text, Kind) {
  return new Kind(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
}

class Figure {
  constructor(figure, { names, parents, ticks }) {
    Object.assign(this, figure, { names, ticks });
    this.millimetres = unpack(figure.millimetres, Int16Array);
    this.track = unpack(figure.track, Float32Array);
    const seen = (joint) => figure.joints.includes(joint);
    this.bones = figure.joints
      .filter((joint) => seen(parents[joint]))
      .map((joint) => ({
        from: parents[joint],
        to: joint,
        side: names[joint].match(/^(left|right)_/)?.[1] ?? "trunk",
        lit: figure.lit.includes(joint),
      }));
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

// Draws the first of `figures`, and any second one turned to face the same way.
// The camera follows the root, so the floor slides under a figure that travels.
function drawPanel(canvas, figures, tick, camera) {
  const { pen, width, height } = surface(canvas);
  const [sin, cos] = [Math.sin(camera.pitch), Math.cos(camera.pitch)];
  const tall = camera.top * cos + 2 * camera.reach * Math.abs(sin) ** 3 + 0.46;
  const scale = camera.zoom * Math.min(height / tall, width / (2 * camera.reach + 0.15));
  const pose = figures[0].pose(tick);
  // The camera rises only for a figure that would leave the picture, as on stairs.
  const aim = Math.max(camera.top / 2 - 0.08, pose.y - 0.3 * camera.top);
  const project = (place) => {
    const [x, y, z] = turn(place, -camera.yaw);
    const near = z * cos + (y - aim) * sin;
    const size = (scale * EYE) / Math.max(EYE - near, 1);
    return [width / 2 + size * x, height / 2 - size * ((y - aim) * cos - z * sin), near, size];
  };

  drawFloor(pen, project, pose);
  const strokes = limbs(pen, project, figures[0], pose.places, false);
  if (figures[1]) {
    const other = figures[1].pose(tick);
    const places = other.places.map((place) => turn(place, pose.heading - other.heading));
    strokes.push(...limbs(pen, project, figures[1], places, true));
  } else {
    const seconds = (pose.frame / figures[0].fps).toFixed(2);
    const frame = figures[0].firstFrame + Math.round(pose.frame);
    write(pen, `${seconds} s`, 10, height - 25, "left");
    write(pen, `frame ${frame}`, 10, height - 11, "left");
  }
  for (const { draw } of strokes.sort((a, b) => a.near - b.near)) draw();
}

function drawFloor(pen, project, { x, z, heading }) {
  const [cell, radius] = [0.25, 1.25];
  const slide = (at) => ((at % cell) + cell) % cell;
  for (let u = -radius - slide(x); u < radius; u += cell) {
    for (let v = -radius - slide(z); v < radius; v += cell) {
      const alpha = 1.2 * (1 - Math.hypot(u + cell / 4, v + cell / 4) / radius);
      if (alpha <= 0) continue;
      const corner = [[u + cell, 0, v], [u, 0, v], [u, 0, v + cell]];
      stroke(pen, corner.map(project), palette.floor, 1, Math.min(alpha, 0.8));
    }
  }
  const arrow = [[0, 0, 0.7], [0.11, 0, 0.46], [0, 0, 0.52], [-0.11, 0, 0.46]];
  trace(pen, arrow.map((place) => project(turn(place, heading))));
  fill(pen, palette.soft, 0.6);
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
    const lineWidth = 0.05 * project([0, 0, 0])[3];
    Object.assign(pen, { strokeStyle: palette.floor, lineWidth, globalAlpha: 0.45 });
    pen.stroke();
    pen.globalAlpha = 1;
  }
  return figure.bones.map(({ from, to, side, lit }) => {
    const [start, end] = [points[from], points[to]];
    const head = figure.names[to] === "head";
    const width = end[3] * (plain ? 0.014 : lit ? 0.044 : 0.026);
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
