// The range of an axis, which ignores wild values and holds still while the points stream by.

/** The span of the values, less any that lie far beyond the rest, with a margin. */
export function extent(values, margin = 0.05) {
  const sorted = Float64Array.from(values).sort();
  if (!sorted.length) return [0, 1];
  const tail = Math.floor(0.01 * sorted.length);
  const [low, high] = [sorted[tail], sorted.at(-1 - tail)];
  const reach = high - low || Infinity;
  const first = sorted.find((value) => value >= low - reach);
  const last = sorted.findLast((value) => value <= high + reach);
  return wholeExtent([first, last], margin);
}

export function wholeExtent(values, margin = 0.05) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const room = margin * (high - low) || Math.max(Math.abs(low) / 100, 1);
  return [low - room, high + room];
}

/** `range` while it holds the values and is not mostly empty; otherwise a new one. */
export function steady(range, values) {
  if (!range) return extent(values);
  const [low, high] = extent(values, 0.005);
  if (high - low < 0.6 * (range[1] - range[0])) return extent(values);
  const [roomyLow, roomyHigh] = extent(values, 0.1);
  return [low < range[0] ? roomyLow : range[0], high > range[1] ? roomyHigh : range[1]];
}

/** `range` scaled about its middle, and moved by a share of its length. */
export function moved([low, high], scale, shift = 0) {
  const middle = (low + high) / 2 + shift * (high - low);
  return [middle - (scale * (high - low)) / 2, middle + (scale * (high - low)) / 2];
}
