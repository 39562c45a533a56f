// A scatter's marks, painted on a canvas over Plotly's axes, and the tip that describes them.
// Plotly's SVG takes too long for thousands of moving points, and its WebGL needs eval.

import { fill, h } from "../dom.js";

const NEAR_PX = 10;

/**
 * A mark has `x`, `y`, `shape` (dot, ring or cross), `size`, `colour`, `opacity`, `cluster`, and
 * `lines()` of text. Later marks lie on top.
 */
export function markCanvas() {
  const canvas = h("canvas", { ariaHidden: true });
  const tip = h("div.tip", { role: "tooltip", hidden: true });
  let [marks, toPixels] = [[], null];

  /**
   * Paints over the element `area`, which spans these ranges, after `backdrop(pen, view)`.
   * Returns the view: its `box` in the parent, its `ranges`, and `toPixels`.
   */
  function paint(latest, area, [across, up], backdrop) {
    const { left, top, width, height } = area.getBoundingClientRect();
    const frame = canvas.parentNode.getBoundingClientRect();
    const box = { left: left - frame.left, top: top - frame.top, width, height };
    for (const side in box) canvas.style[side] = `${box[side]}px`;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    marks = latest;
    toPixels = ({ x, y }) => [
      (width * (x - across[0])) / (across[1] - across[0]),
      (height * (up[1] - y)) / (up[1] - up[0]),
    ];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const view = { box, ranges: [across, up], toPixels };
    backdrop(pen, view);
    for (const mark of marks) stamp(pen, mark, ...toPixels(mark));
    return view;
  }

  function markAt({ clientX, clientY }, wanted = () => true) {
    const { left, top, right, bottom } = canvas.getBoundingClientRect();
    if (clientX < left || clientX > right || clientY < top || clientY > bottom) return null;
    let [nearest, least] = [null, NEAR_PX];
    for (const mark of marks) {
      const [x, y] = toPixels(mark);
      const gap =
        Math.hypot(left + x - clientX, top + y - clientY) - (mark.shape === "cross" ? 2 : 0);
      if (gap < least && wanted(mark)) [nearest, least] = [mark, gap];
    }
    return nearest;
  }

  /** Shows the tip for the mark under a pointer event, if there is one. */
  function point(event) {
    const mark = event && markAt(event);
    tip.hidden = !mark;
    if (!mark) return;
    const [title, detail] = mark.lines();
    fill(tip, h("b", title), detail && h("div", detail));
    const frame = canvas.parentNode.getBoundingClientRect();
    const left = Math.min(event.clientX - frame.left + 12, frame.width - tip.offsetWidth);
    tip.style.translate = `${left}px ${event.clientY - frame.top + 14}px`;
  }

  return { elements: [canvas, tip], paint, markAt, point };
}

function stamp(pen, { shape, size, colour, opacity }, x, y) {
  const r = size / 2;
  pen.globalAlpha = opacity;
  pen.beginPath();
  if (shape === "cross") {
    for (const slope of [r, -r]) {
      pen.moveTo(x - r, y - slope);
      pen.lineTo(x + r, y + slope);
    }
  } else pen.arc(x, y, r, 0, 2 * Math.PI);
  if (shape === "dot") {
    pen.fillStyle = colour;
    pen.fill();
  } else {
    [pen.strokeStyle, pen.lineWidth] = [colour, shape === "cross" ? 1.8 : 1];
    pen.stroke();
  }
}
