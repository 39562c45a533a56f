// The server's messages are for programs' authors. These say the same in the dialog's own terms.
// test_wording.py has the server say each of them, and fails if a pattern no longer fits.

const choose = (what, control) => `${what} under “${control}”`;
const RENAME = "Check that the ending of the file's name fits its contents";

// What the server says, what the page says instead, and the reading hint that settles it.
export const REWORDINGS = [
  [/^Row \d+ \(line (\d+)\): /, "Line $1: "],
  [/^Row \d+: /, ""],
  [/since row \d+ is blank/, "since some cells are blank"],
  [/since row \d+ /, "since a row "],
  [/Create the stream with "dates": .*ISO 8601/, choose("Choose the order", "Dates"), "dates"],
  [/say --dates unix \(.*?\)/, choose("say so", "Dates"), "dates"],
  [/Say which is the decimal mark: .*\)/, choose("Say which", "Decimal mark"), "decimal"],
  [/say which encoding it has, as in .*\)/, choose("choose its own", "Encoding"), "charset"],
  [/say --delimiter semicolon \(.*?\)/, choose("choose Semicolon", "Separator"), "delimiter"],
  [/The workbook has no sheet/, "$&", "sheet"],
  [/Create the stream with "features": .*names/, "Choose another distance"],
  [/haversine needs a latitude and a longitude/, "distance on the globe needs just two columns"],
  [/haversine takes two features, .*longitude/, "Distance on the globe needs just two features"],
  [/this stream fades by time/, "the half-life is a length of time"],
  [/Create the stream with "columns": .*arrival times/, "Use it as Time, or count in rows"],
  [/is missing, null or NaN\. The features are .*/s, "is blank."],
  [/, and the stream has no earlier value of it to fill the gap from/, " in every row"],
  [/the field of by cannot also be/, "The column under “One model for” cannot also be"],
  [/says which stream the point goes to/, "says which model the row goes to"],
  [/name the features without it/, "use the column as an attribute"],
  [/^half_life: /, "Half-life: "],
  [/For one point on each line, send Content-Type: \S+(?=\.)/, "For a row a line, name it .ndjson"],
  [/Send Content-Type: \S+(?=\.)/, RENAME],
  [/If it is in another format, say which with Content-Type/, RENAME],
  [/Say which format it has/, RENAME],
  [/, or say which format it has/, ""],
  [/has no line break\. `curl -d`.*/, "has no rows."],
  [/ ?Send smaller batches, as `shoal send` does\./, ""],
  [/^The body holds no points/, "The file holds no rows"],
  [/^The body/, "The file"],
  [/^A request/, "A file"],
  [/(^|: |but |and )field (?=['"])/, "$1column "],
  [/(^|: |but )the point /, "$1the row "],
  [/^the first points had no numbers in it/, "it holds text or labels"],
  [/^`\w+` (names it|sets it|leaves it out)/, "your choice"],
];

export function reworded(message) {
  const text = REWORDINGS.reduce((text, [said, instead]) => text.replace(said, instead), message);
  return text[0].toUpperCase() + text.slice(1);
}

/** The reading hints that a message asks for. */
export const hintsFor = (message) =>
  REWORDINGS.filter(([said, , hint]) => hint && said.test(message)).map(([, , hint]) => hint);
