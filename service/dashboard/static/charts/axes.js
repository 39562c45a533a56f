// What a scatter's axes show: two features, the order of arrival, the principal plane, or islands.

import { h, select } from "../dom.js";
import { percent } from "../format.js";

const ARRIVAL = -1;
const [PRINCIPAL, ISLANDS] = ["pca", "islands"];
const MANY_FEATURES = 24; // beyond which a plane seldom shows clusters apart

/** Islands are a layout of an online model's clusters, so only a view of those offers them. */
export function axesPicker({ features, metric, scaling }, onchange, withIslands = false) {
  const [longitude, latitude] = coordinates(features, metric);
  const own = [...features.map((name, i) => [i, name]), [ARRIVAL, "arrival order"]];
  const layouts = [[PRINCIPAL, "PCA"], ...(withIslands ? [[ISLANDS, "Islands"]] : [])];
  const x = select(features.length > 2 ? [...layouts, ...own] : own, { ariaLabel: "X axis" });
  const y = select(own, { ariaLabel: "Y axis" });
  if (latitude >= 0 && longitude >= 0) [x.value, y.value] = [longitude, latitude];
  else if (features.length === 1) [x.value, y.value] = [ARRIVAL, 0];
  else y.value = 1;
  const wide = features.length > (metric === "cosine" ? 3 : MANY_FEATURES);
  if (withIslands && wide && (latitude < 0 || longitude < 0)) x.value = ISLANDS;
  let plane = null;

  const chosen = () => (isNaN(x.value) ? null : [Number(x.value), Number(y.value)]);
  const adjust = () => (y.hidden = !chosen());
  x.onchange = y.onchange = () => {
    adjust();
    onchange();
  };
  adjust();

  return {
    element: h("span.group", x, y),

    /** The part of a request that says where to look from. */
    viewpoint(islands) {
      if (chosen()) return { axes: chosen() };
      return x.value === ISLANDS ? { plane, islands } : { plane };
    },

    /** Titles and aspect for the answer to `viewpoint`. `key` changes when the view does. */
    frame({ axes }, answer) {
      plane = answer.plane ?? plane;
      if (answer.islands) {
        const note =
          "Similar clusters are neighbours, and typical members lie in the middle. Gaps are not to scale";
        return { key: ISLANDS, titles: [], aspect: "equal", islands: answer.islands, note };
      }
      if (!axes) {
        const note = `PCA shows ${percent(answer.share ?? 1)} of the spread`;
        return { key: plane, titles: ["PC 1", "PC 2"], aspect: "equal", note };
      }
      const onMap = axes[0] === longitude && axes[1] === latitude && inDegrees(answer.points);
      const alike = scaling.method === "none" && !axes.includes(ARRIVAL);
      return {
        key: String(axes),
        titles: axes.map((i) => features[i] ?? "arrival order (seq)"),
        aspect: onMap ? "map" : alike ? "equal" : "free",
        moving: axes.map((i) => i === ARRIVAL),
      };
    },
  };
}

const inDegrees = ({ x, y }) => x.every((_, i) => Math.abs(x[i]) <= 360 && Math.abs(y[i]) <= 90);

/** The positions of longitude and latitude among the features, or -1. */
function coordinates(features, metric) {
  if (metric === "haversine") return [1, 0];
  const patterns = [/(^|[_ ])(lon|lng|long|longitude)$/i, /(^|[_ ])(lat|latitude)$/i];
  return patterns.map((pattern) => features.findIndex((name) => pattern.test(name)));
}
