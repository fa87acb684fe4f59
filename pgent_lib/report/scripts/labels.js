// Names on the map. They come in order of importance, and each is drawn if it suits the zoom and finds room.

import { data } from "data";
import { byId, colour } from "dom";
import { projected } from "map";

export const names = { ...data.labels, ...projected(data.labels) };
export const styleOf = (row) => data.labelStyles[names.style[row]];

// Where a name is tried, until it clears the marks: pixels from its point to its near end, and to its middle line.
const ON = [[0, 0]];
const NEAR = [...ON, [0, 14], [0, -14], [8, 0], [-8, 0], [0, 26], [0, -26]];
const BESIDE = [9, 15, 23, 30].flatMap((reach) => [[reach, 0], [-reach, 0], [0, reach + 4], [0, -reach - 4]]);
const AROUND_PIN = [[14, 0], [-14, 0], [0, -20], [14, -9], [-14, -9], [0, 30], [0, 42]];

const STYLES = {
  event: { font: "700 12px", ink: "events", gap: 2, spots: AROUND_PIN },
  town: { fromZoom: 0, font: "700 13.5px", ink: "ink", gap: 6, spots: NEAR },
  sight: { fromZoom: 10.5, font: "600 11.5px", ink: "sight", gap: 3, spots: BESIDE },
  district: { fromZoom: 9, font: "600 11.5px", ink: "district", gap: 13, spots: NEAR },
  landmark: { fromZoom: 13, font: "11px", ink: "ink", gap: 10, spots: NEAR },
  water: { fromZoom: 9, font: "italic 12px", ink: "water-name", gap: 12, spots: ON },
  road: { fromZoom: 12, font: "10.5px", ink: "muted", gap: 6, spots: ON },
  park: { fromZoom: 13.5, font: "italic 11px", ink: "park-name", gap: 14, spots: ON },
  street: { fromZoom: 14.75, font: "10.5px", ink: "muted", gap: 15, spots: ON },
  place: { fromZoom: 16, font: "10.5px", ink: "muted", gap: 20, spots: ON },
};
for (const style of Object.values(STYLES)) Object.assign(style, { font: `${style.font} ${colour("font")}`, ink: colour(style.ink) });
const CELL_PX = 6;
const REPEAT_PX = 300; // a name is not drawn twice within this distance
const MAX_LETTERS = 30;
const MAX_TRIES = 1500; // names in one view; by then the map is full

const shorten = (name) => ([...name].length > MAX_LETTERS ? `${[...name].slice(0, MAX_LETTERS - 1).join("")}…` : name);
const cellAt = (x, y) => (Math.round(y / CELL_PX) << 12) + Math.round(x / CELL_PX);

// Whether any of the cells under a turned rectangle passes a test.
function someCell({ x, y, halfWidth, halfHeight, angle = 0 }, margin, test) {
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  for (let along = -halfWidth - margin; along <= halfWidth + margin; along += CELL_PX / 1.5) {
    for (let up = -halfHeight - margin; up <= halfHeight + margin; up += CELL_PX / 1.5) {
      if (test(cellAt(x + along * cos - up * sin, y + along * sin + up * cos))) return true;
    }
  }
  return false;
}

function controls() {
  const frame = byId("map").getBoundingClientRect();
  return [...document.querySelectorAll(".leaflet-control, #keys > div")].map((control) => {
    const { left, top, width, height } = control.getBoundingClientRect();
    return { x: left - frame.left + width / 2, y: top - frame.top + height / 2, halfWidth: width / 2, halfHeight: height / 2 };
  });
}

export function drawLabels(pen, view, marks, namedPins) {
  const [taken, crowded, placed] = [new Set(), new Set(), new Map()]; // under something, and near a name
  const add = (cells, box, margin) => someCell(box, margin, (cell) => void cells.add(cell));
  for (const { x, y, radius } of marks) add(taken, { x, y, halfWidth: radius, halfHeight: radius }, -1);
  for (const box of controls()) add(taken, box, 0);
  Object.assign(pen, { textAlign: "center", textBaseline: "middle", lineJoin: "round", lineWidth: 3, strokeStyle: "#ffffffe6" });

  function fits(box) {
    const reach = box.halfWidth * Math.cos(box.angle) + 2;
    if (box.x < reach || box.x > view.width - reach || box.y < 8 || box.y > view.height - 8) return false;
    return !someCell(box, 0, (cell) => taken.has(cell) || crowded.has(cell));
  }

  function write(name, style, x, y, angle = 0) {
    const copies = placed.get(name.toLowerCase()) ?? [];
    if (copies.some((copy) => Math.hypot(copy.x - x, copy.y - y) < REPEAT_PX)) return;
    if (pen.font !== style.font) pen.font = style.font;
    const text = shorten(name);
    const halfWidth = pen.measureText(text).width / 2;
    const boxes = style.spots.map(([dx, dy]) => ({ x: x + dx + Math.sign(dx) * halfWidth, y: y + dy, halfWidth, halfHeight: 5, angle }));
    const box = boxes.find(fits);
    if (!box) return;
    add(crowded, box, style.gap);
    placed.set(name.toLowerCase(), [...copies, { x, y, name }]);
    pen.save();
    pen.translate(box.x, box.y);
    pen.rotate(angle);
    pen.fillStyle = style.ink;
    pen.strokeText(text, 0, 0);
    pen.fillText(text, 0, 0);
    pen.restore();
  }

  for (const { event, x, y } of namedPins) write(event.title, STYLES.event, x, y);
  for (let row = 0, tries = 0; row < names.x.length && tries < MAX_TRIES; row++) {
    const style = STYLES[styleOf(row)];
    if (view.zoom < style.fromZoom) continue;
    const [x, y] = [view.x(names.x[row]), view.y(names.y[row])];
    if (x < 0 || x > view.width || y < 0 || y > view.height || (style.spots !== BESIDE && crowded.has(cellAt(x, y)))) continue;
    write(names.name[row], style, x, y, names.angle[row]);
    tries++;
  }
  // For readers who cannot see the canvas.
  byId("in-view").textContent = [...placed.values()].map((copies) => copies[0].name).join("; ");
}
