// What makes a plot of longitude and latitude a map: the land, and a scale bar.

import { h } from "../dom.js";
import { metres } from "../format.js";
import { themeColour } from "./plot.js";

const METRES_PER_DEGREE = 111_195;
const NARROWEST_METRES = 100_000; // the coast is good to a few kilometres, and closer up it misleads
const BAR_PX = 120;

let [land, loading] = [null, null]; // a Path2D in degrees

/** Fetches the land once, and calls back when it has newly come. A map can do without it. */
export function loadLand(onLoaded) {
  if (land) return;
  loading ??= fetch("static/land/land-50m.json.gz")
    .then(({ body }) => new Response(body.pipeThrough(new DecompressionStream("gzip"))).json())
    .then((topology) => (land = pathOf(topology)));
  loading.then(onLoaded, () => (loading = null));
}

/** From TopoJSON, whose arcs are steps on a grid, and whose rings may cross the antimeridian. */
function pathOf({ arcs, transform: { scale, translate }, objects }) {
  const lines = arcs.map((steps) => {
    let [x, y] = translate;
    return steps.map(([dx, dy]) => [(x += dx * scale[0]), (y += dy * scale[1])]);
  });
  const path = new Path2D();
  for (const ring of objects.land.geometries.flatMap(({ arcs }) => arcs.flat())) {
    const corners = ring.flatMap((i) => (i < 0 ? lines[~i].toReversed() : lines[i]));
    const [start] = corners[0];
    let last = start;
    path.moveTo(...corners[0]);
    for (const [x, y] of corners) path.lineTo((last = x + 360 * Math.round((last - x) / 360)), y);
    if (Math.abs(last - start) > 180) for (const x of [last, start]) path.lineTo(x, -90); // Antarctica
    path.closePath();
  }
  return path;
}

/** Along the parallel in the middle of the view. */
function metresAcross({ ranges: [[west, east], [south, north]] }) {
  const latitude = Math.min(Math.abs(south + north) / 2, 89);
  return (east - west) * METRES_PER_DEGREE * Math.cos((latitude * Math.PI) / 180);
}

const showsLand = (view) => land !== null && metresAcross(view) >= NARROWEST_METRES;

export function paintLand(pen, view) {
  if (!showsLand(view)) return;
  const [[left, top], [right, bottom]] = [0, 1].map((n) => view.toPixels({ x: n, y: n }));
  const whole = new Path2D();
  for (const turn of [-360, 0, 360]) {
    const [a, d] = [right - left, bottom - top];
    whole.addPath(land, { a, d, e: left + turn * a, f: top });
  }
  pen.fillStyle = themeColour("sea");
  pen.fillRect(0, 0, view.box.width, view.box.height);
  [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [
    themeColour("land"),
    themeColour("coast"),
    0.7,
  ];
  pen.fill(whole);
  pen.stroke(whole);
}

export function scaleBar() {
  const [bar, credit] = [h("span.scale-bar"), h("span", "Coast: Natural Earth")];
  const element = h("div.map-key", { hidden: true }, bar, credit);
  return {
    element,
    /** `view` is false if the plot is no map. */
    show(view) {
      element.hidden = !view;
      if (!view) return;
      const { left, top, width, height } = view.box;
      const perPixel = metresAcross(view) / width;
      const decade = 10 ** Math.floor(Math.log10(BAR_PX * perPixel));
      const round = decade * [5, 2, 1].find((n) => n * decade <= BAR_PX * perPixel);
      bar.textContent = metres(round);
      bar.style.width = `${round / perPixel}px`;
      credit.hidden = !showsLand(view);
      Object.assign(element.style, { left: `${left}px`, top: `${top + height}px` });
    },
  };
}
