// What the reader has chosen. Controls call `update`, and each part of the page watches what it depends on.

import { data } from "data";

export const state = {
  unit: "all", // slot, day, week, range or all
  time: data.slots, // slot numbers: the first, and the one after the last
  listedTime: data.slots, // the same, except that a click on an event leaves it, so that the table stays
  layers: [...document.querySelectorAll("[data-layer]:checked")].map((box) => box.dataset.layer),
  series: {}, // for counts and for heatmaps, which of them
  label: 0, // of the series' labels, which
  measure: null, // what is shaded, if the series has it; else the series' own default
  list: null, // the list beside the map: standouts, areas, named or events
  confidence: data.confidence, // in hundredths
  search: "",
  listed: 10, // how many events the table and the map show
  event: null, // the one that was clicked
  place: null, // the named place that was clicked, whose authors the timeline shows
};

// The choices on which the shading of areas depends.
export const SHADING = ["time", "layers", "series", "label", "measure"];

const watchers = [];

export function watch(keys, react) {
  watchers.push({ keys, react });
  react();
}

export function update(changes) {
  if (changes.time && !changes.event) changes = { ...changes, listedTime: changes.time, event: null };
  if (changes.layers) changes = { place: null, ...changes };
  Object.assign(state, changes);
  for (const { keys, react } of watchers) if (keys.some((key) => key in changes)) react();
}

export const isOn = (layer) => state.layers.includes(layer);

export const overlaps = (start, stop, time = state.time) => start < time[1] && stop > time[0];

export const AREA_LAYERS = ["counts", "heatmaps"];

export const isNamed = (layer) => data.named.some((field) => field.layer === layer);

export const activeNamed = () => data.named.find((field) => isOn(field.layer));

// Two shadings cannot be read at once, so one switches the other off. Places that are only named always stand alone,
// so that they cannot be taken for places where people were.
export function withLayer(layer) {
  const isReplaced = (other) => other === layer || [layer, other].some(isNamed) || [layer, other].every((own) => AREA_LAYERS.includes(own));
  return [...state.layers.filter((other) => !isReplaced(other)), layer];
}

// Times are slot numbers. The city's wall clock is handled as if it were UTC.
export const LENGTHS = { slot: 1, day: 6, week: 42 };
const SLOT_MS = 4 * 3600 * 1000;

export const startOf = (slot) => new Date(data.originMs + slot * SLOT_MS);

export const isoDate = (slot) => startOf(slot).toISOString().slice(0, 10);

// The first slot of a date such as 2017-04-22.
export const slotOn = (date) => Math.ceil((Date.parse(date) - data.originMs) / SLOT_MS);

// The slot, day or week that holds a slot.
export function periodAt(slot, unit) {
  const start = Math.floor(slot / LENGTHS[unit]) * LENGTHS[unit];
  return [start, start + LENGTHS[unit]];
}

export const format = (options) => new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
const DAY = { weekday: "short", day: "numeric", month: "short", year: "numeric" };
const days = format(DAY);
const hours = format({ ...DAY, hour: "2-digit", minute: "2-digit" });

export const describeTimes = (start, end) => hours.formatRange(start, end);

const brief = format({ day: "numeric", month: "short" });
export const describeDay = (slot) => brief.format(startOf(slot));

const dates = format({ day: "numeric", month: "short", year: "numeric" });
export const describeBriefly = (start, end) =>
  dates.format(start) === dates.format(end) ? describeTimes(start, end) : days.formatRange(start, end);

export function describe([start, stop]) {
  const wholeDays = start % LENGTHS.day === 0 && stop % LENGTHS.day === 0;
  if (wholeDays || stop - start > LENGTHS.week) return days.formatRange(startOf(start), startOf(stop - 1));
  return describeTimes(startOf(start), startOf(stop));
}
