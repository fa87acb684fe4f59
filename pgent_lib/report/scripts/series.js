// Counts by area and heatmaps: each area's figure for the chosen time, and whether it can be told from noise.

import { data } from "data";
import { clamp } from "dom";
import { isOn, overlaps, state } from "state";

export const AREA_LAYERS = ["counts", "heatmaps"];
const Z_90 = 1.645;

export const seriesOf = (layer) => data.series.filter((series) => series.layer === layer)[state.series[layer] ?? 0];

export const activeSeries = () => seriesOf(AREA_LAYERS.find(isOn));

// The periods that overlap the chosen time, and each area's mean over them.
// Periods with different cells have no mean, so the busiest stands for them.
export function figuresOf(series) {
  const { periods, rows } = series;
  const chosen = [...periods.start.keys()].filter((at) => overlaps(periods.start[at], periods.stop[at]));
  const used = series.pooled ? chosen : chosen.toSorted((a, b) => peopleIn(series, b) - peopleIn(series, a)).slice(0, 1);
  const figures = [...sumsByArea(series, periods.rowsBefore[used[0]], periods.rowsBefore[used.at(-1) + 1])].map(
    ([area, sums]) => ({ area, ...(series.range ? meanReading(sums, series.range) : meanCount(sums, used.length)) }),
  );
  if (rows.measured) hideNoise(figures);
  return { figures, count: used.length, among: chosen.length, time: used.length ? [periods.start[used[0]], periods.stop[used.at(-1)]] : null };
}

function peopleIn({ range, rows, periods: { rowsBefore } }, period) {
  return (range ? rows.measured : rows.value).subarray(rowsBefore[period], rowsBefore[period + 1]).reduce((a, b) => a + b);
}

function sumsByArea({ rows: { area, ...columns }, names: { length: size } }, from, to) {
  const areas = new Map();
  for (let row = from; row < to; row++) if (!areas.has(area[row])) areas.set(area[row], {});
  for (const [name, values] of Object.entries(columns)) {
    const sums = new Float64Array(size);
    for (let row = from; row < to; row++) sums[area[row]] += values[row];
    for (const [at, own] of areas) own[name] = sums[at];
  }
  return areas;
}

function meanCount({ value, located, low, high, measured, variance, standsOut }, periods) {
  const margin = Z_90 * Math.sqrt(variance);
  return {
    value: value / periods,
    located: located / periods,
    low: Math.max(0, low ?? value - margin) / periods,
    high: (high ?? value + margin) / periods,
    signal: measured / Math.sqrt(variance),
    standsOut,
  };
}

// A mean reading is a noisy sum over a noisy count. One whose interval spans half of the range says too little.
function meanReading({ value: sum, measured: people, variance, excessVariance }, [lowest, highest]) {
  const value = clamp(sum / people, lowest, highest);
  const margin = (Z_90 * Math.sqrt(excessVariance + (value - lowest) ** 2 * variance)) / people;
  const [low, high] = [value - margin, value + margin].map((end) => clamp(end, lowest, highest));
  return { value, low, high, signal: margin < (highest - lowest) / 4 ? people / Math.sqrt(variance) : 0 };
}

// Among many areas, a few empty ones pass any fixed bar by chance. Benjamini and Hochberg's rule sets the bar so that
// those are at most one in twenty of the areas shown. The tail is Laplace's, and the bar never under the file's own.
function hideNoise(figures) {
  const signals = figures.map((figure) => figure.signal).sort((a, b) => b - a);
  const chance = (signal) => Math.exp(-Math.SQRT2 * signal) / 2;
  const bar = signals.findLast((signal, rank) => signal >= data.noiseErrors && chance(signal) <= (rank + 1) / signals.length / 20);
  for (const figure of figures) figure.withinNoise = !(figure.signal >= bar);
}

// For the timeline of a public page: the people in all areas, each period's spread evenly over its slots.
export function totalsBySlot(series) {
  const totals = new Float64Array(data.slots[1] - data.slots[0]);
  series?.periods.start.forEach((start, at) => {
    const stop = series.periods.stop[at];
    const [from, to] = [start, stop].map((slot) => Math.max(0, slot - data.slots[0]));
    totals.fill(peopleIn(series, at) / (stop - start), from, to);
  });
  return totals;
}
