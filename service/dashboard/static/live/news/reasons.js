// Why a point was odd, in words.

import { apart, clusterName, metres, place, value } from "../../format.js";

const EARTH_METRES = 6_371_008.8;

/** A sentence for each reason in `why`, the most telling first. */
export function reasonsOf(why, { metric, features }, caption) {
  if (!why.length) return [];
  if (metric === "cosine") return why[0].cluster == null ? [] : unlike(why[0], caption);
  if (metric === "haversine") {
    const [here, usual] = ["value", "expected"].map((part) =>
      features.map((name) => why.find(({ feature }) => feature === name)[part]),
    );
    return [
      `${metres(between(here, usual))} from the nearest usual place`,
      `That is at ${place(usual)}`,
    ];
  }
  return why.map(({ feature, value, expected }) => {
    const [own, usual] = apart([value, expected]);
    return `${feature} is ${value > expected ? "high" : "low"}: ${own}, expected ${usual}`;
  });
}

function unlike({ cluster, name, value: own, expected, typical }, caption) {
  const like = typical?.[caption];
  return [
    `It is nearest to ${clusterName(cluster, name)}, with a similarity of ${own.toFixed(2)} ` +
      `where members have ${expected.toFixed(2)}`,
    like != null && `A typical member is “${value(like)}”`,
  ].filter(Boolean);
}

/** The haversine formula. */
function between(a, b) {
  const [north, east, otherNorth, otherEast] = [...a, ...b].map((x) => (x * Math.PI) / 180);
  const half = (angle) => Math.sin(angle / 2) ** 2;
  const h =
    half(otherNorth - north) + Math.cos(north) * Math.cos(otherNorth) * half(otherEast - east);
  return 2 * EARTH_METRES * Math.asin(Math.sqrt(Math.min(h, 1)));
}
