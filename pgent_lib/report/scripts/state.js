// What the reader has chosen. Controls call `update`, and each part of the page watches what it depends on.

import { data } from "data";

export const state = {
  unit: "all", // slot, day, week, range or all
  time: data.slots, // slot numbers: the first, and the one after the last
  listedTime: data.slots, // the same, except that a click on an event leaves it, so that the table stays
  layers: [...document.querySelectorAll("[data-layer]:checked")].map((box) => box.dataset.layer),
  series: {}, // for counts and for heatmaps, which of them
  confidence: data.confidence, // in hundredths
  search: "",
  listed: 10, // how many events the table and the map show
  event: null, // the one that was clicked
};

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

export const withLayer = (layer) => [...new Set([...state.layers, layer])];
