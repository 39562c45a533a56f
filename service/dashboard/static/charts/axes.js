// What a scatter's axes show: two features, the order of arrival, or the principal plane.

import { h, select } from "../dom.js";
import { percent } from "../format.js";

const ARRIVAL = -1;
const PRINCIPAL = "pca";

export function axesPicker({ features, metric, scaling }, onchange) {
  const [longitude, latitude] = coordinates(features, metric);
  const own = [...features.map((name, i) => [i, name]), [ARRIVAL, "arrival order"]];
  const x = select(features.length > 2 ? [[PRINCIPAL, "PCA"], ...own] : own, {
    ariaLabel: "X axis",
  });
  const y = select(own, { ariaLabel: "Y axis" });
  if (latitude >= 0 && longitude >= 0) [x.value, y.value] = [longitude, latitude];
  else if (features.length === 1) [x.value, y.value] = [ARRIVAL, 0];
  else y.value = 1;
  let plane = null;

  const chosen = () => (x.value === PRINCIPAL ? null : [Number(x.value), Number(y.value)]);
  const adjust = () => (y.hidden = !chosen());
  x.onchange = y.onchange = () => {
    adjust();
    onchange();
  };
  adjust();

  return {
    element: h("span.group", x, y),

    /** The part of a request that says where to look from. */
    viewpoint: () => (chosen() ? { axes: chosen() } : { plane }),

    /** Titles and aspect for the answer to `viewpoint`. `key` changes when the view does. */
    frame({ axes }, answer) {
      plane = answer.plane ?? plane;
      if (!axes) {
        const note = `PCA shows ${percent(answer.share ?? 1)} of the spread`;
        return { key: plane, titles: ["PC 1", "PC 2"], aspect: "equal", note };
      }
      const onMap = axes[0] === longitude && axes[1] === latitude;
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

/** The positions of longitude and latitude among the features, or -1. */
function coordinates(features, metric) {
  if (metric === "haversine") return [1, 0];
  const patterns = [/(^|[_ ])(lon|lng|long|longitude)$/i, /(^|[_ ])(lat|latitude)$/i];
  return patterns.map((pattern) => features.findIndex((name) => pattern.test(name)));
}
