// One stream: its heading, and the live view or the workbench beneath it.

import { drawingPath, get, request, streamPath } from "./api.js";
import { firstPoint } from "./commands.js";
import { button, dialog, fill, h, notice, refill } from "./dom.js";
import { confirmExport } from "./export.js";
import { plural } from "./format.js";
import { fleetView } from "./live/fleet.js";
import { recentRows } from "./live/rows.js";
import { liveView } from "./live/view.js";
import { poll } from "./polling.js";
import { rateMeter } from "./rates.js";
import { fleetOf } from "./stream-list.js";
import { workbench } from "./workbench/view.js";

const PATIENCE_MS = 20_000; // a frame may wait its turn behind a large upload

export function streamPage(name, signal) {
  const facts = h("p.facts");
  const problem = h("div");
  const body = h("div");
  const tabs = {
    live: h("a", { href: `#/${name}` }, "Live"),
    workbench: h("a", { href: `#/${name}/workbench` }, "Workbench"),
  };
  // A fleet has no points of its own for these.
  const ofPoints = [
    h("nav.tabs", { ariaLabel: "Views" }, tabs.live, tabs.workbench),
    button("Export", () => confirmExport(stream, views[tab]?.shown?.()), { className: "quiet" }),
  ];
  const remove = button("Delete", () => confirmDelete(stream), { className: "quiet needs-admin" });
  const tools = h("div.tools", ofPoints, remove);
  const [title, rate] = [h("h1", name), rateMeter()];
  const heading = h("header.heading", h("div", title, facts), tools);
  let [tab, stream, views, lifetime] = ["live", null, {}, new AbortController()];
  signal.addEventListener("abort", () => lifetime.abort());
  tools.hidden = true;

  /** Forgets the views, which belong to a stream that is gone or has been made anew. */
  function reset(...content) {
    lifetime.abort();
    [stream, views, lifetime] = [null, {}, new AbortController()];
    fill(body, content);
  }

  function currentView() {
    const live = stream.features.length ? liveView : recentRows;
    views[tab] ??= (stream.by ? fleetView : tab === "live" ? live : workbench)(
      stream,
      lifetime.signal,
      () => hurry(),
    );
    if (body.firstChild !== views[tab].element) fill(body, views[tab].element);
    return views[tab];
  }

  function showHeading() {
    const fleet = fleetOf(name);
    refill(title, [fleet], () =>
      fleet ? [h("a", { href: `#/${fleet}` }, fleet), name.slice(fleet.length)] : name,
    );
    rate.update(stream.seen);
    fill(
      facts,
      factsOf(stream).map((fact) => h("span", fact)),
      rate.element.textContent ? rate.element : null,
    );
    tools.hidden = false;
    for (const tool of ofPoints) tool.hidden = !!stream.by;
  }

  async function step(limited) {
    try {
      const revision = await get(`${drawingPath(name)}/revision`, limited);
      // A fleet's totals change with its members, and its own revision does not.
      const known = revision.revision === stream?.revision && !stream.by;
      const latest = known ? stream : { ...(await get(streamPath(name), limited)), ...revision };
      if (stream && shapeOf(latest) !== shapeOf(stream)) reset();
      if (!hasView(latest) && !stream) reset(empty("Waiting for the first point", name));
      stream = latest;
      showHeading();
      if (hasView(stream)) await currentView().update(stream, limited);
      fill(problem);
    } catch (error) {
      if (error.code === "stream_not_found") {
        const why = stream ? "This stream has been deleted" : "There is no such stream";
        if (stream || !body.firstChild) reset(empty(why, name));
        tools.hidden = true;
        fill(facts);
      } else if (error.status) fill(problem, notice(error.message));
      else throw error;
    }
  }

  const hurry = poll(step, signal, PATIENCE_MS);
  return {
    element: h("div", heading, problem, body),
    open(wanted) {
      tab = wanted === "workbench" ? wanted : "live";
      for (const [key, link] of Object.entries(tabs))
        link.ariaCurrent = key === tab ? "page" : null;
      if (stream && hasView(stream)) currentView();
      hurry();
    },
  };
}

const hasView = ({ seen, by }) => seen > 0 || !!by;
const shapeOf = (stream) => JSON.stringify([stream.incarnation, stream.features, stream.metric]);

function factsOf({ seen, by, members, features, metric, settings: { half_life: halfLife } }) {
  const span = typeof halfLife === "number" ? plural(halfLife, "point") : halfLife;
  const fading = span ? `half-life ${span}` : "no fading";
  const model = features.length ? [plural(features.length, "feature"), metric, fading] : [];
  const fleet = by ? [`${plural(members, "member")}, by ${by}`] : [];
  return [...fleet, plural(seen, "point"), ...model];
}

const empty = (title, name) =>
  h(
    "section.card.blank",
    h("h2", title),
    h("p.muted.needs-write", "Send a point, and it shows here."),
    h("div.needs-write", firstPoint(encodeURIComponent(name))),
  );

function confirmDelete({ name, by, members }) {
  const whose = by ? `Its ${plural(members, "member")}, with their points,` : "Its points,";
  const what = h("p", `${whose} clusters and pinned windows go too. This cannot be undone.`);
  const { element } = dialog(`Delete ${name}?`, what, "Delete", async () => {
    await request(streamPath(name), { method: "DELETE" });
    location.hash = "#/";
  });
  element.classList.add("grave");
}
