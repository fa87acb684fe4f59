// The Leaflet map, its gestures, and the canvases that follow it.

import { data, latLng } from "data";
import { byId, html } from "dom";
import { activeSeries } from "series";
import { activeNamed, watch } from "state";

const MARGIN = 0.15; // of the view, drawn beyond each edge so that a short drag shows no blank
const byTouch = matchMedia("(pointer: coarse)").matches;
const [WORLD_DEGREES, CITY_ZOOM] = [130, 9];

// Mercator's projection keeps shapes true at any zoom, but swells the far north. So a page about much of the world has
// Miller's, unless it must match online tiles.
const Mercator = L.Projection.SphericalMercator;
const MILLER = {
  bounds: Mercator.bounds,
  project: ({ lat, lng }) => Mercator.project({ lat: 0.8 * lat, lng }).scaleBy(L.point(1, 1.25)),
  unproject(point) {
    const { lat, lng } = Mercator.unproject(point.unscaleBy(L.point(1, 1.25)));
    return L.latLng(1.25 * lat, lng);
  },
};
const isWorld = data.box.lon[1] - data.box.lon[0] > WORLD_DEGREES * data.perDegree && !data.tiles;

// One finger and the wheel scroll the page. Two fingers move the map, and the wheel zooms it once it has the focus.
export const map = L.map("map", {
  dragging: !byTouch,
  scrollWheelZoom: false,
  fadeAnimation: false,
  zoomSnap: 0.25,
  minZoom: data.world ? 0 : 4,
  maxZoom: data.isRegional ? 14 : 18,
  crs: isWorld ? { ...L.CRS.EPSG3857, projection: MILLER } : L.CRS.EPSG3857,
});
map.on("focus", () => map.scrollWheelZoom.enable());
map.on("blur", () => map.scrollWheelZoom.disable());
map.attributionControl.setPrefix(false).addAttribution(byId("credits").innerHTML);
L.control.scale({ imperial: false }).addTo(map);

// The built-in coasts are too coarse for a city's own map, which takes over when the view is close to it.
const city = L.latLngBounds(latLng(data.box, 0), latLng(data.box, 1)).pad(0.25);
export const showsWorld = () => Boolean(data.world) && (data.isRegional || map.getZoom() < CITY_ZOOM || !city.contains(map.getCenter()));

// A city's posts and areas share one view. Anything else is framed on whichever layer is shown.
function homeView() {
  const series = activeSeries();
  return activeNamed()?.view ?? (series?.hasOwnView ? series.view : (data.view ?? series?.view ?? framed ?? data.box));
}
let framed;
function showCity() {
  framed = homeView();
  map.fitBounds([latLng(framed, 0), latLng(framed, 1)], { animate: false, padding: [16, 16] });
}
const home = L.control({ position: "topleft" });
home.onAdd = () => byId("whole-city");
home.addTo(map);
byId("whole-city").onclick = showCity;
L.DomEvent.disableClickPropagation(byId("whole-city"));
watch(["layers", "series"], () => {
  map.invalidateSize({ pan: false }); // the controls of the shading come and go above it
  if (framed !== homeView()) showCity();
});

// Each pane lies above those made before it.
["world", "land", "fabric", "basemap", "areas", "borders", "marks"].forEach((name, at) => {
  Object.assign(map.createPane(name).style, { zIndex: (at < 2 ? 150 : 300) + at, pointerEvents: "none" });
});

export const coordinates = (position) => `${position.lat.toFixed(4)}, ${position.wrap().lng.toFixed(4)}`;

export function encloses(rings, { lat, lng }) {
  const crosses = (a, b) => a.lat > lat !== b.lat > lat && lng < a.lng + ((b.lng - a.lng) * (lat - a.lat)) / (b.lat - a.lat);
  return rings.flatMap((ring) => ring.filter((point, at) => crosses(point, ring.at(at - 1)))).length % 2 === 1;
}

export const rendererIn = (pane) => L.canvas({ pane, padding: MARGIN });

// Points as pixels at zoom 0, from which any view's pixels are one multiplication away.
export function projected(points) {
  const [x, y] = [new Float64Array(points.lat.length), new Float64Array(points.lat.length)];
  for (let row = 0; row < x.length; row++) ({ x: x[row], y: y[row] } = map.project(latLng(points, row), 0));
  return { x, y };
}

// A canvas that `draw(pen, view)` paints after each move. Returns the function that paints it again.
export function canvasIn(pane, draw) {
  const canvas = html("canvas");
  const overlay = L.svgOverlay(canvas, map.getBounds(), { pane }).addTo(map);
  function paint() {
    const margin = map.getSize().multiplyBy(MARGIN).round();
    const corner = map.getPixelBounds().min.subtract(margin);
    const size = map.getSize().add(margin.multiplyBy(2));
    const scale = 2 ** map.getZoom();
    overlay.setBounds(L.latLngBounds(map.unproject(corner), map.unproject(corner.add(size))));
    const pixels = size.multiplyBy(devicePixelRatio).round();
    if (canvas.width !== pixels.x || canvas.height !== pixels.y) Object.assign(canvas, { width: pixels.x, height: pixels.y });
    const pen = canvas.getContext("2d");
    pen.reset();
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.translate(margin.x, margin.y);
    const [left, top, width, height] = [corner.x + margin.x, corner.y + margin.y, map.getSize().x, map.getSize().y];
    draw(pen, {
      zoom: map.getZoom(),
      metresPerPixel: map.containerPointToLatLng([0, height / 2]).distanceTo(map.containerPointToLatLng([1, height / 2])),
      width,
      height,
      x: (world) => world * scale - left,
      y: (world) => world * scale - top,
      holds: (x, y) => x > -margin.x && x < width + margin.x && y > -margin.y && y < height + margin.y,
    });
  }
  map.on("moveend", paint);
  return paint;
}

export function goTo(position, zoom) {
  map.setView(position, Math.max(map.getZoom(), zoom), { animate: false });
  byId("map").closest(".map-frame").scrollIntoView({ block: "nearest" });
}
