// The controls around the map: the layers, the shading and the lists, then the time and the timeline.

import { data } from "data";
import { byId, clamp, html, number, onWidth, svg } from "dom";
import { matchingEvents } from "events";
import { totalsOfPlace } from "named";
import { activeSeries, legendOf, measureOf, standouts, totalsOf } from "series";
import { AREA_LAYERS, LENGTHS, activeNamed, describe, format, isNamed, isOn, isoDate, periodAt, slotOn, startOf, state, update, watch, withLayer } from "state";

const all = (selector) => [...document.querySelectorAll(selector)];
const [boxes, menus, measures, lists] = ["[data-layer]", "[data-series]", "[name=measure]", "[name=list]"].map(all);

const listOf = (layer) => (AREA_LAYERS.includes(layer) ? "areas" : isNamed(layer) && "named");
const shading = (layer) => ({ layers: withLayer(layer), label: 0, list: listOf(layer) });

for (const box of boxes) {
  const { layer } = box.dataset;
  const others = () => state.layers.filter((other) => other !== layer);
  box.onchange = () => update(!box.checked ? { layers: others() } : listOf(layer) ? shading(layer) : { layers: withLayer(layer) });
}
for (const menu of menus) {
  const layer = menu.dataset.series;
  menu.onchange = () => update({ ...shading(layer), series: { ...state.series, [layer]: menu.selectedIndex } });
}
for (const radio of measures) radio.onchange = () => update({ measure: radio.value });
byId("label").onchange = ({ target }) => update({ label: target.selectedIndex });

watch(["layers", "series", "label", "measure"], () => {
  for (const box of boxes) box.checked = isOn(box.dataset.layer);
  for (const menu of menus) menu.selectedIndex = state.series[menu.dataset.series] ?? 0;
  const series = activeSeries();
  byId("shading").hidden = !series;
  if (!series) return;
  byId("area-title").replaceChildren(series.heading, " ", html("small", {}, series.caption));
  byId("measures").hidden = series.measures.length === 1;
  for (const radio of measures) {
    radio.checked = radio.value === measureOf(series);
    radio.parentElement.hidden = !legendOf(series, radio.value);
    if (radio.value === "value") radio.nextSibling.textContent = series.of === "written" ? "Estimate" : "Authors";
  }
  byId("labelled").hidden = !series.label_column;
  byId("label-column").textContent = series.label_column;
  byId("label").replaceChildren(...series.labels.map((label) => html("option", {}, label)));
  byId("label").selectedIndex = state.label;
});

// The lists of areas and of named places each need their layer, and give way when it goes.
const isReady = (list) => (list === "areas" ? activeSeries() : list !== "named" || activeNamed());
for (const radio of lists) {
  const first = () => (radio.value === "areas" ? data.series : data.named)[0].layer;
  radio.onchange = () => update(isReady(radio.value) ? { list: radio.value } : shading(first()));
}
state.list = activeNamed() ? "named" : standouts.length ? "standouts" : activeSeries() && "areas";
watch(["list", "layers"], () => {
  if (!state.list || !isReady(state.list)) state.list = lists.findLast((radio) => isReady(radio.value))?.value;
  for (const radio of lists) radio.checked = radio.value === state.list;
  for (const panel of all("[data-list]")) panel.hidden = panel.dataset.list !== state.list;
});

if (data.posts) {
  const slider = byId("confidence");
  slider.oninput = () => update({ confidence: Math.round(slider.valueAsNumber * 100), layers: withLayer("geocodes") });
  watch(["confidence"], () => (slider.value = byId("least").textContent = (state.confidence / 100).toFixed(2)));
}

// The time is chosen by its unit, by typing dates, by stepping, or by a tap or a drag on the timeline.
const [first, stop] = data.slots;
const [from, to, hour] = ["from", "to", "hour"].map(byId);
const units = all("[name=unit]");

// What a tap or a step chooses when the time is a range.
const plainUnit = units.some((radio) => radio.value === "day") ? "day" : "week";

