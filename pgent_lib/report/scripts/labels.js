// The map's names, most important first. Each is drawn if it suits the zoom and finds room.

import { data, latLng } from "data";
import { byId, colour, number } from "dom";
import { coordinates, map, projected, showsWorld } from "map";

const COMPASS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"];

export const names = { ...data.labels, ...projected(data.labels) };

const styleOf = (row) => data.labelStyles[names.style[row]];

const rowsByStyle = Object.fromEntries(data.labelStyles.map((style) => [style, []]));
names.style.forEach((_, row) => rowsByStyle[styleOf(row)].push(row));

const rowsIn = (style) => rowsByStyle[style];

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
  const centre = nearestName(position, ["town", "district", "city"]);
  return centre ? `${number(centre.metres / 1000, data.isRegional ? 0 : 1)} km ${centre.direction} of ${centre.name}` : coordinates(position);
}

// Where a name is tried, until it clears the marks: pixels from its point to its near edge.
const ON = [[0, 0]];
const beside = (reach) => [[reach, 0], [-reach, 0], [0, reach], [0, -reach], [reach, -4], [-reach, -4], [reach, 4], [-reach, 4]];
const NEAR = [...ON, [0, 6], [0, -6], [6, 0], [-6, 0]];

const STYLES = {
  event: { font: "700 11.5px", ink: "events", gap: 3, wraps: true },
  mark: { font: "600 11.5px", ink: "sight", gap: 4, wraps: true },
  leading: { font: "700 11.5px", ink: "ink", gap: 6, wraps: true },
  broad: { font: "italic 600 11.5px", ink: "ink", gap: 6, wraps: true },
  town: { fromZoom: 7, font: "700 13.5px", ink: "ink", gap: 6, spots: [...NEAR, ...beside(17)] },
  country: { fromZoom: 2, isWorld: true, font: "600 11px", ink: "district", gap: 12, spots: NEAR, wraps: true, spell: (name) => name.toUpperCase() },
  city: { fromZoom: 2, isWorld: true, font: "11px", ink: "ink", gap: 8, spots: [...beside(6), ...beside(12), ...beside(20)], hasDot: true },
  region: { fromZoom: 4, isWorld: true, font: "italic 12px", ink: "district", gap: 12, spots: NEAR, wraps: true },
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
const NAMED_OUTLINE_PX = 14; // nor does a country or a region of a smaller radius
const [DOTS_APART_PX, DOT_AREA_PX] = [60, 16000]; // for each of the world's towns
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
  const isWide = showsWorld();
  const written = new Set(); // the places that have a label with their figure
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
    const lines = (style.wraps ? linesOf(name) : [name]).map(shorten).map(style.spell ?? String);
    const halfWidth = Math.max(...lines.map((line) => pen.measureText(line).width)) / 2;
    const halfHeight = (lines.length * LINE_PX) / 2 - 1;
    const boxAt = ([dx, dy]) => ({ x: x + dx + Math.sign(dx) * halfWidth, y: y + dy + Math.sign(dy) * halfHeight, halfWidth, halfHeight, angle });
    const box = spots.map(boxAt).find(fits);
    if (!box) return;
    add(crowded, box, style.gap);
    placed.set(name.toLowerCase(), [...copies, { x, y, name }]);
    pen.save();
    pen.fillStyle = style.ink;
    if (style.hasDot) pen.fillRect(x - 1.5, y - 1.5, 3, 3);
    pen.translate(box.x, box.y);
    pen.rotate(angle);
    for (const paint of ["strokeText", "fillText"]) {
      lines.forEach((line, at) => pen[paint](line, 0, (at - (lines.length - 1) / 2) * LINE_PX));
    }
    pen.restore();
    return true;
  }

  for (const { name, x, y, radius, scale, stem } of leading) {
    const spots = radius ? [...beside(radius + 6), ...beside(radius + 14)] : [...NEAR, ...beside(22)];
    if (write(name, STYLES[scale === "broad" ? "broad" : "leading"], view.x(x), view.y(y), spots) && stem) written.add(stem);
  }
  for (const row of rowsIn("town").slice(0, Number(!isWide))) {
    write(names.name[row], STYLES.town, view.x(names.x[row]), view.y(names.y[row]), [...STYLES.town.spots, ...beside(26)]);
  }
  for (const { event, x, y, radius } of pins.slice(0, view.width / 160)) write(event.title, STYLES.event, x, y, beside(radius + 5));
  const named = posts.filter(({ radius, name }) => name && radius >= NAMED_RADIUS_PX);
  for (const { x, y, radius, name } of named.slice(0, view.width / 100)) write(name, STYLES.mark, x, y, beside(radius + 5));
  const dots = [];
  for (let row = 0, tries = 0; row < names.x.length && tries < MAX_TRIES; row++) {
    const style = STYLES[styleOf(row)];
    if (view.zoom < style.fromZoom || (style.isWorld && !isWide)) continue;
    if (names.radius_m?.[row] && names.radius_m[row] < NAMED_OUTLINE_PX * view.metresPerPixel) continue;
    const [x, y] = [view.x(names.x[row]), view.y(names.y[row])];
    if (x < 0 || x > view.width || y < 0 || y > view.height) continue;
    if (style.hasDot) {
      // A town keeps its suburbs off the map even if its own name finds no room.
      if (dots.length > (view.width * view.height) / DOT_AREA_PX || dots.some((dot) => Math.hypot(dot.x - x, dot.y - y) < DOTS_APART_PX)) continue;
      dots.push({ x, y });
    } else if (crowded.has(cellAt(x, y))) continue;
    if (!written.has(names.name[row])) write(names.name[row], style, x, y, style.spots, names.angle[row]);
    tries++;
  }
  // For readers who cannot see the canvas.
  byId("in-view").textContent = [...placed.values()].map((copies) => copies[0].name).join("; ");
}
