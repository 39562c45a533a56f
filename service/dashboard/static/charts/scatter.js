// Points coloured by cluster, with the clusters' names. It zooms by dragging, buttons or keys.

import { colourOf } from "../colours.js";
import { button, h } from "../dom.js";
import { clusterTitle, count } from "../format.js";
import { paintBackdrop } from "./backdrop.js";
import { loadLand } from "./land.js";
import { scaleBar } from "./map.js";
import { markCanvas } from "./marks.js";
import { chart } from "./plot.js";
import { extent, moved, steady, wholeExtent } from "./ranges.js";
import { tagLayer } from "./tags.js";

const AXES = ["xaxis", "yaxis"];
const CLICK_PX = 4;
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
 * `clusters` (id, name, x, y, and perhaps `keywords` and `outline`; heaviest first) and perhaps
 * `selected`, `colour(id)` and `layers()`, more marks.
 */
export function scatter(signal, onSelect) {
  let [shown, marks, fitted, zoomed, pressed] = [null, [], [], null, null];
  const canvas = markCanvas();
  const visible = () => AXES.map((axis) => [...plot.element.layout[axis].range]);
  const [tags, scale] = [tagLayer(onSelect), scaleBar()];
  const inView = (...place) =>
    visible().every(([low, high], i) => low <= place[i] && place[i] <= high);

  const plot = chart("Points by cluster", signal, {
    drawn() {
      const { x, y } = shown.points;
      const beyond = zoomed ? 0 : x.filter((_, i) => !inView(x[i], y[i])).length;
      [reset.hidden, widen.hidden] = [!zoomed, !beyond];
      widen.textContent = `${count(beyond)} out of view`;
      paint(visible());
    },
    relayouting(change) {
      if (!zoomed) return; // a box is being dragged out, and nothing moves yet
      paint(
        visible().map((range, i) => range.map((end, j) => change[`${AXES[i]}.range[${j}]`] ?? end)),
      );
    },
    relayout: (change) =>
      zoom(change["xaxis.autorange"] || change["yaxis.autorange"] ? null : visible()),
  });

  const step = ([scale, ...shifts]) =>
    plot.element.layout && zoom(visible().map((range, i) => moved(range, scale, shifts[i])));
  const zoomIn = button("+", () => step(KEYS["+"]), { ariaLabel: "Zoom in" });
  const zoomOut = button("−", () => step(KEYS["-"]), { ariaLabel: "Zoom out" });
  const reset = button("Reset", () => zoom(null), { hidden: true });
  const showAll = () => zoom([shown.points.x, shown.points.y].map((axis) => wholeExtent(axis)));
  const widen = button("", showAll, { hidden: true, title: "Show them all" });
  const buttons = h("div.zoom", widen, reset, zoomIn, zoomOut);
  const element = h(
    "div.scatter",
    plot.element,
    canvas.elements,
    tags.element,
    scale.element,
    buttons,
  );

  function paint(ranges) {
    const area = plot.element.querySelector(".nsewdrag");
    const view = canvas.paint(marks, area, ranges, (...both) => paintBackdrop(shown, ...both));
    scale.show(shown.frame.aspect === "map" && view);
    tags.show(shown, view, [buttons, scale.element]);
  }

  element.onkeydown = (event) => {
    if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    step(KEYS[event.key]);
  };
  plot.element.onpointermove = (event) => canvas.point(!pressed && event);
  plot.element.onpointerleave = () => canvas.point(null);
  plot.element.onpointerdown = (event) => (pressed = event);
  addEventListener("pointercancel", () => (pressed = null), { signal });
  addEventListener("pointerup", release, { signal }); // Plotly covers the page during a drag

  function release(event) {
    const began = pressed;
    pressed = null;
    if (!began?.target.matches(".nsewdrag") || began.button) return;
    if (Math.hypot(event.clientX - began.clientX, event.clientY - began.clientY) > CLICK_PX) return;
    const mark = canvas.markAt(event, ({ cluster }) => cluster >= 0);
    if (mark) setTimeout(onSelect, 0, mark.cluster); // once Plotly has ended its drag
  }

  function zoom(ranges) {
    zoomed = ranges;
    if ([reset, widen].includes(document.activeElement)) zoomIn.focus();
    plot.draw();
  }

  function figure() {
    const { frame, layers } = shown;
    marks = [...dots(shown), ...(layers?.() ?? [])];
    const [x, y] = (zoomed ?? fitted).map((range, i) => ({
      title: frame.aspect === "map" ? null : frame.titles[i],
      range: [...range],
      type: "linear",
      fixedrange: false,
      exponentformat: "SI",
      ticksuffix: frame.aspect === "map" ? "°" : "",
      showgrid: frame.aspect !== "map" && !frame.islands,
      showticklabels: !frame.islands,
    }));
    const layout = {
      xaxis: x,
      yaxis: { ...y, ...aspect(frame.aspect, y.range) },
      ...(frame.aspect === "map" && { margin: { l: 8, r: 0, t: 0, b: 20 } }),
      ...(frame.islands && { margin: { l: 0, r: 0, t: 0, b: 0 } }),
      dragmode: zoomed ? "pan" : touch.matches ? false : "zoom",
    };
    return { data: [{ x: [], y: [] }], layout };
  }

  return {
    element,
    async show(latest) {
      if (latest.frame.key !== shown?.frame.key) [fitted, zoomed] = [[], null];
      shown = { colour: colourOf, ...latest };
      if (latest.frame.aspect === "map") loadLand(() => plot.draw());
      fitted = ["x", "y"].map((axis, i) => {
        const values = [...latest.points[axis], ...latest.clusters.map((cluster) => cluster[axis])];
        for (const island of latest.frame.islands ?? [])
          values.push(island[1 + i] - island[3], island[1 + i] + island[3]);
        return latest.frame.moving?.[i] ? extent(values) : steady(fitted[i], values);
      });
      if (!pressed) await plot.draw(figure); // a redraw would end the drag
    },

    /** Widens the view, if need be, to take in a place. */
    reveal(...place) {
      if (!inView(...place)) zoom(visible().map((range, i) => wholeExtent([...range, place[i]])));
    },
  };
}

/** On a map a degree of longitude shrinks towards the poles, and latitude has an end. */
function aspect(kind, [low, high]) {
  if (kind !== "map") return kind === "equal" ? { scaleanchor: "x" } : {};
  const latitude = Math.min(Math.abs(low + high) / 2, 85);
  const scaleratio = 1 / Math.cos((latitude * Math.PI) / 180);
  return { scaleanchor: "x", scaleratio, constrain: high - low > 60 ? "domain" : "range" };
}

/** Noise at the bottom, and the chosen cluster on top. */
function dots({ points: { x, y, seq, cluster, caption }, clusters, selected, colour }) {
  const size = seq.length < 300 ? 8 : seq.length < 1500 ? 5.5 : 4;
  const nameOf = (id) => clusterTitle(clusters.find((found) => found.id === id) ?? { id });
  const levels = [[], [], []];
  cluster.forEach((id, i) => {
    const level = id === selected ? 2 : id < 0 ? 0 : 1;
    levels[level].push({
      x: x[i],
      y: y[i],
      shape: "dot",
      size: id < 0 ? 0.85 * size : size,
      colour: colour(id),
      opacity: selected != null && level < 2 ? 0.14 : [0.55, 0.72, 0.95][level],
      cluster: id,
      lines: () => [`${nameOf(id)} · point ${seq[i]}`, caption?.[i]],
    });
  });
  return levels.flat();
}
