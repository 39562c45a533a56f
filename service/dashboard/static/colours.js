// A cluster's colour depends on its id alone, and reads on light and on dark.

import { h } from "./dom.js";

// Their number is prime, so ids that differ by a round number seldom share one.
// prettier-ignore
const PALETTE = [
  "#3b82f6", "#f59e0b", "#10b981", "#ec4899", "#8b5cf6", "#06b6d4", "#ef4444", "#84cc16",
  "#b7794b", "#d946ef", "#0f8b8d", "#f97316", "#818cf8", "#8c8a1e", "#c2416b", "#4d9a3a",
  "#60b8f5", "#f59a9a", "#e6c619", "#5fd3b0", "#a855b8", "#c9541e", "#c4a1f5",
];
const NOISE = "#8f9aa8";

export const colourOf = (id) => (id < 0 ? NOISE : PALETTE[id % PALETTE.length]);

export const swatch = (id) => h("i.swatch", { "--colour": colourOf(id) });
