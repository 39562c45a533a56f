// A map's scale: its bar, and whether it is wide enough to show the land.

import { h } from "../dom.js";
import { metres } from "../format.js";
import { hasLand } from "./land.js";

const METRES_PER_DEGREE = 111_195;
const NARROWEST_METRES = 15_000; // the coast is good to about a kilometre, and closer up it misleads
const BAR_PX = 120;

/** Along the parallel in the middle of the view. */
function metresAcross({ ranges: [[west, east], [south, north]] }) {
  const latitude = Math.min(Math.abs(south + north) / 2, 89);
  return (east - west) * METRES_PER_DEGREE * Math.cos((latitude * Math.PI) / 180);
}

export const showsLand = (view) => hasLand() && metresAcross(view) >= NARROWEST_METRES;

export function scaleBar() {
  const [bar, credit] = [h("span.scale-bar"), h("span", "Coast: Natural Earth")];
  const element = h("div.map-key", { hidden: true }, bar, credit);
  return {
    element,
    /** `view` is false if the plot is no map. */
    show(view) {
      element.hidden = !view;
      if (!view) return;
      const { left, top, width, height } = view.box;
      const perPixel = metresAcross(view) / width;
      const decade = 10 ** Math.floor(Math.log10(BAR_PX * perPixel));
      const round = decade * [5, 2, 1].find((n) => n * decade <= BAR_PX * perPixel);
      bar.textContent = metres(round);
      bar.style.width = `${round / perPixel}px`;
      credit.hidden = !showsLand(view);
      Object.assign(element.style, { left: `${left}px`, top: `${top + height}px` });
    },
  };
}
