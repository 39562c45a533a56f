// The live view of a stream: asks for a scene when something has changed, and hands out its parts.

import { call, drawingPath } from "../api.js";
import { axesPicker } from "../charts/axes.js";
import { scatter } from "../charts/scatter.js";
import { button, card, h, select } from "../dom.js";
import { count, plural } from "../format.js";
import { clusterTable } from "./clusters.js";
import { eventFeed } from "./events.js";
import { microMarks, outlierMarks } from "./layers.js";
import { outlierList } from "./outliers.js";
import { weightChart } from "./weights.js";

const STALE_MS = 15_000; // an idle stream is still asked about, for names given elsewhere
const SPANS = [500, 2000, 5000, 20_000, 100_000];

export function liveView(stream, signal, hurry) {
  let [scene, selected, marked, paused, askedAt] = [null, null, null, false, null];
  const refresh = () => {
    askedAt = null;
    hurry();
  };
  const axes = axesPicker(stream, refresh);
  const model = select([], { ariaLabel: "Model" });
  model.onchange = () => {
    selected = null;
    refresh();
  };
  const spans = SPANS.map((n) => [n, `Last ${count(n)}`]);
  const span = select(spans, {
    ariaLabel: "Points shown",
    value: firstSpan(stream),
    onchange: refresh,
  });
  const micro = h("input", { type: "checkbox", checked: true, onchange: () => draw() });
  const microLabel = h("label.check", micro, "Micro-clusters");
  const pause = button("Pause", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
    hurry();
  });
  const note = h("p.note", "Loading…");

  function choose(id) {
    selected = id === selected ? null : id;
    draw();
  }

  const plot = scatter(signal, choose);
  const clusters = clusterTable(signal, choose, refresh);
  const weights = weightChart(signal);
  const events = eventFeed();
  const outliers = outlierList(async (outlier) => {
    marked = outlier.seq === marked?.seq ? null : outlier;
    await draw();
    if (marked) plot.reveal(marked.x, marked.y);
  });
  const tools = h("div.tools", microLabel, model, span, axes.element, pause);
  const parts = [clusters, weights, events, outliers].map((part) => part.element);

  async function draw() {
    if (!scene) return;
    if (!scene.clusters.some(({ id }) => id === selected)) selected = null;
    marked = scene.outliers.find(({ seq }) => seq === marked?.seq);
    microLabel.hidden = !scene.micro;
    note.textContent = describe(scene);
    clusters.show(stream, scene, selected);
    events.show(scene);
    outliers.show(stream, scene, marked);
    const layers = () => [
      ...(micro.checked && scene.micro ? microMarks(scene.micro, selected, stream) : []),
      ...outlierMarks(scene, marked),
    ];
    await Promise.all([plot.show({ ...scene, selected, layers }), weights.show(scene, selected)]);
  }

  return {
    element: h("div.live", card("Points", tools, plot.element, note), parts),
    async update(latest) {
      stream = latest;
      const changed = stream.seen !== scene?.seen || performance.now() - askedAt > STALE_MS;
      if (scene && askedAt !== null && (paused || !changed)) return;
      askedAt = performance.now();
      const chosen = model.value || undefined; // the first scene brings the menu
      const asked = { ...axes.viewpoint(), last: Number(span.value), model: chosen };
      const answer = await call("POST", `${drawingPath(stream.name)}/scene`, asked, signal);
      if (!model.length) model.append(...answer.models.map(([id, name]) => new Option(name, id)));
      scene = {
        ...answer,
        clock: stream.clock,
        frame: axes.frame(asked, answer),
        clusters: records(answer.clusters).sort((a, b) => b.weight - a.weight),
        outliers: records(answer.outliers).sort((a, b) => b.score - a.score || b.seq - a.seq),
      };
      setTimeout(draw); // so that the time it takes is not counted as the server's
    },
  };
}

/** About as many points as the model remembers, so that few of them belong to the past. */
function firstSpan({ settings: { half_life: halfLife } }) {
  if (typeof halfLife === "string") return 2000;
  return SPANS.slice(0, -1).find((n) => n >= (halfLife ?? Infinity)) ?? SPANS.at(-2);
}

function records(columns) {
  const names = Object.keys(columns);
  return columns.x.map((_, i) =>
    Object.fromEntries(names.map((name) => [name, columns[name]?.[i]])),
  );
}

function describe({ ready, covered, points, micro, frame }) {
  const drawn = points.seq.length;
  return [
    !ready && "Warming up",
    `${drawn < covered ? `${count(drawn)} of the` : "The"} last ${plural(covered, "point")}; grey is noise`,
    micro && plural(micro.x.length, "micro-cluster"),
    frame.note,
  ]
    .filter(Boolean)
    .join(" · ");
}
