// Numbers, times and values as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (n) => whole.format(n);
export const compact = (n) => short.format(n);
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
export const clusterName = (id, name) => name ?? (id < 0 ? "Noise" : `Cluster ${id}`);

/** What to call a cluster: its name, or else its id with a word or two of its own. */
export const clusterTitle = ({ id, name, keywords = [] }) =>
  name ?? (keywords.length ? `${id} ${keywords.slice(0, 2).join(" ")}` : clusterName(id));

/** A measure, to a few digits. For a value that a user stored, see `value`. */
export function number(value, digits = 4) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size >= 1e12 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  return size >= 1000 ? count(value) : String(Number(value.toPrecision(digits)));
}

/** A field's value of any JSON type: a number with all its digits, and long text cut short. */
export function value(cell) {
  if (cell == null) return "–";
  if (typeof cell === "number") return exact(cell);
  const text = typeof cell === "string" ? cell : JSON.stringify(cell);
  return text.length > 400 ? `${text.slice(0, 400)}…` : text;
}

/** Without the noise that arithmetic, or a passage through 32 bits, leaves in the last digits. */
function exact(x) {
  if (Number.isInteger(x)) return String(x);
  const short = Number(x.toPrecision(12));
  const single = Number(x.toPrecision(7));
  return String(short !== x && Math.fround(single) === x ? single : Number(x.toPrecision(15)));
}

/** A number with at least four digits, and down to `step` if that is finer. */
function downTo(step, x) {
  const power = (x) => Math.floor(Math.log10(Math.abs(x)));
  const digits = Math.max(4, power(x) + 1, power(x) + 1 - power(step) || 0);
  return String(Number(x.toPrecision(Math.min(digits, 13))));
}

/** A twentieth of the values' range, or Infinity if they differ by rounding alone. */
function coarsestStep(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return high - low > 1e-12 * Math.max(-low, high) ? (high - low) / 20 : Infinity;
}

/**
 * Writes a row like these with the digits that tell them apart, and down to its `steps` if those
 * are finer. Rows that differ in one column need no more digits in another.
 */
export function rowsApart(rows) {
  const coarsest = (rows[0] ?? []).map((_, i) => coarsestStep(rows.map((row) => row[i])));
  const written = (share, row, steps = []) =>
    row.map((x, i) => downTo(Math.min(share * coarsest[i], steps[i] ?? Infinity), x));
  const distinct = (share) => new Set(rows.map((row) => written(share, row).join())).size;
  const all = distinct(1e-12);
  let share = 1;
  while (share > 1e-12 && distinct(share) < all) share /= 10;
  return (row, steps) => written(share, row, steps);
}

/** These numbers, with the digits that tell them apart. */
export function apart(values) {
  const rows = values.map((x) => [x]);
  const write = rowsApart(rows);
  return rows.flatMap((row) => write(row));
}

/** To about a metre. */
export function place([latitude, longitude]) {
  const degrees = (x, sides) => `${Math.abs(x).toFixed(5)}°\u00a0${sides[Number(x < 0)]}`;
  return `${degrees(latitude, "NS")}, ${degrees(longitude, "EW")}`;
}

export const metres = (n) =>
  n < 999.5 ? `${number(n, 3)}\u00a0m` : `${number(n / 1000, 3)}\u00a0km`;

/** A distance, in the unit that the stream measures it in. */
export function length(distance, { metric, scaling }) {
  if (metric === "haversine") return metres(distance);
  const unit = { standard: " standard deviations", minmax: " of the range" }[scaling.method];
  return `${number(distance, 3)}${unit ?? ""}`;
}

/** Unix seconds in the browser's zone, as "2026-03-01 08:00:00.000". */
export function localTime(seconds) {
  const offset = new Date(1000 * seconds).getTimezoneOffset();
  return new Date(1000 * (seconds - 60 * offset)).toISOString().replace("T", " ").slice(0, -1);
}

/** The time of day if it is today, and otherwise the date too. */
export function moment(seconds) {
  const [day, time] = localTime(seconds).slice(0, -4).split(" ");
  return localTime(Date.now() / 1000).startsWith(day) ? time : `${day} ${time}`;
}

/** The date and the time, to the second. */
export const instant = (seconds) => localTime(seconds).slice(0, -4);

export function duration(seconds) {
  const units = { day: 86_400, hour: 3600, minute: 60, second: 1 };
  const [name, size] = Object.entries(units).find(([, size]) => seconds >= 2 * size || size === 1);
  return plural(Math.round(seconds / size), name);
}
