// Shading areas by their figures, with the key and the table that go with it.

import { data, latLng, shapesOf } from "data";
import { byId, capitalised, colour, counted, html, listRow, number, percent, roundUp } from "dom";
import { wayTo } from "labels";
import { encloses, map, rendererIn } from "map";
import { activeSeries, figuresOf, highest, isListed, isOutside, isSpread, legendOf, measureOf, standouts } from "series";
import { SHADING, describe, describeDay, overlaps, state, watch } from "state";

const SHADES = 5;
const WIDEST_SHARE = 0.5; // a share with a wider interval rests on too few authors to be shaded
const [EMPTY, UNNAMED] = [0.05, 0.5]; // authors; such an area is left blank. Less than the second is the trace of unsure names
const MANY_AREAS = 500;
const OUTSIDE = "Outside these areas";
const HEADINGS = { located: "located", value: "estimate", share: "share", rate: "per 1,000" };
const LISTED_DATES = 3;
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

// Shapes come largest first, so the last one that encloses a point is the one that counts it.
export const districtAt = (position) => data.districtNames[districts.findLastIndex((rings) => encloses(rings, position))];

export function figureAt(position) {
  const { series, figures } = shown;
  return figures.filter(({ area }) => encloses(series.rings[area] ?? [], position)).sort((a, b) => b.area - a.area)[0];
}

export const figureOf = (area) => shown.figures.find((figure) => figure.area === area);

// The first line gives what is shaded.
export function describeArea(figure) {
  if (!figure) return [];
  const { series, measures, when } = shown;
  const name = series.named || isOutside(series, figure.area) ? nameOf(series, figure.area) : "This cell";
  if (figure.withinNoise) return [`${name}: within the noise`, when];
  const [first, ...others] = measures.map((measure) => {
    const [value, range] = cellsOf(figure, measure);
    return `${value} ${legendOf(series, measure)}${range ? ` (${range})` : ""}`;
  });
  const change = Number.isFinite(figure.score) && `Baseline ${amount(figure.baseline)}${isSpread(series) ? " located" : ""}; score ${number(figure.score, 1)}`;
  return [`${name}: ${first}`, when, ...others, change];
}

// The busiest of the named areas that are shaded.
export function leadingAreas() {
  const { series, shaded } = shown;
  if (!series?.named) return [];
  // On a wide map, "Harris, Texas" is plain enough as "Harris".
  const nameAt = (area) => (series.hasOwnView ? series.names[area].split(", ")[0] : series.names[area]);
  return shaded.slice(0, LEADING_AREAS * (1 + series.hasOwnView)).map(({ area }) => ({ name: nameAt(area), stem: nameAt(area), ...centreOf(area) }));
}

const centreOf = (area) => map.project(latLng(shown.series.centres, area), 0);

// The shaded areas that have no outline, largest first.
export const areaCircles = () => shown.circles ?? [];

export function amount(value, measure = "value", range = null) {
  if (!Number.isFinite(value)) return "–";
  if (measure === "share") return value > 0 && value < 0.095 ? `${number(100 * value, 1)}%` : percent(value);
  if (range) return number(value, Math.max(0, 2 - Math.floor(Math.log10(range[1] - range[0]))));
  return number(value, Math.abs(value) < (measure === "rate" ? 1 : 0.095) ? 2 : Number(Math.abs(value) < 10));
}

// A measure's value and, if it has one, its interval.
function cellsOf(figure, measure) {
  const [value, ...ends] = figure[measure].filter(Number.isFinite).map((end) => amount(end, measure, shown.series.range));
  return [value ?? "–", ends.join(" to ")];
}

const periodsOf = (series, count, kind = "") => counted(count, kind + (series.period === "all" ? "period" : series.period));

// Counts are skewed, so their shades widen as squares do, and single periods share one scale. Readings get even shades.
function limitsOf({ series, measure, shaded, count }) {
  if (!shaded.length) return [];
  const least = series.range ? shaded.at(-1)[measure][0] : 0;
  const most = series.range || count > 1 ? shaded[0][measure][0] : highest(series, measure);
  const limits = Array.from({ length: SHADES }, (_, at) => least + (most - least) * ((at + 1) / SHADES) ** (series.range ? 1 : 2));
  return series.range ? limits : [...new Set(limits.map((limit) => roundUp(Math.max(limit, measure === "share" ? 0.001 : 0.01))))];
}

