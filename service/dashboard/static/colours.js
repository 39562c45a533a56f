// Clusters' colours, which read on light and on dark. No two in one view are the same.

import { h } from "./dom.js";

// prettier-ignore
const PALETTE = [
  "#3b82f6", "#f59e0b", "#10b981", "#ec4899", "#8b5cf6", "#06b6d4", "#ef4444", "#84cc16",
  "#b7794b", "#d946ef", "#0f8b8d", "#f97316", "#818cf8", "#8c8a1e", "#c2416b", "#4d9a3a",
  "#60b8f5", "#f59a9a", "#e6c619", "#5fd3b0", "#a855b8", "#c9541e", "#c4a1f5",
];
const NOISE = "#8f9aa8";

const GOLDEN_ANGLE = 137.508;

/** For ids that count from 0. Beyond the palette, hues are as far apart as they can be. */
export const colourOf = (id) =>
  id < 0 ? NOISE : (PALETTE[id] ?? hsl((id * GOLDEN_ANGLE) % 360, 0.62, 0.42 + 0.11 * (id % 3)));

export const swatch = (id) => h("i.swatch", { "--colour": colourOf(id) });

/** Colours for ids that come and go. An id keeps its own while it is shown, and later if it can. */
export function palette() {
  const last = new Map(); // the slot that each id had last
  let held = new Map();
  return {
    colour: (id) => colourOf(held.get(id) ?? -1),

    /** Gives out the colours to these ids, the most distinct to the first. */
    share(ids) {
      held = new Map(ids.filter((id) => held.has(id)).map((id) => [id, held.get(id)]));
      const taken = new Set(held.values());
      let lowest = 0;
      for (const id of new Set(ids).difference(held)) {
        while (taken.has(lowest)) lowest++;
        const liked = last.get(id) ?? id % PALETTE.length;
        const slot = taken.has(liked) ? lowest : liked;
        taken.add(slot);
        held.set(id, slot);
        last.set(id, slot);
      }
    },
  };
}

function hsl(hue, saturation, lightness) {
  const channel = (n) => {
    const k = (n + hue / 30) % 12;
    const side = Math.max(-1, Math.min(k - 3, 9 - k, 1));
    const level = lightness - saturation * Math.min(lightness, 1 - lightness) * side;
    return Math.round(255 * level)
      .toString(16)
      .padStart(2, "0");
  };
  return `#${[0, 8, 4].map(channel).join("")}`;
}
