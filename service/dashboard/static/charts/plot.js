// Plotly, loaded when it is first needed, in the page's theme and at its element's size.

import { h } from "../dom.js";

const CONFIG = {
  displayModeBar: false,
  showTips: false,
  doubleClick: "autosize",
  showAxisRangeEntryBoxes: false,
};

let loading = null;

/** Plotly reads a little HTML in every label, so users' text must pass through here. */
export const plain = (text) =>
  String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const themeColour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function load() {
  loading ??= new Promise((onload, reject) => {
    const onerror = () => {
      loading = null;
      reject(new Error("Plotly could not be loaded."));
    };
    document.head.append(h("script", { src: "static/vendor/plotly.js", onload, onerror }));
  });
  return loading;
}

/**
 * A chart. `draw(figure)` takes a function that gives `{data, layout}`, and calls it again when
 * the theme or the size changes. `events` are Plotly's, by name, and `drawn`.
 */
export function chart(label, signal, { drawn, ...events } = {}) {
  const element = h("div.chart", { role: "img", ariaLabel: label });
  let [figure, listening] = [null, false];

  async function render() {
    if (!figure) return;
    await load();
    const { clientWidth: width, clientHeight: height } = element;
    if (signal.aborted || !width || !height) return;
    const { data, layout } = figure();
    await Plotly.react(element, data, themed({ ...layout, width, height }), CONFIG);
    if (!listening) for (const name in events) element.on(`plotly_${name}`, events[name]);
    listening = true;
    drawn?.();
  }

  const observer = new ResizeObserver(render);
  observer.observe(element);
  addEventListener("themechange", render, { signal });
  signal.addEventListener("abort", () => {
    observer.disconnect();
    if (listening) Plotly.purge(element);
  });
  return {
    element,
    draw(latest = figure) {
      figure = latest;
      return render();
    },
  };
}

function themed(layout) {
  const [text, muted, grid, surface, line] = ["text", "muted", "grid", "surface", "line"].map(
    themeColour,
  );
  const family = getComputedStyle(document.body).fontFamily;
  const axis = ({ title, ...own } = {}) => ({
    gridcolor: grid,
    zeroline: false,
    ticks: "",
    automargin: true,
    fixedrange: true,
    ticklabelstandoff: 4,
    title: title && { text: plain(title), standoff: 8, font: { size: 11 } },
    ...own,
  });
  return {
    margin: { l: 48, r: 12, t: 8, b: 36 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family, size: 11, color: muted },
    hoverlabel: {
      bgcolor: surface,
      bordercolor: line,
      align: "left",
      font: { family, size: 12, color: text },
    },
    hovermode: "closest",
    showlegend: false,
    dragmode: false,
    ...layout,
    xaxis: axis(layout.xaxis),
    yaxis: axis(layout.yaxis),
  };
}
