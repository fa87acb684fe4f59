// Names on the map. They come in order of importance, and each is drawn if it suits the zoom and finds room.

import { byId, colour } from "dom";
import { names, rowsIn, styleOf } from "names";
import { placeNamedBy } from "posts";

// Where a name is tried, until it clears the marks: pixels from its point to its near edge.
const ON = [[0, 0]];
const beside = (reach) => [[reach, 0], [-reach, 0], [0, reach], [0, -reach], [reach, -4], [-reach, -4], [reach, 4], [-reach, 4]];
const NEAR = [...ON, [0, 6], [0, -6], [6, 0], [-6, 0]];

const STYLES = {
  event: { font: "700 11.5px", ink: "events", gap: 3, wraps: true },
  mark: { font: "600 11.5px", ink: "sight", gap: 4, wraps: true },
  leading: { font: "700 11.5px", ink: "ink", gap: 6, wraps: true },
  town: { fromZoom: 0, font: "700 13.5px", ink: "ink", gap: 6, spots: [...NEAR, ...beside(17)] },
  district: { fromZoom: 9, font: "600 11px", ink: "district", gap: 15, spots: NEAR, wraps: true },
  sight: { fromZoom: 15, font: "11px", ink: "ink", gap: 14, spots: NEAR, wraps: true },
  landmark: { fromZoom: 13, font: "11px", ink: "ink", gap: 14, spots: NEAR, wraps: true },
  water: { fromZoom: 9, font: "italic 12px", ink: "water-name", gap: 12 },
  road: { fromZoom: 12, font: "10.5px", ink: "muted", gap: 6 },
  park: { fromZoom: 13.75, font: "italic 11px", ink: "park-name", gap: 14, wraps: true },
  street: { fromZoom: 14.75, font: "10.5px", ink: "muted", gap: 15 },
  place: { fromZoom: 16, font: "10.5px", ink: "muted", gap: 20, wraps: true },
};
for (const style of Object.values(STYLES)) Object.assign(style, { font: `${style.font} ${colour("font")}`, ink: colour(style.ink) });
const CELL_PX = 6;
const REPEAT_PX = 300; // a name is not drawn twice within this distance
const [ONE_LINE_LETTERS, MAX_LETTERS] = [17, 28];
const LINE_PX = 12;
const NAMED_RADIUS_PX = 4.5; // a smaller mark gets no name of its own
const MAX_TRIES = 1500; // names in one view; by then the map is full

const shorten = (name) => ([...name].length > MAX_LETTERS ? `${[...name].slice(0, MAX_LETTERS - 1).join("")}…` : name);

// A long name breaks at the space nearest its middle.
function linesOf(name) {
  const offCentre = ({ index }) => Math.abs(index - name.length / 2);
  const [space] = name.length > ONE_LINE_LETTERS ? [...name.matchAll(/ /g)].sort((a, b) => offCentre(a) - offCentre(b)) : [];
  return space ? [name.slice(0, space.index), name.slice(space.index + 1)] : [name];
}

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

// The leading areas, the city, the pins and the largest marks are named before the rest.
export function drawLabels(pen, view, { posts, pins, leading }) {
  const [taken, crowded, placed] = [new Set(), new Set(), new Map()]; // under something, and near a name
  const add = (cells, box, margin) => someCell(box, margin, (cell) => void cells.add(cell));
  for (const { x, y, radius } of [...pins, ...posts]) add(taken, { x, y, halfWidth: radius, halfHeight: radius }, -1);
  for (const box of controls()) add(taken, box, 0);
  Object.assign(pen, { textAlign: "center", textBaseline: "middle", lineJoin: "round", lineWidth: 3, strokeStyle: "#ffffffe6" });

  function fits(box) {
    const reach = box.halfWidth * Math.cos(box.angle) + 2;
    if (box.x < reach || box.x > view.width - reach || box.y < box.halfHeight + 3 || box.y > view.height - box.halfHeight - 3) return false;
    return !someCell(box, 0, (cell) => taken.has(cell) || crowded.has(cell));
  }

  function write(name, style, x, y, spots = style.spots ?? ON, angle = 0) {
    const copies = placed.get(name.toLowerCase()) ?? [];
    if (copies.some((copy) => Math.hypot(copy.x - x, copy.y - y) < REPEAT_PX)) return;
    if (pen.font !== style.font) pen.font = style.font;
    const lines = (style.wraps ? linesOf(name) : [name]).map(shorten);
    const halfWidth = Math.max(...lines.map((line) => pen.measureText(line).width)) / 2;
    const halfHeight = (lines.length * LINE_PX) / 2 - 1;
    const boxAt = ([dx, dy]) => ({ x: x + dx + Math.sign(dx) * halfWidth, y: y + dy + Math.sign(dy) * halfHeight, halfWidth, halfHeight, angle });
    const box = spots.map(boxAt).find(fits);
    if (!box) return;
    add(crowded, box, style.gap);
    placed.set(name.toLowerCase(), [...copies, { x, y, name }]);
    pen.save();
    pen.translate(box.x, box.y);
    pen.rotate(angle);
    pen.fillStyle = style.ink;
    for (const paint of ["strokeText", "fillText"]) {
      lines.forEach((line, at) => pen[paint](line, 0, (at - (lines.length - 1) / 2) * LINE_PX));
    }
    pen.restore();
  }

  for (const { name, x, y } of leading) write(name, STYLES.leading, view.x(x), view.y(y), [...NEAR, ...beside(22)]);
  for (const row of rowsIn("town").slice(0, 1)) {
    write(names.name[row], STYLES.town, view.x(names.x[row]), view.y(names.y[row]), [...STYLES.town.spots, ...beside(26)]);
  }
  for (const { event, x, y, radius } of pins.slice(0, view.width / 160)) write(event.title, STYLES.event, x, y, beside(radius + 5));
  const named = posts.filter((mark) => mark.radius >= NAMED_RADIUS_PX).map((mark) => [mark, ...placeNamedBy(mark)]);
  for (const [{ x, y, radius }, name] of named.filter(([, name]) => name).slice(0, view.width / 100)) {
    write(name, STYLES.mark, x, y, beside(radius + 5));
  }
  for (let row = 0, tries = 0; row < names.x.length && tries < MAX_TRIES; row++) {
    const style = STYLES[styleOf(row)];
    if (view.zoom < style.fromZoom) continue;
    const [x, y] = [view.x(names.x[row]), view.y(names.y[row])];
    if (x < 0 || x > view.width || y < 0 || y > view.height || crowded.has(cellAt(x, y))) continue;
    write(names.name[row], style, x, y, style.spots, names.angle[row]);
    tries++;
  }
  // For readers who cannot see the canvas.
  byId("in-view").textContent = [...placed.values()].map((copies) => copies[0].name).join("; ");
}
