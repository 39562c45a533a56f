// What lies under a scatter's marks: on a map the land and the clusters' outlines, or the islands.

import { paintLand } from "./land.js";
import { showsLand } from "./map.js";

export function paintBackdrop({ frame, clusters, selected, colour }, pen, view) {
  function shade(id, path) {
    const strength = selected == null ? 1 : id === selected ? 1.4 : 0.3;
    [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [colour(id), colour(id), 1];
    pen.globalAlpha = 0.09 * strength;
    pen.fill(path);
    pen.globalAlpha = 0.55 * strength;
    pen.stroke(path);
  }

  for (const [id, x, y, radius] of frame.islands ?? []) {
    const [[left, top], [right]] = [x, x + radius].map((x) => view.toPixels({ x, y }));
    const disc = new Path2D();
    disc.arc(left, top, right - left + 2, 0, 2 * Math.PI);
    shade(id, disc);
  }
  if (frame.aspect !== "map") return;
  if (showsLand(view)) paintLand(pen, view);
  for (const { id, outline } of clusters.filter(({ outline }) => outline)) {
    const path = new Path2D();
    for (const ring of outline.coordinates.flat(outline.type === "Polygon" ? 0 : 1)) {
      ring.forEach(([x, y], i) => path[i ? "lineTo" : "moveTo"](...view.toPixels({ x, y })));
    }
    shade(id, path);
  }
}
