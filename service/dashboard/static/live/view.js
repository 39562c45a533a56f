// The live view of a stream: asks for a scene when something has changed, and hands out its parts.

import { scatter } from "../charts/scatter.js";
import { palette } from "../colours.js";
import { card, h } from "../dom.js";
import { clusterTitle, count, plural } from "../format.js";
import { banner } from "./banner.js";
import { confirmCut, cutControls } from "./clusters/cut.js";
import { clusterList } from "./clusters/list.js";
import { viewControls } from "./controls.js";
import { microMarks, outlierMarks } from "./layers.js";
import { openIncident, openOutlier } from "./news/details.js";
import { eventFeed } from "./news/events.js";
import { incidentList, outlierList } from "./news/outliers.js";
import { sceneSource } from "./scenes.js";
import { weightChart } from "./weights.js";

export function liveView(stream, signal, hurry) {
  let [scene, selected, marked, revealing] = [null, null, null, false];
  let aside = {}; // a `cut` that is previewed or a moment `at`, in place of the present
  let [wishes, granted] = [0, -1]; // count the user's choices, and those that the scene reflects
  let dialogs = new AbortController();
  const palettes = new Map(); // by model

  function refetch() {
    wishes++;
    element.ariaBusy = true;
    hurry();
  }

  function look(elsewhere) {
    aside = elsewhere;
    if (aside.at != null && controls.model.selectedIndex)
      [controls.model.selectedIndex, selected] = [0, null];
    refetch();
  }

  function choose(id) {
    [selected, marked] = [id === selected ? null : id, null];
    draw();
    hurry(); // for its band among the weights
  }

  /** Marks a point, and goes back to its moment if it is not among those shown. */
  function find(seq) {
    [marked, revealing, selected] = [seq, true, null];
    showPlot();
    if (seq >= scene.window.from && seq < scene.window.to) draw();
    else look({ at: seq + 1 });
  }

  function renamed(model, id, name) {
    const cluster = model === scene.model && scene.clusters.find((each) => each.id === id);
    if (cluster) cluster.name = name;
    draw();
    hurry();
  }

  /** An erased point's text must go from a view that stands still too. */
  function forget() {
    dialogs.abort();
    dialogs = new AbortController();
    source.forget();
    wishes++;
  }

  const showPlot = () => points.scrollIntoView({ block: "nearest" });
  const goBack = (at) => look(at === null ? {} : { at });
  const context = () => ({
    stream,
    scene,
    signal: AbortSignal.any([signal, dialogs.signal]),
    show: find,
  });
  const controls = viewControls(stream, signal, refetch, draw);
  controls.model.onchange = () => {
    selected = null;
    look({});
  };
  const source = sceneSource(controls.axes);
  const plot = scatter(signal, choose);
  const note = h("p.note", "Loading…");
  const points = card("Points", controls.element, plot.element, note);
  const cuts = cutControls((cut) => look(cut ? { cut } : {}));
  const clusters = clusterList(controls.model, cuts.element, choose, renamed);
  const weights = weightChart(signal, goBack, hurry);
  const incidents = incidentList((incident) => openIncident(incident, context()));
  const outliers = outlierList((outlier) => openOutlier(outlier, context()));
  const events = eventFeed((at) => {
    goBack(at);
    showPlot();
  });
  const line = banner({
    leave: () => look({}),
    apply: () =>
      confirmCut(stream, scene, () => {
        source.forget();
        look({});
      }),
    open: (incident) => openIncident(incident, context()),
  });
  points.classList.add("scene");
  const news = h("div.news", incidents.element, outliers.element, events.element);
  const stage = h("div.stage", line.element, points, clusters.element, weights.element);
  const element = h("div.live", stage, news);

  function coloursOf(model, ids) {
    if (!palettes.has(model)) palettes.set(model, palette());
    palettes.get(model).share(ids);
    return palettes.get(model).colour;
  }

  async function draw() {
    if (!scene) return;
    const ids = scene.clusters.map(({ id }) => id);
    if (!ids.includes(selected)) selected = null;
    const [[main]] = scene.models;
    const own = scene.model === main;
    const mainColour = coloursOf(main, [...(own ? ids : []), ...weights.ids()]);
    const colour = own ? mainColour : coloursOf(scene.model, ids);
    const shown = { ...scene, colour, selected };
    const target = pointOf(scene, marked);
    note.textContent = describe(scene);
    for (const part of [controls, line, cuts, incidents, outliers]) part.show(stream, scene);
    clusters.show(stream, shown, selected);
    // Events and weights are of the main model's own clusters, whatever else is shown.
    const living = new Map((own && !scene.cut ? scene.clusters : []).map((c) => [c.id, c]));
    const history = {
      colour: mainColour,
      titleOf: (id) => clusterTitle(living.get(id) ?? { id }),
      selected: living.has(selected) ? selected : null,
    };
    events.show(scene, history);
    const layers = () => [
      ...(controls.micro() && shown.micro ? microMarks(shown.micro, selected, stream, colour) : []),
      ...outlierMarks(shown, target),
    ];
    await Promise.all([plot.show({ ...shown, layers }), weights.show(scene, history)]);
    if (revealing && target && wishes === granted) {
      revealing = false;
      plot.reveal(target.x, target.y);
    }
  }

  return {
    element,
    /** For an export. */
    shown: () => scene && { ...scene, selected, still: !!scene.cut || controls.paused() },
    async update(latest, limited) {
      if (latest.erasure !== stream.erasure) forget();
      stream = latest;
      const [wanted, view] = [wishes, { ...controls.view(stream), ...aside }];
      const paused = scene && controls.paused();
      const following = !paused && !aside.cut && aside.at == null;
      const due = wanted !== granted || (following && source.behind(stream, view));
      if (due) {
        try {
          const fetched = await source.fetch(stream, view, limited);
          if (!scene) hurry(); // for the descriptions
          [scene, granted] = [fetched, wanted];
        } catch (error) {
          if (error.status === 404 || error.status === 422) aside = {}; // or it would ask for ever
          throw error;
        } finally {
          element.ariaBusy = wishes !== wanted;
        }
      }
      const own = scene.model === scene.models[0][0];
      const loaded =
        (due || !paused) && (await weights.load(stream, own ? selected : null, limited));
      if (due || loaded) setTimeout(draw); // so that the time it takes is not counted as the server's
    },
  };
}

/** The outlier, or the incident's worst point, that has this seq. */
function pointOf({ outliers, incidents }, seq) {
  const worst = incidents.map(({ point, peak }) => point && { ...point, score: peak });
  return [...outliers, ...worst].find((point) => point?.seq === seq);
}

function describe({ ready, window, points, frame, moment }) {
  const [drawn, covered] = [points.seq.length, window.to - window.from];
  const which = `${drawn < covered ? `${count(drawn)} of the` : "The"} last ${plural(covered, "point")}`;
  const then = `${which} before then, coloured by the nearest centre`;
  return [
    !ready && "Warming up",
    covered
      ? `${moment ? then : which}; grey is noise, and × an outlier`
      : "The points of that time are no longer stored",
    frame.note,
  ]
    .filter(Boolean)
    .map((sentence) => `${sentence}.`)
    .join(" ");
}
