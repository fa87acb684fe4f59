// The places that texts or profiles name, each at its own scale: their authors in the chosen time, the key and the list.

import { data, latLng, rowsOf, shapesOf } from "data";
import { byId, capitalised, colour, counted, html, listRow, number, roundUp, svg } from "dom";
import { fold, searchWords } from "events";
import { encloses, map, projected, rendererIn, showsWorld } from "map";
import { activeNamed, LENGTHS, describe, periodAt, state, watch } from "state";

const OUTLINED = ["country", "region"]; // from the bottom up
const SHADES = 4;
const KINDS = { park: "park or landscape" };
const [LEADING, MORE_PLACES] = [14, 40];
const [SPARK_BARS, SPARK_PX] = [24, 22];
const renderer = rendererIn("areas");
const group = L.layerGroup().addTo(map);
let shown = []; // the places that anyone names in the chosen time, most authors first
let listed = MORE_PLACES;

function placesOf(field) {
  const rings = field.list ? [] : shapesOf(field.shapes);
  return (field.list ??= rowsOf({ ...field.places, ...projected(field.places) }).map((place, row) => ({
    ...place,
    row,
    position: latLng(field.places, row),
    rings: rings[row],
  })));
}

// Calls `add(place, authors)` so that each author counts once for a place, however often they name it in that time.
function count({ rows: { place, gap, authors }, rowsBefore }, [start, stop], add) {
  const [first, end] = [Math.max(start, data.slots[0]), Math.min(stop, data.slots[1])].map((slot) => slot - data.slots[0]);
  for (let slot = first; slot < end; slot++) {
    for (let row = rowsBefore[slot]; row < rowsBefore[slot + 1]; row++) if (!gap[row] || slot - gap[row] < first) add(place[row], authors[row]);
  }
}

// For each of some times, the authors of every place.
function authorsIn(field, times) {
  return times.map((time) => {
    const totals = new Uint32Array(field.places.name.length);
    count(field, time, (place, authors) => (totals[place] += authors));
    return totals;
  });
}

function spans(length, first = data.slots[0]) {
  return Array.from({ length: Math.ceil((data.slots[1] - first) / length) }, (_, at) => [first + at * length, first + (at + 1) * length]);
}

// For the timeline: the chosen place's authors in each slot, day or week.
export function totalsOfPlace(unit) {
  return spans(LENGTHS[unit], periodAt(data.slots[0], unit)[0]).map(([start, stop]) => {
    let total = 0;
    count(activeNamed(), [start, stop], (place, authors) => place === state.place.row && (total += authors));
    return { start, stop, total };
  });
}

const whatIs = ({ kind, within }) => capitalised(KINDS[kind] ?? kind) + (within ? ` in ${within}` : "");

export function describePlace(place) {
  const said = `${place.name}: ${counted(place.authors, "author")} who ${activeNamed().did}`;
  return [said, describe(state.time), whatIs(place), place.words && `Telling words: ${place.words}`];
}

export const outlineAt = (position) =>
  map.hasLayer(group) &&
  OUTLINED.map((scale) => shown.find((place) => place.scale === scale && encloses(place.rings, position))).findLast(Boolean);

export const namedCircles = () =>
  shown.filter(({ scale }) => scale === "point").map((place) => ({ place, x: place.x, y: place.y, size: place.authors, fill: `${colour("named")}b3` }));

// The places to label. A wide one with no outline has nothing but its label, so that has its number.
export const leadingPlaces = () =>
  shown.slice(0, LEADING).map((place) => ({ ...place, stem: place.name, name: place.scale === "point" ? place.name : `${place.name} (${number(place.authors)})` }));

function shade(field) {
  const all = shown.filter(({ scale }) => OUTLINED.includes(scale));
  const least = Math.ceil(field.faintest * all[0]?.authors);
  const outlined = all.filter(({ authors }) => authors >= least);
  const steps = Array.from({ length: SHADES }, (_, at) => roundUp(Math.ceil((outlined[0]?.authors ?? 1) * ((at + 1) / SHADES) ** 2)));
  const limits = [...new Set(steps)];
  const shadeOf = (scale, limit) => colour(`${scale}-${steps.lastIndexOf(limit)}`);
  const keys = OUTLINED.map((scale) => {
    const own = outlined.filter((place) => place.scale === scale);
    for (const limit of limits) {
      const rings = own.filter(({ authors }) => limits.find((most) => authors <= most) === limit).flatMap((place) => place.rings);
      L.polygon(rings, { renderer, interactive: false, stroke: false, fillColor: shadeOf(scale, limit), fillOpacity: 1 }).addTo(group);
    }
    const swatches = limits.map((limit) => html("li", {}, html("i", { style: `background: ${shadeOf(scale, limit)}` }), number(limit)));
    return own.length ? html("ul", {}, html("li", {}, scale === "country" ? "Countries" : "Regions"), ...swatches) : "";
  });
  byId("named-key").replaceChildren(html("b", {}, `Authors who ${field.did}`), ...keys, least > 1 ? `Unshaded: under ${number(least)}` : "");
}

// A place's authors over all the dates, on its own scale.
function sparkline(field, { row }) {
  const days = (data.slots[1] - data.slots[0]) / LENGTHS.day;
  field.history ??= authorsIn(field, spans(days > SPARK_BARS / LENGTHS.day ? Math.ceil(days / SPARK_BARS) * LENGTHS.day : 1));
  const totals = field.history.map((authors) => authors[row]);
  const most = Math.max(...totals);
  const bars = totals.map((total, at) => `M${at},${SPARK_PX}v${(-SPARK_PX * total) / most}h0.8V${SPARK_PX}z`).join("");
  const frame = { class: "spark", viewBox: `0 0 ${totals.length} ${SPARK_PX}`, preserveAspectRatio: "none", "aria-hidden": true };
  return svg("svg", frame, svg("path", { d: bars }));
}

function list() {
  const [field, words] = [activeNamed(), searchWords()];
  if (!field) return;
  const fits = (place) => words.every((word) => (place.folded ??= fold(`${place.name} ${place.within} ${place.words ?? ""}`)).includes(word));
  const found = shown.filter(fits);
  const rowOf = (place) => {
    const notes = [html("small", {}, whatIs(place)), html("small", { class: "keywords" }, place.words ?? "")];
    return listRow(() => map.fire("showplace", { place }), place.name, notes, [sparkline(field, place), number(place.authors)]);
  };
  byId("named").tBodies[0].replaceChildren(...found.slice(0, listed).map(rowOf));
  byId("named").hidden = !found.length;
  byId("more-named").hidden = found.length <= listed;
  byId("named-total").textContent = `${counted(found.length, "place")}${words.length ? " with those words" : ""}${state.unit === "all" ? "" : " at this time"}.`;
}

function show() {
  const field = activeNamed();
  group.clearLayers();
  byId("named-key").hidden = byId("named-title").hidden = !field;
  shown = [];
  if (!field) return;
  const [totals] = authorsIn(field, [state.time]);
  for (const place of placesOf(field)) place.authors = totals[place.row];
  shown = placesOf(field).filter(({ authors }) => authors).sort((a, b) => b.authors - a.authors);
  byId("named-title").textContent = field.title;
  shade(field);
}

if (data.named.length) {
  byId("more-named").onclick = () => {
    listed += MORE_PLACES;
    list();
  };
  // A city lies within its state and its country, whose outlines would hide its streets.
  const switchOutlines = () => map[showsWorld() ? "addLayer" : "removeLayer"](group);
  map.on("moveend", switchOutlines);
  switchOutlines();
  watch(["time", "layers"], show);
  watch(["time", "layers", "search"], list);
}
