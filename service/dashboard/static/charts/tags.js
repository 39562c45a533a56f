// Labels on a scatter's clusters: the chosen, the named, then the heaviest. Each lies on its own
// cluster or next to it, and one that would cover another cluster is shortened or left out.

import { arrange, h } from "../dom.js";

const TAGS = 80;
const COVER = 0.15; // the share of the plot that labels may hide
const LETTERS = 28;
const HEIGHT_PX = 19;
const PADDING_PX = 14;
const BESIDE_PX = 14;
const TRIED_MEMBERS = 8;
const MINGLED = 0.1; // where clusters overlap, this share of the dots under a label may be others'

const ruler = new OffscreenCanvas(0, 0).getContext("2d");

export function tagLayer(onSelect) {
  const element = h("div.tags", { ariaHidden: true });
  let tags = new Map();

  /** `obstacles` are elements that lie over the plot. */
  function show({ points, clusters, selected, colour }, { box, toPixels }, obstacles) {
    ruler.font = `600 11px ${getComputedStyle(document.body).fontFamily}`;
    const origin = element.parentNode.getBoundingClientRect();
    const taken = obstacles.map((obstacle) => {
      const { x, y, width, height } = obstacle.getBoundingClientRect();
      const [left, top] = [x - origin.x - box.left, y - origin.y - box.top];
      return { x: left + width / 2, y: top + height / 2, width, height };
    });
    const dot = (id, place) => {
      const [x, y] = toPixels(place);
      return { id, x, y };
    };
    const inView = ({ id, x, y }) =>
      id >= 0 && x >= 0 && x <= box.width && y >= 0 && y <= box.height;
    const dots = points.cluster
      .map((id, i) => dot(id, { x: points.x[i], y: points.y[i] }))
      .filter(inView);
    const members = Map.groupBy(dots, ({ id }) => id);
    const first = [
      clusters.filter(({ id }) => id === selected),
      clusters.filter(({ name }) => name),
    ];
    const wanted = [...new Set([...first.flat(), ...clusters])]
      .map((cluster) => [
        cluster,
        members.get(cluster.id) ?? [dot(cluster.id, cluster)].filter(inView),
      ])
      .filter(([, own]) => own.length)
      .slice(0, TAGS);

    const placed = new Map();
    let room = COVER * box.width * box.height;
    for (const [cluster, own] of wanted) {
      const { id } = cluster;
      const others = selected === id ? [] : dots.filter((other) => other.id !== id); // which are faint
      const texts = wordings(cluster).filter(
        (text) => cluster.name || !taken.some((tag) => tag.text === text),
      );
      const found = room > 0 && placeOf(texts, own, others, taken, box, tags.get(id));
      if (!found) continue;
      room -= found.width * found.height;
      taken.push(found);
      const tag = tags.get(id)?.tag ?? h("span.annotation", { onclick: () => onSelect(id) });
      tag.textContent = found.text;
      tag.style.setProperty("--colour", colour(id));
      tag.style.opacity = selected == null || selected === id ? "" : 0.45;
      Object.assign(tag.style, { left: `${box.left + found.x}px`, top: `${box.top + found.y}px` });
      placed.set(id, { ...found, tag });
    }
    tags = placed;
    arrange(
      element,
      [...tags.values()].map(({ tag }) => tag),
    );
  }

  return { element, show };
}

/** What a label may say, longest first. */
function wordings({ id, name, keywords = [] }) {
  const cut = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
  const texts = name ? [name] : [keywords.slice(0, 2).join(" "), keywords[0]].filter(Boolean);
  const short = texts.slice(-1).map((text) => cut(text, LETTERS / 2));
  return texts.length
    ? [...new Set([...texts.map((text) => cut(text, LETTERS)), ...short])]
    : [String(id)];
}

/** The first wording and place that fit. The place that it had is tried first, so it holds still. */
function placeOf(texts, own, others, taken, frame, before) {
  const trials = [0, MINGLED].flatMap((tolerance) => texts.map((text) => [text, tolerance]));
  for (const [text, tolerance] of trials) {
    const size = { width: ruler.measureText(text).width + PADDING_PX, height: HEIGHT_PX };
    const places = candidates(own, size);
    for (const choice of [before?.text === text ? before.choice : 0, ...places.keys()]) {
      const box = { ...places[choice], ...size };
      const inside = ["x", "y"].every((axis, i) => {
        const side = i ? "height" : "width";
        return box[axis] >= box[side] / 2 && box[axis] <= frame[side] - box[side] / 2;
      });
      const free = inside && taken.every((other) => gap(box, other) > 1);
      if (free && belongs(box, own, others, tolerance)) return { ...box, text, choice };
    }
  }
  return null;
}

/** On the cluster and around it; around first if a label would hide it. */
function candidates(own, { width, height }) {
  const [[left, x, right], [top, y, bottom]] = ["x", "y"].map((axis) => {
    const sorted = Float64Array.from(own, (dot) => dot[axis]).sort();
    return [0.02, 0.5, 0.98].map((share) => sorted[Math.floor(share * sorted.length)]);
  });
  const [across, up] = [width / 2 + 5, height / 2 + 5];
  const around = [
    { x, y: top - up },
    { x, y: bottom + up },
    { x: right + across, y },
    { x: left - across, y },
  ];
  const step = Math.ceil(own.length / TRIED_MEMBERS);
  const on = [{ x, y }, ...own.filter((_, i) => i % step === 0)];
  const small = (bottom - top) * (right - left) < 2.5 * width * height;
  return small ? [...around, ...on] : [...on, ...around];
}

/** Whether a label is nearer to its own cluster than to any other, but for a share of the dots. */
function belongs(box, own, others, tolerance) {
  const nearest = own.reduce((least, dot) => Math.min(least, gap(box, dot)), Infinity);
  if (nearest > BESIDE_PX) return false;
  const near = (dot) => gap(box, dot) <= nearest + 2;
  let allowed = tolerance * own.filter(near).length;
  return !others.some((dot) => near(dot) && --allowed < 0);
}

/** Between two boxes or dots, given by their middles. */
function gap(a, b) {
  const across = Math.abs(a.x - b.x) - (a.width + (b.width ?? 0)) / 2;
  const up = Math.abs(a.y - b.y) - (a.height + (b.height ?? 0)) / 2;
  return Math.max(across, up, 0);
}

export function middle(points) {
  const mean = (axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length;
  return { x: mean("x"), y: mean("y") };
}
