// The bars above the map. A tap chooses a time, a drag a range, and the arrow keys step.

import { data } from "data";
import { byId, clamp, number, onWidth, svg } from "dom";
import { matchingEvents } from "events";
import { activeSeries, totalsOf } from "series";
import { LENGTHS, describe, format, periodAt, startOf } from "slots";
import { state, update, watch } from "state";
import { choose, plainUnit, step } from "time_controls";

const [TOP, BASE] = [14, 54];
const MIN_BAR_PX = 3;
const MIN_TICK_GAP_PX = 74;
const MIN_DRAG_PX = 5;
const FLAGGED_EVENTS = 20;
const [first, stop] = data.slots;
const strip = byId("timeline");
const [window_, bars, flags] = [svg("rect", { class: "window", y: 0, height: BASE }), svg("g"), svg("g")];
strip.append(window_, bars, flags);

let width;
const xOf = (slot) => (clamp(slot, first, stop) - first) * (width / (stop - first));

// The bars count posts, except on a public page and under the map of a topic or label.
function barSeries() {
  const series = activeSeries();
  return !data.posts || (series?.is_subset && series.periods.start.length > 1) ? series : null;
}

// The finest that has room, and no finer than the figures.
function barUnit() {
  const least = LENGTHS[barSeries()?.period] ?? 1;
  return Object.keys(LENGTHS).find((unit) => LENGTHS[unit] >= Math.max(least, (MIN_BAR_PX * (stop - first)) / width)) ?? "week";
}

function postTotals(unit) {
  const totals = new Map();
  data.posts?.bySlot.forEach((count, at) => {
    const [start, stop] = periodAt(first + at, unit);
    totals.set(start, { start, stop, total: (totals.get(start)?.total ?? 0) + count });
  });
  return [...totals.values()];
}

function drawBars() {
  const series = barSeries();
  const totals = series ? totalsOf(series) : postTotals(barUnit());
  const most = totals.reduce((highest, { total }) => Math.max(highest, total), 0);
  function outline({ start, stop, total }) {
    const [left, right] = [xOf(start), xOf(stop)];
    const height = total > 0 ? Math.max(1, ((BASE - TOP) * total) / most) : 0;
    return `M${left},${BASE}v${-height}H${right - Math.min(1, (right - left) / 4)}V${BASE}z`;
  }
  const [whole, partial] = [false, true].map((wanted) => totals.filter((bar) => Boolean(bar.partial) === wanted).map(outline).join(""));
  bars.replaceChildren(svg("path", { class: "bars", d: whole }), svg("path", { class: "bars partial", d: partial }), ...ticks());
  const label = series?.label_column ? ` (${series.labels[state.label]})` : "";
  const what = series ? `${series.range ? "Contributors" : series.title}${label} in each ${series.period.replace("all", "period")}` : `Posts in each ${barUnit()}`;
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
watch(["layers", "series", "label"], drawBars);
watch(["search"], drawFlags);
watch(["time"], drawWindow);
