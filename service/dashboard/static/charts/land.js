// The land under a map, from Natural Earth.

import { themeColour } from "./plot.js";

let [rings, loading] = [null, null];
let painted = { key: null, canvas: null }; // the view seldom changes, and painting is slow

export const hasLand = () => rings !== null;

/** Fetches the land once, and calls back when it has newly come. A map can do without it. */
export function loadLand(onLoaded) {
  if (rings) return;
  loading ??= fetch("static/land/land-10m.json.gz")
    .then(({ body }) => new Response(body.pipeThrough(new DecompressionStream("gzip"))).json())
    .then((topology) => (rings = ringsOf(topology)));
  loading.then(onLoaded, () => (loading = null));
}

/** From TopoJSON, whose arcs are steps on a grid, and whose rings may cross the antimeridian. */
function ringsOf({ arcs, transform: { scale, translate }, objects }) {
  const lines = arcs.map((steps) => {
    let [x, y] = translate;
    return steps.map(([dx, dy]) => [(x += dx * scale[0]), (y += dy * scale[1])]);
  });
  const all = objects.land.geometries.flatMap(({ arcs }) => arcs.flat());
  return all.map((ring) => {
    const corners = ring.flatMap((i) => (i < 0 ? lines[~i].toReversed() : lines[i]));
    let [last] = corners[0];
    const xs = corners.map(([x]) => (last = x + 360 * Math.round((last - x) / 360)));
    const ys = corners.map(([, y]) => y);
    if (Math.abs(last - xs[0]) > 180) {
      xs.push(last, xs[0]); // Antarctica closes through the pole
      ys.push(-90, -90);
    }
    const [west, east] = [Math.min, Math.max].map((end) => xs.reduce((a, b) => end(a, b)));
    return { xs: Float32Array.from(xs), ys: Float32Array.from(ys), west, east };
  });
}

export function paintLand(pen, view) {
  const { width, height } = view.box;
  const colours = ["sea", "land", "coast"].map(themeColour);
  const key = JSON.stringify([view.ranges, width, height, colours, devicePixelRatio]);
  if (key !== painted.key) {
    painted = { key, canvas: new OffscreenCanvas(pen.canvas.width, pen.canvas.height) };
    const brush = painted.canvas.getContext("2d");
    const path = pathOf(view);
    brush.scale(devicePixelRatio, devicePixelRatio);
    brush.fillStyle = colours[0];
    brush.fillRect(0, 0, width, height);
    [, brush.fillStyle, brush.strokeStyle] = colours;
    brush.lineWidth = 0.7;
    brush.fill(path);
    brush.stroke(path);
  }
  pen.drawImage(painted.canvas, 0, 0, width, height);
}

/** In pixels, without the corners that would make no visible difference. */
function pathOf({ box: { width, height }, ranges: [[left, right], [bottom, top]] }) {
  const path = new Path2D();
  const [across, down] = [width / (right - left), height / (top - bottom)];
  // Cohen and Sutherland's outcode: the sides of the view that a corner is beyond.
  const beyond = (x, y) => (x < 0) | ((x > width) << 1) | ((y < 0) << 2) | ((y > height) << 3);
  for (const turn of [-360, 0, 360]) {
    for (const { xs, ys, west, east } of rings) {
      if (west + turn > right || east + turn < left || (east - west) * across < 1) continue;
      const xAt = (i) => (xs[i % xs.length] + turn - left) * across;
      const yAt = (i) => (top - ys[i % xs.length]) * down;
      let [lastX, lastY] = [xAt(0), yAt(0)];
      path.moveTo(lastX, lastY);
      for (let i = 1; i < xs.length; i++) {
        const [x, y] = [xAt(i), yAt(i)];
        if (Math.abs(x - lastX) + Math.abs(y - lastY) < 1) continue;
        if (beyond(lastX, lastY) & beyond(x, y) & beyond(xAt(i + 1), yAt(i + 1))) continue;
        path.lineTo((lastX = x), (lastY = y));
      }
      path.lineTo(xAt(0), yAt(0));
    }
  }
  return path;
}
