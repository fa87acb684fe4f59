// The lists of events and of what stood out, and the search. Pressing a row takes the map there.

import { amount, nameOf } from "areas";
import { data, latLng } from "data";
import { byId, counted, html, listRow, number } from "dom";
import { fold, foundEvents, listedEvents, searchWords } from "events";
import { names } from "labels";
import { goTo, map } from "map";
import { describeEvent, openPopup } from "popup";
import { isSpread, legendOf, seriesIn, standouts } from "series";
import { LENGTHS, activeNamed, describe, describeBriefly, state, update, watch, withLayer } from "state";

const [EVENT_ZOOM, PLACE_ZOOM] = [14.5, 15.5];
const [MORE_EVENTS, MORE_STANDOUTS] = [20, 50];
const FOUND_PLACES = 3;
let foldedNames;

function showEvent(event) {
  update({ event, layers: withLayer("events"), unit: "range", time: [event.first, event.stop] });
  goTo(event.position, EVENT_ZOOM);
  describeEvent(event);
}

function keyword(text) {
  const isFound = searchWords().some((word) => fold(text).includes(word));
  return html(isFound ? "mark" : "bdi", {}, text);
}

function eventRow(event) {
  const keywords = event.keywords.map(keyword).sort((a, b) => (b.tagName === "MARK") - (a.tagName === "MARK"));
  const words = html("small", { class: "keywords" }, ...keywords.flatMap((word) => [", ", word]).slice(1));
  const notes = [words, html("small", {}, describeBriefly(event.start, event.end))];
  const row = listRow(() => showEvent(event), event.title, notes, [number(event.authors), number(event.score, event.score < 10 ? 1 : 0)]);
  row.prepend(html("td", {}, html("span", { class: "pin" }, event.rank)));
  row.dataset.event = event.rank;
  return row;
}

function foundPlaces() {
  const words = searchWords();
  if (!words.length) return [];
  foldedNames ??= names.name.map(fold);
  const rows = new Map();
  for (let row = 0; row < foldedNames.length && rows.size < FOUND_PLACES; row++) {
    const name = foldedNames[row];
    if (!rows.has(name) && words.every((word) => name.includes(word))) rows.set(name, row);
  }
  return [...rows.values()];
}

function placeButton(row) {
  const onclick = () => {
    goTo(latLng(names, row), PLACE_ZOOM);
    openPopup(latLng(names, row), [names.name[row]]);
  };
  return html("button", { class: "chip", onclick }, names.name[row]);
}

function listEvents() {
  const found = foundEvents().length;
  byId("events").tBodies[0].replaceChildren(...listedEvents().map(eventRow));
  byId("events").hidden = !found;
  byId("more").hidden = found <= state.listed;
  const scope = searchWords().length ? " with those words, on any date" : state.listedTime === data.slots ? "" : " at this time";
  byId("events-total").textContent = `${counted(found, "event")}${scope}${found > 1 ? ", most unusual first" : ""}`;
  byId("places").replaceChildren(...foundPlaces().map(placeButton));
  highlight();
}

function highlight() {
  for (const row of byId("events").tBodies[0].rows) row.ariaCurrent = row.dataset.event === `${state.event?.rank}`;
}

if (byId("search")) {
  // It searches the named places while they are shown, and wherever there are no events.
  const scope = () => (activeNamed() ? { list: "named" } : data.events ? { list: "events" } : { list: "named", layers: [data.named[0].layer] });
  byId("search").oninput = ({ target }) => update({ search: target.value, event: null, ...scope() });
}
if (data.events) {
  byId("more").onclick = () => update({ listed: state.listed + MORE_EVENTS });
  watch(["listedTime", "search", "listed"], listEvents);
  watch(["event"], highlight);
}

const counts = seriesIn("counts");
const isMixed = standouts.some(({ series }) => series !== counts[0]);
const standoutRows = byId("standouts").tBodies[0];

function showStandout({ series, area, label, time }, row) {
  const unit = series.period in LENGTHS ? series.period : "range";
  update({ layers: withLayer("counts"), series: { ...state.series, counts: counts.indexOf(series) }, label, unit, time });
  map.fire("showarea", { area });
  for (const other of standoutRows.rows) other.ariaCurrent = other === row;
}

function standoutRow(standout) {
  const { series, area, label, located, baseline, score, time, partial } = standout;
  const what = [series.label_column && series.labels[label], isMixed && series.caption, !isSpread(series) && legendOf(series, "value")].filter(Boolean).join(" · ");
  const notes = [html("small", {}, describe(time), partial ? " (partly covered)" : ""), html("small", { class: "keywords" }, what)];
  const onclick = ({ currentTarget }) => showStandout(standout, currentTarget);
  return listRow(onclick, nameOf(series, area), notes, [amount(located), amount(baseline), number(score, 1)]);
}

function listMoreStandouts() {
  standoutRows.append(...standouts.slice(standoutRows.rows.length, standoutRows.rows.length + MORE_STANDOUTS).map(standoutRow));
  byId("more-standouts").hidden = standoutRows.rows.length === standouts.length;
}

const hasBaseline = counts.some((series) => series.rows.score.some(Number.isFinite));
const none = hasBaseline ? "Nothing rose well above its baseline." : "These counts have too few periods for a baseline.";
byId("standouts-total").textContent = standouts.length ? `${counted(standouts.length, "rise")}, on any date.` : none;
byId("standouts").hidden = !standouts.length;
byId("more-standouts").onclick = listMoreStandouts;
listMoreStandouts();
