// Numbers, times and values as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (n) => whole.format(n);
export const compact = (n) => short.format(n);
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
export const clusterName = (id, name) => name ?? (id < 0 ? "Noise" : `Cluster ${id}`);

export function number(value, digits = 4) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size >= 1e12 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  return size >= 1000 ? count(value) : String(Number(value.toPrecision(digits)));
}

/** A field's value of any JSON type, cut short if it is long. */
export function value(cell) {
  if (cell == null || typeof cell === "number") return number(cell, 6);
  const text = typeof cell === "string" ? cell : JSON.stringify(cell);
  return text.length > 400 ? `${text.slice(0, 400)}…` : text;
}

/** A distance, which is in metres on the globe. */
export function length(distance, metric) {
  if (metric !== "haversine") return number(distance, 3);
  return distance < 1000 ? `${number(distance, 3)} m` : `${number(distance / 1000, 3)} km`;
}

/** Unix seconds in the browser's zone, as "2026-03-01 08:00:00.000". */
export function localTime(seconds) {
  const offset = new Date(1000 * seconds).getTimezoneOffset();
  return new Date(1000 * (seconds - 60 * offset)).toISOString().replace("T", " ").slice(0, -1);
}

/** The time of day if it is today, and otherwise the date too. */
export function moment(seconds) {
  const [day, time] = localTime(seconds).slice(0, -4).split(" ");
  return localTime(Date.now() / 1000).startsWith(day) ? time : `${day} ${time.slice(0, 5)}`;
}
