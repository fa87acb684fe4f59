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
  list: null, // the list beside the map: standouts, areas or events
  confidence: data.confidence, // in hundredths
  search: "",
  listed: 10, // how many events the table and the map show
  event: null, // the one that was clicked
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
  Object.assign(state, changes);
  for (const { keys, react } of watchers) if (keys.some((key) => key in changes)) react();
}

export const isOn = (layer) => state.layers.includes(layer);

export const overlaps = (start, stop, time = state.time) => start < time[1] && stop > time[0];

export const AREA_LAYERS = ["counts", "heatmaps"];

// Two shadings cannot be read at once, so one switches the other off.
export function withLayer(layer) {
  const isReplaced = (other) => other === layer || (AREA_LAYERS.includes(layer) && AREA_LAYERS.includes(other));
  return [...state.layers.filter((other) => !isReplaced(other)), layer];
}
