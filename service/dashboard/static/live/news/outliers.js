// The latest incidents and the highest outlier scores, each with its first reason.

import { button, card, h, refill } from "../../dom.js";
import { count, moment, number, plural } from "../../format.js";
import { reasonsOf } from "./reasons.js";

/** A list whose items keep their elements by place, so that the focus stays while it is live. */
function feed(title, emptiness, onOpen) {
  const [list, none, hint] = [h("ol.feed"), h("p.none", emptiness), h("span.muted")];
  return {
    element: card(title, hint, h("div.scroll", list, none)),
    /** Each entry has its `record`, a `badge` and whether it is `grave`, `lines`, and a `time`. */
    show(entries, note) {
      while (list.children.length > entries.length) list.lastChild.remove();
      entries.forEach(({ record, ...entry }, i) => {
        const { firstChild: item } = list.children[i] ?? list.appendChild(h("li", button()));
        item.onclick = () => onOpen(record);
        refill(item, entry, () => [
          h(entry.grave ? "span.badge.grave" : "span.badge", entry.badge),
          h(
            "span.lines",
            entry.lines.filter(Boolean).map((line) => h("span", line)),
          ),
          h("time", moment(entry.time)),
        ]);
      });
      none.hidden = entries.length > 0;
      hint.textContent = note;
    },
  };
}

export function outlierList(onOpen) {
  const { element, show } = feed("Top outliers", "No point has stood out yet.", onOpen);
  return {
    element,
    show(stream, { outliers, threshold, quoting }) {
      const entries = outliers.map((record) => {
        const lines = [reasonsOf(record.why, stream)[0], quoting && record.caption].filter(Boolean);
        return {
          record,
          badge: record.score.toFixed(3),
          grave: record.score > threshold,
          lines: lines.length ? lines : [`Point ${count(record.seq)}`],
          time: record.time,
        };
      });
      show(entries, `threshold ${number(threshold)}`);
    },
  };
}

export function incidentList(onOpen) {
  const { element, show } = feed(
    "Incidents",
    "None so far. An incident is a run of outliers.",
    onOpen,
  );
  return {
    element,
    show(stream, { incidents }) {
      const entries = incidents.toReversed().map((record) => ({
        record,
        badge: record.to == null ? "open" : "ended",
        grave: record.to == null,
        lines: [
          reasonsOf(record.why, stream)[0] ?? record.point?.caption,
          plural(record.outliers, "outlier"),
        ],
        time: record.since,
      }));
      show(entries, incidents.length ? `${count(incidents.at(-1).n)} so far` : "");
    },
  };
}
