// Counts by area and heatmaps: each area's figures for the chosen time, and whether they can be told from noise.

import { data } from "data";
import { clamp } from "dom";
import { AREA_LAYERS, isOn, overlaps, state } from "state";

const Z_90 = 1.645;

export const seriesIn = (layer) => data.series.filter((series) => series.layer === layer);

export function activeSeries() {
  const layer = AREA_LAYERS.find(isOn);
  return seriesIn(layer)[state.series[layer] ?? 0];
}

export const legendOf = (series, measure) => new Map(series.measures).get(measure);

export const measureOf = (series) => (legendOf(series, state.measure) ? state.measure : series.measures[0][0]);

// The row with no area has the number after the last area's.
export const isOutside = (series, area) => area === series.names.length;

// Among counts of names, that row is everybody else, and so no finding.
export const isListed = (series, area) => series.of === "written" || !isOutside(series, area);

// Whether its estimate adds the unplaced to the located.
export const isSpread = (series) => series.layer === "counts" && series.of === "written";

// The chosen label's rows in some periods.
function rowsIn({ rows, periods: { rowsBefore } }, periods) {
  const found = [];
  for (const period of periods) {
    for (let row = rowsBefore[period]; row < rowsBefore[period + 1]; row++) if (rows.label[row] === state.label) found.push(row);
  }
  return found;
}

// The periods that overlap the chosen time, and each area's mean over the whole ones.
// Partial periods, and those with different cells, have no mean, so the busiest stands for them.
export function figuresOf(series) {
  const { periods, rows } = series;
  const chosen = [...periods.start.keys()].filter((at) => overlaps(periods.start[at], periods.stop[at]));
  const whole = chosen.filter((at) => !periods.partial[at]);
  const among = whole.length ? whole : chosen;
  const used = series.pooled && whole.length ? whole : among.toSorted((a, b) => peopleIn(series, b) - peopleIn(series, a)).slice(0, 1);
  const summed = rowsIn(series, used);
  const largest = new Map();
  if (rows.measured) for (const row of summed) largest.set(rows.area[row], Math.max(largest.get(rows.area[row]) ?? 0, rows.variance[row]));
  const figures = [...sumsByArea(series, summed)].map(([area, sums]) => ({
    area,
    ...(series.range ? meanReading(sums, series.range) : meanCount(sums, used.length)),
    withinNoise: Boolean(rows.measured) && (isNoise(series, sums.measured, sums.variance, largest.get(area)) || isVague(series, sums)),
  }));
  return {
    figures,
    count: used.length,
    among: among.length,
    partial: chosen.length > 0 && !whole.length,
    leftOut: chosen.length - among.length,
    time: used.length ? [periods.start[used[0]], periods.stop[used.at(-1)]] : null,
  };
}

// A sum of several draws has thinner tails than one draw. Unequal ones count as so many of their largest.
function isNoise({ noiseThresholds }, measured, variance, largest = variance) {
  const draws = clamp(Math.floor(variance / largest + 1e-3), 1, noiseThresholds.length);
  return measured < noiseThresholds[draws - 1] * Math.sqrt(variance);
}

function peopleIn(series, period) {
  const people = series.range ? series.rows.measured : series.rows.value;
  return rowsIn(series, [period]).reduce((sum, row) => sum + people[row], 0);
}

// A missing figure is NaN, and so is a sum of nothing but missing figures.
function sumsByArea({ rows: { area, label, ...columns }, names }, rows) {
  const areas = new Map();
  for (const row of rows) if (!areas.has(area[row])) areas.set(area[row], {});
  for (const [name, values] of Object.entries(columns)) {
    const sums = new Float64Array(names.length + 1).fill(NaN);
    for (const row of rows) if (!Number.isNaN(values[row])) sums[area[row]] = (sums[area[row]] || 0) + values[row];
    for (const [at, own] of areas) own[name] = sums[at];
  }
  return areas;
}

// Each measure is a value and the ends of its interval.
function meanCount(sums, periods) {
  const margin = Z_90 * Math.sqrt(sums.variance);
  const over = (divisor, ...totals) => totals.map((total) => total / divisor);
  return {
    value: over(periods, sums.value, Math.max(0, sums.low ?? sums.value - margin), sums.high ?? sums.value + margin),
    located: over(periods, sums.located),
    coarser: sums.coarser / periods,
    share: over(sums.everyone, sums.share, sums.share_low, sums.share_high),
    rate: over(periods, sums.rate, sums.rate_low, sums.rate_high),
    baseline: periods === 1 ? sums.baseline : NaN,
    score: periods === 1 ? sums.score : NaN,
  };
}

// A mean reading is a noisy sum over a noisy count.
function meanReading({ value: sum, measured: people, variance, excessVariance }, [lowest, highest]) {
  const value = clamp(sum / people, lowest, highest);
  const margin = (Z_90 * Math.sqrt(excessVariance + (value - lowest) ** 2 * variance)) / people;
  return { margin, value: [value, value - margin, value + margin].map((end) => clamp(end, lowest, highest)) };
}

// A mean reading whose interval spans half of the range says too little.
const isVague = ({ range }, sums) => Boolean(range) && meanReading(sums, range).margin >= (range[1] - range[0]) / 4;

// The highest figure that the map can shade in a single period, so that all periods and labels share one scale.
export function highest(series, measure) {
  const { rows } = series;
  let most = 0;
  rows[measure].forEach((value, row) => {
    if (measure === "share") value /= rows.everyone[row];
    const isHidden = isOutside(series, rows.area[row]) || (rows.measured && isNoise(series, rows.measured[row], rows.variance[row]));
    if (value > most && !isHidden) most = value;
  });
  return most;
}

// Every area, period and label of the counts that rose well above its baseline, highest score first.
export const standouts = seriesIn("counts")
  .flatMap((series) => {
    const { rows, periods } = series;
    const found = [];
    for (let row = 0, period = 0; row < rows.area.length; row++) {
      if (row === periods.rowsBefore[period + 1]) period++;
      if (!(rows.score[row] > data.standsOut) || (rows.measured && isNoise(series, rows.measured[row], rows.variance[row]))) continue;
      if (!isListed(series, rows.area[row])) continue;
      const [area, label, located, baseline, score] = ["area", "label", "located", "baseline", "score"].map((name) => rows[name][row]);
      found.push({ series, area, label, located, baseline, score, time: [periods.start[period], periods.stop[period]], partial: periods.partial[period] });
    }
    return found;
  })
  .sort((a, b) => b.score - a.score);

// For the timeline: the people in all areas, period by period.
export function totalsOf(series) {
  const { start, stop, partial } = series.periods;
  return [...start.keys()].map((at) => ({ start: start[at], stop: stop[at], partial: partial[at], total: peopleIn(series, at) }));
}