function choose(unit, slot = state.time[0]) {
  if (unit in LENGTHS) update({ unit, time: periodAt(clamp(slot, first, stop - 1), unit) });
  else update({ unit, time: unit === "all" ? data.slots : state.time });
}

function step(direction) {
  if (state.unit === "all") return choose(plainUnit, direction > 0 ? first : stop);
  const time = state.time.map((slot) => slot + direction * (state.time[1] - state.time[0]));
  if (time[0] < stop && time[1] > first) update({ time });
}

function typeDate({ target }) {
  // A date that is half typed is out of range too, so the field is left as it is.
  const fits = target.value && target.validity.valid;
  byId("date-help").hidden = fits;
  if (!fits) return;
  const day = slotOn(target.value);
  if (state.unit in LENGTHS) return choose(state.unit, day + (state.unit === "slot" ? hour.selectedIndex : 0));
  const [start, end] = [state.time[0], state.time[1] - 1].map((slot) => periodAt(slot, "day")[0]);
  const days = target === from ? [day, Math.max(day, end)] : [Math.min(day, start), day];
  update({ unit: "range", time: [days[0], days[1] + LENGTHS.day] });
}

function showTime() {
  const { unit, time } = state;
  for (const radio of units) radio.checked = radio.value === unit;
  for (const [field, slot] of [[from, time[0]], [to, time[1] - 1]]) {
    if (field !== document.activeElement) field.value = isoDate(clamp(slot, first, stop - 1));
  }
  hour.selectedIndex = time[0] % LENGTHS.day;
  hour.hidden = unit !== "slot";
  to.hidden = unit in LENGTHS;
  byId("date-help").hidden = true;
  byId("when").textContent = describe(time);
}

for (const field of [from, to]) {
  Object.assign(field, { min: isoDate(first), max: isoDate(stop - 1), oninput: typeDate, onblur: showTime });
}
for (const radio of units) radio.onchange = () => choose(radio.value);
hour.onchange = () => update({ time: periodAt(periodAt(state.time[0], "day")[0] + hour.selectedIndex, "slot") });
byId("earlier").onclick = () => step(-1);
byId("later").onclick = () => step(1);
watch(["time"], showTime);

const [TOP, BASE] = [14, 54];
const MIN_BAR_PX = 3;
const MIN_TICK_GAP_PX = 74;
const MIN_DRAG_PX = 5;
const FLAGGED_EVENTS = 20;
const strip = byId("timeline");
const [window_, bars, flags] = [svg("rect", { class: "window", y: 0, height: BASE }), svg("g"), svg("g")];
strip.append(window_, bars, flags);

let width;
const xOf = (slot) => (clamp(slot, first, stop) - first) * (width / (stop - first));

// The bars count posts, except on a public page, under the map of a topic or label, and for a named place that is chosen.
function barSeries() {
  const series = activeSeries();
  return !data.postsBySlot || (series?.is_subset && series.periods.start.length > 1) ? series : null;
}

// The finest that has room, and no finer than the figures.
function barUnit() {
  const least = LENGTHS[barSeries()?.period] ?? 1;
  return Object.keys(LENGTHS).find((unit) => LENGTHS[unit] >= Math.max(least, (MIN_BAR_PX * (stop - first)) / width)) ?? "week";
}

function postTotals(unit) {
  const totals = new Map();
  data.postsBySlot?.forEach((count, at) => {
    const [start, stop] = periodAt(first + at, unit);
    totals.set(start, { start, stop, total: (totals.get(start)?.total ?? 0) + count });
  });
  return [...totals.values()];
}

