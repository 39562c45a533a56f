// Labels on a scatter's clusters: the chosen, the named, then the heaviest, none covering another.

import { colourOf } from "../colours.js";
import { plain, themeColour } from "./plot.js";

const TAGS = 24;
const LETTERS = 24;
const HEIGHT_PX = 24;
const LETTER_PX = 8;

export function tags(
  { points, clusters, selected, frame },
  [across, up],
  { clientWidth, clientHeight },
) {
  const pixel = [(across[1] - across[0]) / clientWidth, (up[1] - up[0]) / clientHeight];
  if (frame.aspect !== "free") pixel.fill(Math.max(...pixel));
  const members = Map.groupBy(points.cluster.keys(), (i) => points.cluster[i]);
  const first = [clusters.filter(({ id }) => id === selected), clusters.filter(({ name }) => name)];
  const placed = [];
  for (const cluster of new Set([...first.flat(), ...clusters])) {
    if (placed.length === TAGS) break;
    const { id, name } = cluster;
    const own = (members.get(id) ?? []).map((i) => ({ x: points.x[i], y: points.y[i] }));
    const { x, y, lift } = anchor(cluster, frame.moving?.includes(true) ? [] : own, pixel);
    if (!(x >= across[0] && x <= across[1] && y >= up[0] && y <= up[1])) continue;
    const text = name?.length > LETTERS ? `${name.slice(0, LETTERS - 1)}…` : (name ?? String(id));
    const box = {
      left: x / pixel[0],
      top: y / pixel[1] + lift,
      width: LETTER_PX * (text.length + 2),
    };
    const covers = (other) =>
      2 * Math.abs(other.left - box.left) < other.width + box.width &&
      Math.abs(other.top - box.top) < HEIGHT_PX;
    if (!placed.some(covers)) placed.push({ id, text, x, y, lift, ...box });
  }
  const [bgcolor, color] = ["surface", "text"].map(themeColour);
  return placed.map(({ id, text, x, y, lift }) => ({
    x,
    y,
    yshift: lift,
    name: String(id),
    text: `\u2009${plain(text)}\u2009`,
    showarrow: false,
    captureevents: true,
    bgcolor,
    bordercolor: colourOf(id),
    borderwidth: 1.5,
    borderpad: 1.5,
    opacity: selected == null || selected === id ? 0.94 : 0.45,
    font: { color, size: 11, weight: 600 },
  }));
}

/** The centre; but above a cluster that a label would hide, and on top of one that is hollow. */
function anchor({ x, y }, members, pixel) {
  const gap = (point) => Math.hypot((point.x - x) / pixel[0], (point.y - y) / pixel[1]);
  const gaps = Float64Array.from(members, gap).sort();
  const reach = gaps[Math.floor(0.9 * gaps.length)] ?? Infinity;
  if (reach < 1.5 * HEIGHT_PX) return { x, y, lift: 1.3 * reach + 0.6 * HEIGHT_PX };
  if (!(gaps[0] > HEIGHT_PX)) return { x, y, lift: 0 };
  const highest = members.sort((a, b) => b.y - a.y).slice(0, Math.ceil(members.length / 10));
  return { ...middle(highest), lift: 0 };
}

export function middle(points) {
  const mean = (axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length;
  return { x: mean("x"), y: mean("y") };
}
