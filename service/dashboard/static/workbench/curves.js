// The curves by which k was chosen, each in a small chart with the choice marked.

import { chart, themeColour } from "../charts/plot.js";
import { card, h } from "../dom.js";

const CURVES = {
  sse: "SSE",
  silhouette: "Silhouette",
  calinski_harabasz: "Calinski-Harabasz",
  bic: "BIC",
  likelihood_ratio: "Likelihood ratio",
};

export function curvesCard({ curves, used, k_reason: reason, reduced }, signal) {
  const significant = {
    sse: curves.significant,
    likelihood_ratio: curves.likelihood_ratio_p_value?.map((p) => p != null && p < 0.05),
  };
  const plots = Object.entries(CURVES)
    .filter(([name]) => curves[name]?.some((y) => y != null))
    .map(([name, title]) => {
      const plot = chart(`${title} by k`, signal);
      plot.draw(() => figure(curves.k, curves[name], significant[name], used.params.k));
      return h("figure", h("figcaption", title), plot.element);
    });
  const hint = h("span.muted", `chose ${used.params.k}; a hollow step is not significant`);
  return card(
    "Choice of k",
    hint,
    h("p.reason", reason, reduced && " The curves are of the representatives."),
    h("div.curves", plots),
  );
}

function figure(x, y, significant, chosen) {
  const color = themeColour("accent");
  const fills = x.map((_, i) => (significant && !significant[i] ? themeColour("surface") : color));
  const trace = {
    x,
    y,
    mode: "lines+markers",
    line: { color, width: 1.5 },
    marker: { color: fills, size: 5, line: { color, width: 1 } },
    hovertemplate: "k = %{x}: %{y:.4~g}<extra></extra>",
  };
  const line = { color: themeColour("text"), width: 1, dash: "dot" };
  const shapes = [{ type: "line", yref: "paper", x0: chosen, x1: chosen, y0: 0, y1: 1, line }];
  const layout = {
    shapes,
    margin: { l: 8, r: 8, t: 4, b: 20 },
    yaxis: { nticks: 4, exponentformat: "SI" },
    xaxis: { nticks: 5 },
  };
  return { data: [trace], layout };
}
