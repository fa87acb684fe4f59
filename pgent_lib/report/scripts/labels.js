// Names on the map. They come in order of importance, and each is drawn if it suits the zoom and finds room.

import { data } from "data";
import { colour } from "dom";
import { projected } from "map";

export const names = { ...data.labels, ...projected(data.labels) };
export const styleOf = (row) => data.labelStyles[names.style[row]];

const STYLES = {
  town: { fromZoom: 0, font: "700 13px", ink: "ink", gap: 12 },
  district: { fromZoom: 9, font: "600 11.5px", ink: "district", gap: 12 },
  landmark: { fromZoom: 12.5, font: "11px", ink: "ink", gap: 10 },
  water: { fromZoom: 11, font: "italic 12px", ink: "water-name", gap: 12 },
  road: { fromZoom: 12.5, font: "10.5px", ink: "muted", gap: 6 },
  park: { fromZoom: 13.5, font: "italic 11px", ink: "park-name", gap: 14 },
  street: { fromZoom: 14.5, font: "10.5px", ink: "muted", gap: 6 },
  place: { fromZoom: 15.5, font: "10.5px", ink: "muted", gap: 20 },
  event: { font: "700 12px", ink: "events", gap: 1 },
};
for (const style of Object.values(STYLES)) Object.assign(style, { font: `${style.font} ${colour("font")}`, ink: colour(style.ink) });
const CELL_PX = 6;
const REPEAT_PX = 300; // a name is not drawn twice within this distance
const MAX_LETTERS = 30;

const shorten = (name) => ([...name].length > MAX_LETTERS ? `${[...name].slice(0, MAX_LETTERS - 1).join("")}…` : name);
const cellAt = (x, y) => (Math.round(y / CELL_PX) << 12) + Math.round(x / CELL_PX);

// The cells that a turned rectangle covers.
function cellsUnder(x, y, halfWidth, halfHeight, angle) {
  const [cos, sin, cells] = [Math.cos(angle), Math.sin(angle), []];
  for (let along = -halfWidth; along <= halfWidth; along += CELL_PX / 1.5) {
    for (let up = -halfHeight; up <= halfHeight; up += CELL_PX / 1.5) {
      cells.push(cellAt(x + along * cos - up * sin, y + along * sin + up * cos));
    }
  }
  return cells;
}

export function drawLabels(pen, view, pins, namedPins) {
  const taken = new Set(pins.flatMap(({ x, y, radius }) => cellsUnder(x, y, radius, radius, 0)));
  Object.assign(pen, { textAlign: "center", textBaseline: "middle", lineJoin: "round", lineWidth: 3 });
  pen.strokeStyle = "#ffffffe6";

  function place(name, style, x, y, angle = 0) {
    if (pen.font !== style.font) pen.font = style.font;
    const text = shorten(name);
    const half = pen.measureText(text).width / 2;
    const reach = half * Math.cos(angle);
    if (x < reach || x > view.width - reach || cellsUnder(x, y, half, 6, angle).some((cell) => taken.has(cell))) return false;
    for (const cell of cellsUnder(x, y, half + style.gap, 6 + style.gap, angle)) taken.add(cell);
    pen.save();
    pen.translate(x, y);
    pen.rotate(angle);
    pen.fillStyle = style.ink;
    pen.strokeText(text, 0, 0);
    pen.fillText(text, 0, 0);
    pen.restore();
    return true;
  }

  for (const { event, x, y } of namedPins) [-22, 23].some((dy) => place(event.title, STYLES.event, x, y + dy));
  const placed = new Map();
  for (let row = 0; row < names.x.length; row++) {
    const style = STYLES[styleOf(row)];
    if (view.zoom < style.fromZoom) continue;
    const [x, y, name] = [view.x(names.x[row]), view.y(names.y[row]), names.name[row]];
    if (x < 0 || x > view.width || y < 8 || y > view.height - 8 || taken.has(cellAt(x, y))) continue;
    const key = name.toLowerCase();
    const copies = placed.get(key) ?? [];
    if (copies.some((copy) => Math.hypot(copy.x - x, copy.y - y) < REPEAT_PX)) continue;
    if (place(name, style, x, y, names.angle[row])) placed.set(key, [...copies, { x, y }]);
  }
}
