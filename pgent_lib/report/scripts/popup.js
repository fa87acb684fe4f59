// What pointing, a click, a tap or Enter says about a point of the map.

import { describeArea, districtAt, figureAt, figureOf, pointOut } from "areas";
import { latLng } from "data";
import { byId, counted, html, number } from "dom";
import { nearestName, wayTo } from "labels";
import { coordinates, goTo, map } from "map";
import { drawn, placeNamedBy } from "marks";
import { describePlace, outlineAt } from "named";
import { activeSeries, isOutside } from "series";
import { SHADING, describeTimes, state, update, watch } from "state";

const REACH_PX = 12;
const [AREA_ZOOM, TOWN_ZOOM] = [13, 8]; // at most; an area is shown among its neighbours
const PIN_HEIGHT_PX = 22;
const BUTTONS_PX = 50; // the zoom buttons lie over popups
const NEAR_M = { sight: 120, landmark: 120, place: 150, park: 250, road: 120, street: 120 };
const tooltip = L.tooltip({ direction: "auto", offset: [12, 0] });

const eventLines = (event) => [
  event.title,
  event.keywords.join(", "),
  describeTimes(event.start, event.end),
  `${counted(event.authors, "author")} who were there, against ${number(event.usual_authors, 1)} usually; ${counted(event.posts, "post")}`,
];

function markLines(mark) {
  if (mark.kind === "seeds") return ["A seed: a spot that was busy before this week"];
  const [name, naming] = placeNamedBy(mark);
  const posts = mark.kind === "geocodes" ? `${counted(mark.posts, "geocoded post")}, probably written here` : `${counted(mark.posts, "post")} geotagged here`;
  return name ? [name, `${posts}; ${number(naming)} ${naming > 1 ? "name" : "names"} this place`] : [posts];
}

// Whatever has a name of its own needs no neighbour's.
function whereabouts(position, title, isNamed) {
  const nearest = isNamed ? [] : [["sight", "landmark"], Object.keys(NEAR_M)].map((styles) => nearestName(position, styles));
  const place = nearest.find((name) => name && name.metres < NEAR_M[name.style]);
  const district = districtAt(position);
  const said = (word, name) => name && !title.startsWith(name) && `${word} ${name}`;
  return new Set([said("Near", place?.name), district ? said("In", district) : wayTo(position), coordinates(position)]);
}

export function openPopup(position, lines, { liftPx = 2, isNamed = false, isPlace = true, isAddressed = isPlace } = {}) {
  const said = lines.filter(Boolean).map((line, at) => html(at ? "p" : "b", {}, line));
  const where = [...(isAddressed ? whereabouts(position, lines[0] ?? "", isNamed) : [])].filter(Boolean).map((line) => html("small", {}, line));
  const content = html("div", { id: "popup" }, ...said, ...where);
  map.closeTooltip(tooltip).openPopup(content, position, {
    maxWidth: Math.min(290, map.getSize().x - 2 * BUTTONS_PX),
    offset: [0, -liftPx],
    className: isPlace ? "" : "no-tip",
    autoPanPaddingTopLeft: [BUTTONS_PX, byId("keys").offsetHeight + 14],
  });
  byId("announced").textContent = [...content.children].map((line) => line.textContent).join(". ");
}

export function describeEvent(event, covered = []) {
  openPopup(event.position, [...eventLines(event), covered.length && `Also here: no. ${covered.join(", ")}`], { liftPx: PIN_HEIGHT_PX, isNamed: true });
}

function markAt(point) {
  const gap = (mark) => Math.hypot(mark.x - point.x, mark.y - point.y) - mark.radius;
  return drawn.findLast((mark) => gap(mark) <= 0) ?? drawn.filter((mark) => gap(mark) < REACH_PX).sort((a, b) => gap(a) - gap(b))[0];
}

function describePoint(point) {
  const mark = markAt(point);
  if (mark?.event) return describeEvent(mark.event, mark.covered);
  const position = map.containerPointToLatLng(mark ? [mark.x, mark.y] : point);
  const place = mark ? mark.place : outlineAt(position);
  if (state.place && !place) update({ place: null });
  if (place) return openPlace(place, position);
  const [lines, figure] = [mark && !mark.figure ? markLines(mark) : [], mark?.figure ?? figureAt(position)];
  openPopup(position, [...lines, ...describeArea(figure)], { isNamed: lines.length > 1, isAddressed: !isWide(figure) });
  pointOut(figure);
}

// A town or a county needs no way to it, and its middle is no position of anyone's.
const isWide = (figure) => Boolean(figure) && activeSeries().hasOwnView && activeSeries().named;

function openPlace(place, position) {
  openPopup(position, describePlace(place), { isAddressed: false });
  pointOut(null, place.rings);
  update({ place });
}

// The map zooms out for a place that is too large for it, and in only for a small one.
function showPlace({ place }) {
  const fits = place.radius_m ? map.getBoundsZoom(place.position.toBounds(3 * place.radius_m)) : AREA_ZOOM + 2;
  if (map.getZoom() > fits) map.setZoom(fits, { animate: false });
  goTo(place.position, place.scale !== "point" ? 0 : place.radius_m ? Math.min(fits, TOWN_ZOOM) : fits);
  openPlace(place, place.position);
}

// The row with no area has no place of its own, so it is described over the middle of the map.
function showArea({ area }) {
  const series = activeSeries();
  const isPlace = !isOutside(series, area);
  const position = isPlace ? latLng(series.centres, area) : map.getCenter();
  const outline = series.rings[area]?.flat();
  goTo(position, !isPlace ? 0 : outline.length ? Math.min(AREA_ZOOM, map.getBoundsZoom(outline) - 2.5) : TOWN_ZOOM);
  openPopup(position, describeArea(figureOf(area)), { isNamed: series.named, isPlace, isAddressed: isPlace && !isWide(figureOf(area)) });
  pointOut(figureOf(area));
}

function hover({ containerPoint, latlng, originalEvent }) {
  const mark = markAt(containerPoint);
  const place = mark ? mark.place : outlineAt(latlng);
  const areaLines = () => (place ? describePlace(place) : describeArea(mark?.figure ?? figureAt(latlng))).slice(0, 1);
  const lines = mark?.event ? eventLines(mark.event) : mark && mark.kind !== "circles" ? markLines(mark) : areaLines();
  const isOnMap = !originalEvent.buttons && !originalEvent.target.closest(".leaflet-popup, .leaflet-control");
  byId("map").classList.toggle("on-mark", Boolean(mark));
  if (lines.length && isOnMap) tooltip.setLatLng(latlng).setContent(html("span", {}, lines.join("\n"))).openOn(map);
  else tooltip.close();
}

watch([...SHADING, "confidence"], () => map.closePopup());
map.on("click", ({ containerPoint }) => describePoint(containerPoint));
map.on("mousemove", hover);
map.on("mouseout movestart", () => tooltip.close());
map.on("popupclose", () => pointOut());
map.on("showarea", showArea);
map.on("showplace", showPlace);
map.on("keypress", ({ originalEvent: { key, target } }) => {
  if (key === "Enter" && target === map.getContainer()) describePoint(map.getSize().divideBy(2));
});