const isHatched = ({ withinNoise, share }, measure) => withinNoise || (measure === "share" && share[2] - share[1] > WIDEST_SHARE);

function shade() {
  const { series, measure, figures } = shown;
  const [limits, shaded] = [limitsOf(shown), new Set(shown.shaded)];
  const shades = limits.map((_, at) => colour(`${series.layer}-${at}`));
  series.rings ??= shapesOf(series.shapes);
  const shadeOf = (figure) => shades.at(limits.findIndex((limit) => figure[measure][0] <= limit));
  const points = shown.shaded.filter(({ area }) => !series.rings[area].length);
  shown.circles = points.map((figure) => ({ figure, ...centreOf(figure.area), size: figure[measure][0], fill: shadeOf(figure) }));
  // Named areas can overlap, so each is drawn in its turn. Cells cannot, and one shape for each shade is far quicker.
  // Among thousands of areas, the blank ones are one shape too.
  const inTurn = series.named && figures.length < MANY_AREAS;
  const shapes = new Map();
  for (const figure of figures.toSorted((a, b) => a.area - b.area)) {
    if (isOutside(series, figure.area) || !(series.named || shaded.has(figure))) continue;
    const blank = isHatched(figure, measure) ? HATCHING : "transparent";
    const fillColor = shaded.has(figure) ? shadeOf(figure) : blank;
    const key = inTurn || (series.named && shaded.has(figure)) ? figure.area : fillColor;
    if (!shapes.has(key)) shapes.set(key, { fillColor, rings: [] });
    shapes.get(key).rings.push(...series.rings[figure.area]);
  }
  const style = { renderer, interactive: false, fillOpacity: 0.7, color: colour("border"), weight: inTurn ? 0.6 : 0.2 };
  for (const { fillColor, rings } of shapes.values()) {
    const isFaint = series.hasOwnView && fillColor === HATCHING; // or it would hide the coast
    if (rings.length) L.polygon(rings, { fillColor, ...style, ...(isFaint && { fillOpacity: 0.3 }) }).addTo(group);
  }
  const swatch = (fill, text) => html("li", {}, html("i", { style: `background: ${fill}` }), text);
  byId("shades-key").replaceChildren(...limits.map((limit, at) => swatch(shades[at], amount(limit, measure, series.range))));
}

// The outline of the area that a popup describes.
const outline = L.polygon([], { renderer, interactive: false, fill: false, color: colour("ink"), weight: 1.8 }).addTo(map);
export const pointOut = (figure, rings = shown.series?.rings[figure?.area]) => outline.setLatLngs(rings ?? []).bringToFront();

// A cell has no name of its own.
export const nameOf = (series, area) =>
  isOutside(series, area) ? OUTSIDE : series.named ? series.names[area] : wayTo(latLng(series.centres, area));

function areaRow(figure) {
  const { series, measures } = shown;
  const isOwn = (own) => own.series === series && own.area === figure.area && own.label === state.label && overlaps(...own.time);
  const dates = standouts.filter(isOwn).map(({ time }) => describeDay(time[0]));
  const more = dates.length > LISTED_DATES ? ` and ${dates.length - LISTED_DATES} more` : "";
  const note = dates.length ? [html("small", { class: "stands-out" }, `▲ stood out: ${dates.slice(0, LISTED_DATES).join(", ")}${more}`)] : [];
  const cells = measures.map((measure) => cellsOf(figure, measure)).map(([value, range]) => [value, html("small", {}, range)]);
  return listRow(() => map.fire("showarea", { area: figure.area }), nameOf(series, figure.area), note, cells);
}

