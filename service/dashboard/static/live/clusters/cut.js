// Coarser and finer: other cuts of the tree of clusters, which only this tab sees until applied.

import { call, streamPath } from "../../api.js";
import { button, dialog, h } from "../../dom.js";
import { plural } from "../../format.js";

const STEP = 1.5;

/** `onCut` gets the settings of the cut to show, or null for the stream's own. */
export function cutControls(onCut) {
  let [own, asked, shown] = [0, null, 0]; // counts: the stream's, the one asked for, and on screen
  const ask = (n) => {
    asked = n;
    onCut(n === own ? null : { n_clusters: n, max_radius: null });
  };
  // A step that would pass the stream's own count stops there.
  const toward = (from, to) => ask((from - own) * (to - own) < 0 ? own : to);
  const coarser = button("Coarser", () => {
    const from = Math.min(asked ?? shown, shown);
    toward(from, Math.max(1, Math.min(from - 1, Math.round(from / STEP))));
  });
  const finer = button("Finer", () => {
    const from = asked ?? shown;
    toward(from, Math.ceil(from * STEP));
  });
  const automatic = button("Automatic", () => {
    asked = null;
    onCut({ n_clusters: null, max_radius: null });
  });
  const element = h(
    "span.steps",
    { role: "group", ariaLabel: "Level of detail" },
    coarser,
    finer,
    automatic,
  );
  element.hidden = true;
  return {
    element,
    show({ settings }, { model, models: [[main]], clusters, cut, moment }) {
      const { link, rules, n_clusters: count, max_radius: radius } = settings[main];
      element.hidden = model !== main || !!moment || link !== "auto" || rules !== "fading";
      shown = clusters.length;
      if (!cut) [own, asked] = [shown, null];
      coarser.disabled = shown < 2;
      finer.disabled = !shown || cut?.n_clusters > 4 * shown + 4; // the tree has no more
      automatic.hidden = !(count || radius);
    },
  };
}

export function confirmCut(stream, { model, cut, clusters }, onApplied) {
  const what = cut.n_clusters
    ? `Shoal will keep this stream at about ${plural(cut.n_clusters, "cluster")}.`
    : `Shoal will choose the number of clusters again, which is now ${clusters.length}.`;
  const who =
    "Everyone who reads the stream gets the new clusters, new points are labelled with them, " +
    "and the splits and merges are sent as events. You can change it back here.";
  dialog(`Change ${stream.name} for everyone?`, [h("p", what), h("p", who)], "Apply", async () => {
    await call("PATCH", streamPath(stream.name), { [model]: cut });
    onApplied();
  });
}
