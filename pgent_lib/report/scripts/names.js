// The city's names, most important first.

import { data, latLng } from "data";
import { map, projected } from "map";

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
  return best === null ? null : { name: names.name[best], style: styleOf(best), metres: position.distanceTo(latLng(names, best)) };
}
