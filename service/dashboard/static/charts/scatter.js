// Points coloured by cluster, with named centres. It zooms by dragging, buttons or keys.
// It is drawn as SVG: Plotly's WebGL traces need eval, which the page's security policy forbids.

import { colourOf } from "../colours.js";
import { button, h } from "../dom.js";
import { clusterName, count } from "../format.js";
import { chart, hover } from "./plot.js";
import { extent, moved, steady, wholeExtent } from "./ranges.js";
import { tags } from "./tags.js";

const KEYS = {
  "+": [0.6, 0, 0],
  "=": [0.6, 0, 0],
  "-": [1 / 0.6, 0, 0],
  ArrowLeft: [1, -0.2, 0],
  ArrowRight: [1, 0.2, 0],
  ArrowDown: [1, 0, -0.2],
  ArrowUp: [1, 0, 0.2],
};
const touch = matchMedia("(pointer: coarse)");

/**
 * `show` takes `frame` (from the axes picker), `points` (columns x, y, seq, cluster, caption),
 * `clusters` (id, name, x, y; heaviest first) and perhaps `selected` and `layers()`, more traces.
 */
export function scatter(signal, onSelect = () => {}) {
  let [shown, fitted, zoomed, dragging] = [null, [], null, false];
  const visible = () => ["xaxis", "yaxis"].map((axis) => [...plot.element.layout[axis].range]);
  const inView = (...place) =>
    visible().every(([low, high], i) => low <= place[i] && place[i] <= high);
  const plot = chart("Points by cluster", signal, {
    relayout: () => zoom(visible()),
    doubleclick: () => zoom(null),
    click: ({ points: [point] }) => point.customdata >= 0 && onSelect(point.customdata),
    clickannotation: ({ annotation }) => onSelect(Number(annotation.name)),
  });
  const step = ([scale, ...shifts]) =>
    plot.element.layout && zoom(visible().map((range, i) => moved(range, scale, shifts[i])));
  const reset = button("Reset", () => zoom(null), { hidden: true });
  const widen = button(
    "",
    () => zoom([shown.points.x, shown.points.y].map((axis) => wholeExtent(axis))),
    { hidden: true },
  );
  widen.title = "Show them all";
  const controls = h(
    "div.zoom",
    widen,
    reset,
    button("+", () => step(KEYS["+"]), { ariaLabel: "Zoom in" }),
    button("−", () => step(KEYS["-"]), { ariaLabel: "Zoom out" }),
  );
  const element = h("div.scatter", plot.element, controls);
  element.onkeydown = (event) => {
    if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    step(KEYS[event.key]);
  };
  plot.element.onpointerdown = () => (dragging = true);
  for (const name of ["pointerup", "pointercancel"]) {
    addEventListener(name, () => (dragging = false), { signal });
  }

  function zoom(ranges) {
    zoomed = ranges;
    if ([reset, widen].includes(document.activeElement)) reset.nextSibling.focus();
    return draw();
  }

  async function draw() {
    reset.hidden = !zoomed;
    await plot.draw(figure);
    if (!plot.element.layout) return;
    const { x, y } = shown.points;
    const beyond = zoomed ? 0 : x.filter((_, i) => !inView(x[i], y[i])).length;
    widen.hidden = !beyond;
    widen.textContent = `${count(beyond)} out of view`;
  }

  function figure() {
    const { frame, points, clusters, selected, layers } = shown;
    const [x, y] = (zoomed ?? fitted).map((range, i) => ({
      title: frame.titles[i],
      range: [...range],
      type: "linear",
      fixedrange: false,
      exponentformat: "SI",
    }));
    const latitude = Math.min(Math.abs(y.range[0] + y.range[1]) / 2, 85);
    const stretch = frame.aspect === "map" ? 1 / Math.cos((latitude * Math.PI) / 180) : 1;
    if (frame.aspect === "map" && y.range[1] - y.range[0] > 60) y.constrain = "domain"; // no latitude 200
    const aspect = frame.aspect === "free" ? {} : { scaleanchor: "x", scaleratio: stretch };
    return {
      data: [...dots(points, clusters, selected), ...(layers?.() ?? [])],
      layout: {
        xaxis: x,
        yaxis: { ...y, ...aspect },
        annotations: tags(shown, [x.range, y.range], plot.element),
        dragmode: zoomed ? "pan" : touch.matches ? false : "zoom",
      },
    };
  }

  return {
    element,
    async show(latest) {
      if (latest.frame.key !== shown?.frame.key) [fitted, zoomed] = [[], null];
      shown = latest;
      fitted = ["x", "y"].map((axis, i) => {
        const values = [...latest.points[axis], ...latest.clusters.map((cluster) => cluster[axis])];
        return latest.frame.moving?.[i] ? extent(values) : steady(fitted[i], values);
      });
      if (!dragging) await draw(); // a redraw would end the drag
    },

    /** Widens the view, if need be, to take in a place. */
    reveal(...place) {
      if (!inView(...place)) zoom(visible().map((range, i) => wholeExtent([...range, place[i]])));
    },
  };
}

/** A trace for each colour, since one for each cluster is slow when there are hundreds. */
function dots({ x, y, seq, cluster, caption }, clusters, selected) {
  const names = new Map(clusters.map(({ id, name }) => [id, name]));
  const size = seq.length < 300 ? 8 : seq.length < 1500 ? 5.5 : 4;
  const traces = new Map();
  x.forEach((_, i) => {
    const id = cluster[i];
    const level = id === selected ? 2 : id < 0 ? 0 : 1;
    const key = `${level}${colourOf(id)}`;
    if (!traces.has(key)) {
      const opacity = selected != null && level < 2 ? 0.14 : [0.45, 0.72, 0.95][level];
      const marker = { color: colourOf(id), size: id < 0 ? 0.8 * size : size, opacity };
      traces.set(key, {
        mode: "markers",
        hoverinfo: "text",
        marker,
        x: [],
        y: [],
        text: [],
        customdata: [],
      });
    }
    const trace = traces.get(key);
    trace.x.push(x[i]);
    trace.y.push(y[i]);
    trace.customdata.push(id);
    trace.text.push(hover(`${clusterName(id, names.get(id))} · point ${seq[i]}`, caption?.[i]));
  });
  return [...traces.keys()].sort().map((key) => traces.get(key));
}
