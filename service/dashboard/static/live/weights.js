// The clusters' weights over the stream's history. A click or the slider goes back to a moment.

import { drawingPath, get } from "../api.js";
import { chart, themeColour } from "../charts/plot.js";
import { card, fill, h, select } from "../dom.js";
import { count, instant, localTime, number, plural } from "../format.js";

const BY_POINT = "points";
const SPANS = [
  ["", "All time"],
  [86_400, "Last day"],
  [3600, "Last hour"],
  [300, "Last 5 minutes"],
  [BY_POINT, "By point"],
];

/**
 * Whether most points came while the clock stood still, so that it would show nothing of them:
 * in the first upload, if they have no times of their own, or else behind a later one.
 */
function cameAtOnce({ seen, time }, { roles }) {
  const still = (i) => time[i] === time[roles.time && i ? i - 1 : 0];
  const steps = seen.map((points, i) => (still(i) ? points - (seen[i - 1] ?? 0) : 0));
  return 2 * steps.reduce((a, b) => a + b, 0) > seen.at(-1);
}

/** `onMoment` gets the count of points at the chosen frame, or null for now. */
export function weightChart(signal, onMoment, hurry) {
  const plot = chart("Cluster weights over time", signal);
  const tip = h("div.tip", { role: "tooltip", hidden: true });
  let [history, bands, loaded, chosen] = [null, [], null, false];
  const span = select(SPANS, { ariaLabel: "Span of time" });
  span.onchange = () => {
    chosen = true;
    hurry();
  };
  const go = (frame) => onMoment(frame < history.seen.length - 1 ? history.seen[frame] : null);
  const slider = h("input", { type: "range", max: 0, oninput: () => go(slider.valueAsNumber) });
  const source = h("span.muted");
  const key = h("span.muted.incident-key", { hidden: true }, "incident");
  const timed = () => span.value !== BY_POINT;
  const position = (seen, time) => (timed() ? localTime(time) : seen);
  const positions = () => history.seen.map((seen, i) => position(seen, history.time[i]));

  /** The frame nearest to a pointer, and the band under it. */
  function under({ clientX, clientY }) {
    const area = plot.element.querySelector(".nsewdrag")?.getBoundingClientRect();
    if (!area) return null;
    const xs = positions().map((x) => (timed() ? Date.parse(`${x.replace(" ", "T")}Z`) : x));
    const wanted = xs[0] + ((clientX - area.left) / area.width) * (xs.at(-1) - xs[0]);
    const gaps = xs.map((x) => Math.abs(x - wanted));
    const frame = gaps.lastIndexOf(Math.min(...gaps));
    let height = ((area.bottom - clientY) / area.height) * plot.element.layout.yaxis.range[1];
    return { frame, band: bands.find(({ weights }) => (height -= weights[frame]) < 0) };
  }

  plot.element.onclick = (event) => under(event) && go(under(event).frame);
  plot.element.onpointerleave = () => (tip.hidden = true);
  plot.element.onpointermove = (event) => {
    const { frame, band } = under(event) ?? {};
    tip.hidden = frame == null || event.pointerType === "touch";
    if (tip.hidden) return;
    const when = `${instant(history.time[frame])} · ${plural(history.seen[frame], "point")}`;
    fill(tip, band && h("b", `${band.title}: ${number(band.weights[frame], 3)}`), h("div", when));
    const { left, top, width } = element.getBoundingClientRect();
    const x = Math.min(event.clientX - left + 12, width - tip.offsetWidth);
    Object.assign(tip.style, {
      left: `${x}px`,
      top: `${event.clientY - top - tip.offsetHeight - 8}px`,
    });
  };

  /** From the bottom up. A chosen cluster is drawn alone, since among many it would be a sliver. */
  function bandsOf(selected, titleOf) {
    const own = history.bands.map((band) => ({ ...band, title: band.name ?? titleOf(band.id) }));
    const { count, weights } = history.others;
    const rest = count ? [{ id: -1, title: plural(count, "other cluster"), weights }] : [];
    const alone = own.filter(({ id }) => id === selected);
    return alone.length ? alone : [...own, ...rest];
  }

  function figure({ incidents, moment }, colour) {
    const x = positions();
    const data = bands.map(({ id, weights }) => ({
      x,
      y: weights,
      mode: "lines",
      stackgroup: "all",
      line: { width: 0 },
      fillcolor: colour(id) + (id < 0 ? "38" : "d8"),
      hoverinfo: "skip",
    }));
    const upright = (x0, x1, y0, color) => ({
      type: "rect",
      yref: "paper",
      x0,
      x1,
      y0,
      y1: 1,
      fillcolor: color,
      line: { color, width: 2 },
    });
    const shapes = incidents.map(({ from, to, since, until }) => {
      const end = to == null ? x.at(-1) : position(to, until);
      return upright(position(from, since), end, 0.98, themeColour("danger"));
    });
    const then = moment && position(moment.seen, moment.time);
    if (moment) shapes.push(upright(then, then, 0, themeColour("text")));
    const xaxis = {
      type: timed() ? "date" : "linear",
      range: x[0] === x.at(-1) ? undefined : [x[0], x.at(-1)],
      ...(!timed() && { tickformat: "~s", title: "points so far" }),
      nticks: Math.ceil(plot.element.clientWidth / 110),
      showgrid: false,
    };
    const yaxis = { tickformat: "~s" };
    return { data, layout: { xaxis, yaxis, shapes, margin: { l: 40, r: 16, t: 4, b: 22 } } };
  }

  const back = h("label.check.slider", "Go back", slider);
  const element = card("Weights over time", [source, key, back, span], plot.element, tip);
  element.classList.add("weights");
  return {
    element,
    ids: () => history?.bands.map(({ id }) => id) ?? [],

    /** Fetches the history if it may have changed, and tells whether it did so. */
    async load(stream, selected, limited) {
      const query = new URLSearchParams(selected == null ? {} : { cluster: selected });
      if (Number(span.value)) query.set("seconds", span.value);
      const wanted = [stream.revision, query, span.value].join();
      if (wanted === loaded) return false;
      history = await get(`${drawingPath(stream.name)}/weights?${query}`, limited);
      if (!chosen) span.value = cameAtOnce(history, stream) ? BY_POINT : "";
      loaded = wanted;
      return true;
    },

    show(scene, { colour, titleOf, selected }) {
      if (!history?.seen.length) return;
      const {
        moment,
        model,
        models: [[main, title]],
      } = scene;
      source.textContent = model !== main ? `of ${title}` : "";
      bands = bandsOf(selected, titleOf);
      key.hidden = !scene.incidents.length;
      const frame = moment ? history.seen.findIndex((seen) => seen >= moment.seen) : -1;
      slider.max = history.seen.length - 1;
      if (!moment || document.activeElement !== slider)
        slider.value = frame < 0 ? slider.max : frame;
      slider.ariaValueText = moment
        ? `${instant(moment.time)}, point ${count(moment.seen)}`
        : "now";
      return plot.draw(() => figure(scene, colour));
    },
  };
}
