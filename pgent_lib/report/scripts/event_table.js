// The table of events beside the map, and the search, which also finds places.

import { data, latLng } from "data";
import { byId, counted, html, number } from "dom";
import { fold, foundEvents, listedEvents, searchWords } from "events";
import { names } from "names";
import { goTo } from "map";
import { describeEvent, openPopup } from "popup";
import { describeBriefly } from "slots";
import { state, update, watch, withLayer } from "state";

const [EVENT_ZOOM, PLACE_ZOOM] = [14.5, 15.5];
const MORE_EVENTS = 20;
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
  return html(
    "tr",
    { onclick: () => showEvent(event), "data-event": event.rank },
    html("td", {}, html("span", { class: "pin" }, event.rank)),
    html(
      "td",
      {},
      html("button", { class: "link" }, event.title),
      html("small", { class: "keywords" }, ...keywords.flatMap((word) => [", ", word]).slice(1)),
      html("small", {}, describeBriefly(event.start, event.end)),
    ),
    html("td", { class: "number" }, number(event.authors)),
    html("td", { class: "number" }, number(event.score, event.score < 10 ? 1 : 0)),
  );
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

function list() {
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

byId("search").oninput = ({ target }) => update({ search: target.value, event: null, list: "events" });
byId("more").onclick = () => update({ listed: state.listed + MORE_EVENTS });
watch(["listedTime", "search", "listed"], list);
watch(["event"], highlight);
