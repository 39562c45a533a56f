// Fetches the live view's scenes, and keeps what lasts from one to the next.

import { call, drawingPath } from "../api.js";
import { keywordsOf } from "./clusters/wording.js";

const DESCRIBE_MS = 10_000;
const REST_PER_WORK = 5; // descriptions cost far more than the rest of a scene
const SETTLED_POINTS = 300; // from which the caption that the server chose is kept

/** A `view` is the user's choice of `model`, `last`, `caption`, and a `cut` or a moment `at`. */
export function sceneSource(axes) {
  const islands = new Map(); // by model
  let [drawn, settled] = [null, null];
  let described = { portraits: {}, ids: new Set(), at: -Infinity, cost: 0 };

  const subjectOf = ({ model, caption }) => JSON.stringify([model, caption]);

  /** Whether the descriptions are due: soon for a new cluster, and otherwise now and then. */
  function describing(stream, view) {
    if (!drawn) return false; // the first scene comes quickly, without them
    if (described.subject !== subjectOf(view)) return true;
    const age = performance.now() - described.at;
    const newcomers = drawn.ids.some((id) => !described.ids.has(id));
    const stale = described.revision !== stream.revision;
    return stale && age > REST_PER_WORK * described.cost && (newcomers || age > DESCRIBE_MS);
  }

  return {
    /** Whether the last scene is behind the stream. */
    behind: (stream, view) => drawn?.revision !== stream.revision || describing(stream, view),

    /** The next scene will bring new descriptions. */
    forget: () => (described.subject = null),

    async fetch(stream, view, signal) {
      const aside = view.cut != null || view.at != null; // its ids mean nothing in other scenes
      const asked = {
        ...view,
        ...axes.viewpoint(islands.get(view.model) ?? []),
        caption: view.caption ?? settled?.caption,
        describe: aside || describing(stream, view),
      };
      const began = performance.now();
      const answer = await call("POST", `${drawingPath(stream.name)}/scene`, asked, signal);
      const [{ revision }, ids] = [stream, answer.clusters.map(({ id }) => id)];
      if (asked.caption == null && answer.caption && answer.points.seq.length >= SETTLED_POINTS)
        settled = { caption: answer.caption, telling: answer.telling };
      if (!aside) {
        drawn = { revision, ids };
        if (answer.islands) islands.set(answer.model, answer.islands);
        if (answer.portraits) {
          const [at, subject] = [performance.now(), subjectOf(view)];
          const { portraits } = answer;
          described = { portraits, ids: new Set(ids), revision, subject, at, cost: at - began };
        }
      }
      const portraits = answer.portraits ?? described.portraits;
      const clusters = answer.clusters.map((cluster) => ({
        ...cluster,
        portrait: portraits[cluster.id],
        described: aside || described.ids.has(cluster.id),
        keywords: keywordsOf(portraits[cluster.id]),
      }));
      return {
        ...answer,
        // A caption that says nothing of the clusters, such as a driver's name, is only in the plot.
        quoting:
          ((view.caption == null && settled) || answer).telling || stream.metric === "cosine",
        cut: view.cut,
        revision,
        frame: axes.frame(asked, answer),
        clusters: clusters.sort((a, b) => b.weight - a.weight),
        outliers: answer.outliers.sort((a, b) => b.score - a.score || b.seq - a.seq),
      };
    },
  };
}
