// Shading areas by their figures, with the key and the table that go with it.

import { data, latLng, shapesOf } from "data";
import { byId, colour, counted, html, number } from "dom";
import { wayTo } from "names";
import { map, rendererIn } from "map";
import { activeSeries, figuresOf } from "series";
import { describe } from "slots";
import { state, watch } from "state";

const SHADES = 5;
const EMPTY = 0.05; // authors; such a cell is left blank
const [LEADING_AREAS, LISTED_AREAS] = [6, 80];
const renderer = rendererIn("areas");
const group = L.layerGroup().addTo(map);
const districts = shapesOf(data.shapes.districts);
let shown = { series: null, figures: [] };

function hatching() {
  const pen = html("canvas", { width: 7, height: 7 }).getContext("2d");
  pen.strokeStyle = colour("hatch");
  pen.stroke(new Path2D("M-1,8L8,-1M-1,1L1,-1M6,8L8,6"));
  return pen.createPattern(pen.canvas, "repeat");
}
const HATCHING = hatching();

function encloses(rings, { lat, lng }) {
  const crosses = (a, b) => a.lat > lat !== b.lat > lat && lng < a.lng + ((b.lng - a.lng) * (lat - a.lat)) / (b.lat - a.lat);
  return rings.flatMap((ring) => ring.filter((point, at) => crosses(point, ring.at(at - 1)))).length % 2 === 1;
}

// Shapes come largest first, so the last one that encloses a point is the one that counts it.
export const districtAt = (position) => data.districtNames[districts.findLastIndex((rings) => encloses(rings, position))];

export function areaAt(position) {
  const { series, figures } = shown;
  const figure = figures.filter(({ area }) => encloses(series.rings[area], position)).sort((a, b) => b.area - a.area)[0];
  if (!figure) return [];
  const said = figure.withinNoise ? "within the noise" : `${amount(figure.value)} ${series.unit} (${interval(figure)})`;
  return [`${series.named ? series.names[figure.area] : "This cell"}: ${said}`];
}

// The busiest of the named areas that are shaded.
export function leadingAreas() {
  const { series, clear } = shown;
  if (!series?.named) return [];
  return clear.slice(0, LEADING_AREAS).map(({ area }) => ({ name: series.names[area], ...map.project(latLng(series.centres, area), 0) }));
}

function amount(value) {
  const span = shown.series.range ? shown.series.range[1] - shown.series.range[0] : null;
  return number(value, span ? Math.max(0, 2 - Math.floor(Math.log10(span))) : Number(Math.abs(value) < 10));
}

const periodsOf = (series, count) => counted(count, series.period === "all" ? "period" : series.period);
const interval = ({ low, high }) => `${amount(low)} to ${amount(high)}`;

// Counts are skewed, so their shades widen as squares do, and single periods share one scale. Readings get even shades.
function limitsOf(series, values, periods) {
  series.most ??= series.rows.value.reduce((a, b) => Math.max(a, b));
  const least = series.range ? values.at(-1) : 0;
  const most = series.range || periods > 1 ? values[0] : series.most;
  const limits = Array.from({ length: SHADES }, (_, at) => least + (most - least) * ((at + 1) / SHADES) ** (series.range ? 1 : 2));
  return series.range ? limits : [...new Set(limits.map(roundUp))];
}

function roundUp(value) {
  const step = value < 1 ? 0.1 : Math.max(1, 10 ** Math.floor(Math.log10(value)) / 2);
  return Math.ceil(value / step) * step;
}

function shade(series, figures, limits) {
  const shades = limits.map((_, at) => colour(`${series.layer}-${at}`));
  series.rings ??= shapesOf(series.shapes);
  // Named areas can overlap, so each is drawn in its turn. Cells cannot, and one shape for each shade is far quicker.
  const shapes = new Map();
  for (const { area, value, withinNoise } of figures.toSorted((a, b) => a.area - b.area)) {
    if (!series.named && (withinNoise || (!series.range && value < EMPTY))) continue;
    const fillColor = withinNoise ? HATCHING : shades.at(limits.findIndex((limit) => value <= limit));
    const key = series.named ? area : fillColor;
    if (!shapes.has(key)) shapes.set(key, { fillColor, rings: [] });
    shapes.get(key).rings.push(...series.rings[area]);
  }
  const style = { renderer, interactive: false, fillOpacity: 0.7, color: colour("border"), weight: series.named ? 0.6 : 0.2 };
  for (const { fillColor, rings } of shapes.values()) L.polygon(rings, { fillColor, ...style }).addTo(group);
  const swatch = (fill, text) => html("li", {}, html("i", { style: `background: ${fill}` }), text);
  return limits.map((limit, at) => swatch(shades[at], amount(limit)));
}

// A cell has no name of its own.
const nameOf = (series, area) => (series.named ? series.names[area] : wayTo(latLng(series.centres, area)));

function areaRow(figure) {
  const { series } = shown;
  const onclick = () => map.fire("showarea", { position: latLng(series.centres, figure.area) });
  const often = () => (shown.count > 1 ? ` in ${periodsOf(series, figure.standsOut)}` : "");
  const note = figure.standsOut ? [html("small", { class: "stands-out" }, `▲ well above its usual${often()}`)] : [];
  return html(
    "tr",
    { onclick },
    html("td", {}, html("button", { class: "link" }, nameOf(series, figure.area)), ...note),
    html("td", { class: "number" }, amount(figure.value)),
    html("td", { class: "number muted" }, interval(figure)),
    ...(series.rows.located ? [html("td", { class: "number muted" }, amount(figure.located))] : []),
  );
}

function show() {
  const series = activeSeries();
  if (series === shown.series && state.time === shown.time) return;
  group.clearLayers();
  byId("area-panel").hidden = byId("shades").hidden = !series;
  const { figures, count, among, time } = series ? figuresOf(series) : { figures: [] };
  const clear = figures.filter((figure) => !figure.withinNoise).sort((a, b) => b.value - a.value);
  shown = { series, figures, clear, count, time: state.time };
  if (!series) return;
  const key = shade(series, figures, clear.length ? limitsOf(series, clear.map((figure) => figure.value), count) : []);
  const hidden = figures.length - clear.length;
  const mean = count > 1 ? `, mean of ${periodsOf(series, count)}` : among > 1 ? `, the busiest of ${periodsOf(series, among)}` : "";
  byId("area-located").hidden = byId("located-heading").hidden = !series.rows.located || !clear.length;
  byId("area-title").replaceChildren(series.title, html("small", {}, series.label));
  byId("area-unit").textContent = series.unit;
  byId("area-time").textContent = series.undated ? "All dates" : time ? describe(time) + mean : "Nothing for this time.";
  byId("area-noise").hidden = !hidden;
  byId("area-hidden").textContent = `${number(hidden)} of ${number(figures.length)}`;
  byId("areas").hidden = !clear.length;
  byId("areas").tBodies[0].replaceChildren(...clear.slice(0, LISTED_AREAS).map(areaRow));
  byId("shades-title").textContent = clear.length ? `${series.unit}, up to` : "";
  byId("shades-key").replaceChildren(...key);
  byId("shades-noise").hidden = !hidden || !series.named;
}

watch(["time", "layers", "series"], show);
