// A result's labels as a CSV file, with whatever else the algorithm says of each point.

const FORMULA = /^(\s*[=+\-@]|[\t\r])/;
const LONG_INTEGER = /^-?\d{16,}$/; // it comes as text, since a number would round it

export function labelsCsv(result, idName) {
  const { seq, ids, keys, labels, roles, probabilities, memberships, groups } = result;
  const columns = [
    ["seq", seq],
    [idName ?? "id", ids],
    ...Object.entries(keys ?? {}),
    ["cluster", labels],
    ["role", roles],
    ["probability", probabilities],
    ["groups", groups && groupsByRow(groups, labels.length)],
    ...(memberships?.[0] ?? []).map((_, j) => [
      `membership_${j}`,
      memberships.map((row) => row[j]),
    ]),
  ].filter(([, cells]) => cells);
  const line = (cells) => `${cells.map(cell).join(",")}\r\n`;
  const rows = labels.map((_, row) => line(columns.map(([, cells]) => cells[row])));
  return new Blob([line(columns.map(([name]) => name)) + rows.join("")]);
}

/** Text is quoted, with an apostrophe before any that a spreadsheet would run as a formula. */
function cell(value) {
  if (value == null || typeof value === "number") return value ?? "";
  if (LONG_INTEGER.test(value)) return value;
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

function groupsByRow(groups, length) {
  const rows = Array.from({ length }, () => []);
  groups.forEach((members, group) => members.forEach((row) => rows[row].push(group)));
  return rows.map((own) => own.join(" "));
}
