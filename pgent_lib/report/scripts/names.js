// The city's names, most important first.

import { data, latLng } from "data";
import { number } from "dom";
import { coordinates, map, projected } from "map";

const COMPASS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"];

export const names = { ...data.labels, ...projected(data.labels) };

export const styleOf = (row) => data.labelStyles[names.style[row]];

const rowsByStyle = Object.fromEntries(data.labelStyles.map((style) => [style, []]));
names.style.forEach((_, row) => rowsByStyle[styleOf(row)].push(row));

export const rowsIn = (style) => rowsByStyle[style];

export function nearestName(position, styles) {
  const { x, y } = map.project(position, 0);
  let [best, least] = [null, Infinity];
  for (const row of styles.flatMap(rowsIn)) {
    const squared = (names.x[row] - x) ** 2 + (names.y[row] - y) ** 2;
    if (squared < least) [best, least] = [row, squared];
  }
  if (best === null) return null;
  const turns = Math.atan2(x - names.x[best], names.y[best] - y) / (2 * Math.PI);
  const metres = position.distanceTo(latLng(names, best));
  return { name: names.name[best], style: styleOf(best), metres, direction: COMPASS.at(Math.round(8 * turns)) };
}

// From the nearest town or district.
export function wayTo(position) {
  const centre = nearestName(position, ["town", "district"]);
  return centre ? `${number(centre.metres / 1000, 1)} km ${centre.direction} of ${centre.name}` : coordinates(position);
}