function drawBars() {
  const series = barSeries();
  const totals = state.place ? totalsOfPlace(barUnit()) : series ? totalsOf(series) : postTotals(barUnit());
  const most = totals.reduce((highest, { total }) => Math.max(highest, total), 0);
  function outline({ start, stop, total }) {
    const [left, right] = [xOf(start), xOf(stop)];
    const height = total > 0 ? Math.max(1, ((BASE - TOP) * total) / most) : 0;
    return `M${left},${BASE}v${-height}H${right - Math.min(1, (right - left) / 4)}V${BASE}z`;
  }
  const [whole, partial] = [false, true].map((wanted) => totals.filter((bar) => Boolean(bar.partial) === wanted).map(outline).join(""));
  bars.replaceChildren(svg("path", { class: "bars", d: whole }), svg("path", { class: "bars partial", d: partial }), ...ticks());
  const label = series?.label_column ? ` (${series.labels[state.label]})` : "";
  const counted = state.place ? `${state.place.name}: authors who ${activeNamed().did},` : "Posts";
  const what = series ? `${series.range ? "Contributors" : series.title}${label} in each ${series.period.replace("all", "period")}` : `${counted} in each ${barUnit()}`;
  strip.classList.toggle("of-place", Boolean(state.place));
  const notes = `${series?.rows.measured ? ", with noise" : ""}.${partial ? " A dashed one is only partly covered." : ""}`;
  byId("bars").textContent = totals.length ? `${what}, up to ${number(most)}${notes}` : "";
}

// The first of days, Mondays, months and years that leaves room for its labels.
function ticks() {
  const days = [];
  for (let slot = periodAt(first + LENGTHS.day - 1, "day")[0]; slot < stop; slot += LENGTHS.day) days.push(slot);
  const months = days.filter((slot) => startOf(slot).getUTCDate() === 1);
  const byDay = { day: "numeric", month: "short" };
  const [slots, style] = [
    [days, byDay],
    [days.filter((slot) => slot % LENGTHS.week === 0), byDay],
    [months, { month: "short", year: "numeric" }],
    [months.filter((slot) => startOf(slot).getUTCMonth() === 0), { year: "numeric" }],
  ].find(([slots], at) => at === 3 || (slots.length * MIN_TICK_GAP_PX) / 3 <= width);
  const every = Math.ceil(MIN_TICK_GAP_PX / (slots.length > 1 ? xOf(slots[1]) - xOf(slots[0]) : width));
  return slots
    .filter((slot, at) => at % every === 0 && xOf(slot) < width - 56)
    .flatMap((slot) => [
      svg("path", { class: "tick", d: `M${xOf(slot)},${BASE}v14` }),
      svg("text", { x: xOf(slot) + 4, y: BASE + 14 }, format(style).format(startOf(slot))),
    ]);
}

function drawFlags() {
  const dot = (event) => svg("circle", { class: "flag", cx: xOf((event.first + event.stop) / 2), cy: 6, r: 3.5 });
  flags.replaceChildren(...matchingEvents().slice(0, FLAGGED_EVENTS).map(dot));
}

function drawWindow() {
  const [left, right] = state.time.map(xOf);
  window_.setAttribute("x", left);
  window_.setAttribute("width", state.unit === "all" ? 0 : Math.max(2, right - left));
  strip.setAttribute("aria-valuenow", state.time[0]);
  strip.setAttribute("aria-valuetext", describe(state.time));
}

function slotAt({ clientX }) {
  const share = (clientX - strip.getBoundingClientRect().left) / width;
  return clamp(first + Math.floor(share * (stop - first)), first, stop - 1);
}

let press = null;
strip.onpointerdown = (event) => {
  press = { x: event.clientX, slot: slotAt(event), dragged: false };
  strip.setPointerCapture(event.pointerId);
};
strip.onpointermove = (event) => {
  if (!press || !(press.dragged ||= Math.abs(event.clientX - press.x) >= MIN_DRAG_PX)) return;
  const [low, high] = [press.slot, slotAt(event)].sort((a, b) => a - b);
  update({ unit: "range", time: [periodAt(low, barUnit())[0], periodAt(high, barUnit())[1]] });
};
strip.onpointerup = () => press && !press.dragged && choose(state.unit in LENGTHS ? state.unit : plainUnit, press.slot);
strip.onlostpointercapture = () => (press = null);
strip.onkeydown = (event) => {
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (direction) step(direction);
  return !direction;
};

onWidth(strip, (pixels) => {
  width = pixels;
  for (const draw of [drawBars, drawFlags, drawWindow]) draw();
});
watch(["layers", "series", "label", "place"], drawBars);
watch(["search"], drawFlags);
watch(["time"], drawWindow);
