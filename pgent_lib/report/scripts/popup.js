// What a click, a tap or Enter says about a point of the map.

import { byId, counted, html, number } from "dom";
import { areaAt, districtAt } from "areas";
import { nearestName, wayTo } from "names";
import { coordinates, goTo, map } from "map";
import { drawn } from "marks";
import { describeTimes } from "slots";
import { watch } from "state";

const REACH_PX = 12;
const PIN_HEIGHT_PX = 22;
const BUTTONS_PX = 50; // the zoom buttons lie over popups
const NEAR_M = { sight: 120, landmark: 120, place: 150, park: 250, road: 120, street: 120 };

const eventLines = (event) => [
  event.title,
  event.keywords.join(", "),
  describeTimes(event.start, event.end),
  `${counted(event.authors, "author")}, against ${number(event.usual_authors, 1)} usually; ${counted(event.posts, "post")}`,
];

function markLines(mark) {
  if (mark.kind === "seeds") return ["A seed: a spot that was busy before this week"];
  return [counted(mark.posts, mark.kind === "geocodes" ? "geocoded post" : "geotagged post")];
}

function whereabouts(position, title = "") {
  const nearest = [["sight", "landmark"], Object.keys(NEAR_M)].map((styles) => nearestName(position, styles));
  const place = nearest.find((name) => name && name.metres < NEAR_M[name.style]);
  const district = districtAt(position);
  const said = (word, name) => name && !title.startsWith(name) && `${word} ${name}`;
  return new Set([said("Near", place?.name), district ? said("In", district) : wayTo(position), coordinates(position)]);
}

export function openPopup(position, lines, liftPx = 2) {
  const said = lines.filter(Boolean).map((line, at) => html(at ? "p" : "b", {}, line));
  const where = [...whereabouts(position, lines[0])].filter(Boolean).map((line) => html("small", {}, line));
  const content = html("div", { id: "popup" }, ...said, ...where);
  map.openPopup(content, position, {
    maxWidth: Math.min(260, map.getSize().x - 2 * BUTTONS_PX),
    offset: [0, -liftPx],
    autoPanPaddingTopLeft: [BUTTONS_PX, byId("keys").offsetHeight + 14],
  });
  byId("announced").textContent = [...content.children].map((line) => line.textContent).join(". ");
}

export function describeEvent(event, covered = []) {
  openPopup(event.position, [...eventLines(event), covered.length && `Also here: no. ${covered.join(", ")}`], PIN_HEIGHT_PX);
}

function describePoint(point) {
  const gap = (mark) => Math.hypot(mark.x - point.x, mark.y - point.y) - mark.radius;
  const mark = drawn.findLast((mark) => gap(mark) <= 0) ?? drawn.filter((mark) => gap(mark) < REACH_PX).sort((a, b) => gap(a) - gap(b))[0];
  if (mark?.event) return describeEvent(mark.event, mark.covered);
  const position = map.containerPointToLatLng(mark ? [mark.x, mark.y] : point);
  openPopup(position, [...(mark ? markLines(mark) : []), ...areaAt(position)]);
}

watch(["time", "confidence", "layers", "series"], () => map.closePopup());
map.on("click", ({ containerPoint }) => describePoint(containerPoint));
map.on("showarea", ({ position }) => {
  goTo(position, 0);
  openPopup(position, areaAt(position));
});
map.on("keypress", ({ originalEvent: { key, target } }) => {
  if (key === "Enter" && target === map.getContainer()) describePoint(map.getSize().divideBy(2));
});