function showTable() {
  const { series, measures, figures, listed, when } = shown;
  const heading = (measure) => html("th", { class: "number" }, isSpread(series) || measure !== "value" ? HEADINGS[measure] : `${series.range ? "mean reading" : "authors"}, 90% interval`);
  const areas = figures.filter(({ area }) => !isOutside(series, area));
  const hidden = areas.filter((figure) => figure.withinNoise).length;
  byId("area-time").textContent = when;
  byId("area-located").hidden = !isSpread(series) || !listed.length;
  byId("area-noise").hidden = !hidden;
  byId("area-hidden").textContent = `${number(hidden)} of ${number(areas.length)}`;
  byId("areas").hidden = !listed.length;
  byId("areas").tHead.rows[0].replaceChildren(html("th", {}, "area"), ...measures.map(heading));
  byId("areas").tBodies[0].replaceChildren(...listed.slice(0, LISTED_AREAS).map(areaRow));
}

function showKey() {
  const { series, measure, figures, count, partial } = shown;
  const legend = measure === "share" ? `Share ${legendOf(series, measure)}` : legendOf(series, measure);
  const mean = count > 1 && measure !== "share" ? `, mean of ${periodsOf(series, count)}` : "";
  byId("shades-title").textContent = capitalised(legend) + mean;
  byId("shades-noise").hidden = !series.named || !figures.some((figure) => !isOutside(series, figure.area) && isHatched(figure, measure));
  const hasOutlines = series.shapes.size.length > 0;
  byId("shades-noise").firstChild.hidden = !hasOutlines;
  byId("hatched").textContent = (hasOutlines ? "" : "Not drawn: places ") + (measure === "share" ? "with ".repeat(!hasOutlines) + "too few authors to tell" : "within the noise");
  const unplaced = figures.reduce((sum, { value, located }) => sum + value[0] - located?.[0], 0);
  const fate = measure === "located" ? "not on this map" : "spread over the areas";
  byId("unplaced").textContent = isSpread(series) && unplaced > 0 ? `Unplaced, ${fate}: ${amount(unplaced)}` : "";
  const outside = figureOf(series.names.length);
  const isCounted = outside && !isHatched(outside, measure) && outside[measure][0] > 0;
  const coarser = outside?.coarser > 0 ? `Naming only a larger place: ${amount(outside.coarser)}` : "";
  byId("outside").textContent = series.of !== "written" ? coarser : isCounted ? `${OUTSIDE}: ${cellsOf(outside, measure)[0]}` : "";
  byId("partial").textContent = partial ? `Only part of this ${series.period.replace("all", "period")} is covered` : "";
}

function describeChoice(series, { count, among, partial, leftOut, time }) {
  if (!time) return "Nothing for this time.";
  const parts = [
    series.label_column && `${series.label_column}: ${series.labels[state.label]}`,
    series.undated ? "All dates" : describe(time),
    count > 1 ? `mean of ${periodsOf(series, count)}` : among > 1 && `the busiest of ${periodsOf(series, among)}`,
    partial && "partly covered",
    leftOut && `${periodsOf(series, leftOut, "partial ")} left out`,
  ];
  return parts.filter(Boolean).join(" · ");
}

function show() {
  const series = activeSeries();
  const choice = [series, state.time, state.label, state.measure];
  if (choice.every((part, at) => part === shown.choice?.[at])) return;
  group.clearLayers();
  byId("shades").hidden = !series;
  byId("map").classList.toggle("shaded", Boolean(series));
  shown = { series, choice, figures: [] };
  if (!series) return;
  const [found, measure] = [figuresOf(series), measureOf(series)];
  const hasAnyone = (figure) => series.range || figure[measure === "located" ? "located" : "value"][0] * found.count >= (series.of === "written" ? EMPTY : UNNAMED);
  const listed = found.figures
    .filter(({ area }) => isListed(series, area))
    .filter((figure) => !isHatched(figure, measure) && Number.isFinite(figure[measure][0]) && hasAnyone(figure))
    .sort((a, b) => b[measure][0] - a[measure][0]);
  const shaded = listed.filter(({ area }) => !isOutside(series, area));
  // Evidence always stands beside an estimate.
  const measures = isSpread(series) ? [measure, measure === "located" ? "value" : "located"] : [measure];
  shown = { ...shown, ...found, measure, measures, listed, shaded, when: describeChoice(series, found) };
  for (const draw of [shade, showKey, showTable]) draw();
}

watch(SHADING, show);
