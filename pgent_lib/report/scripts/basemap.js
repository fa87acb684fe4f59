// What lies under the marks: the world's coasts and borders, and a city's land, water, parks, streets and districts.

import { data, shapesOf } from "data";
import { byId, clamp, colour } from "dom";
import { names } from "labels";
import { canvasIn, map, rendererIn, showsWorld } from "map";
import { spots } from "marks";

const { shapes } = data;
const [land, renderer] = ["land", "basemap"].map(rendererIn);
const filled = (name) => ({ stroke: false, fillColor: colour(name), fillOpacity: 1, fillRule: "nonzero" });
const add = (make, paths, style) => make(shapesOf(paths).flat(), { renderer, interactive: false, ...style }).addTo(map);

if (data.world) {
  const [beneath, above] = ["world", "borders"].map(rendererIn);
  const world = L.layerGroup([
    add(L.polygon, data.world.land, { ...filled("land"), renderer: beneath }),
    add(L.polyline, data.world.regions, { color: colour("border"), weight: 0.6, opacity: 0.7, renderer: above }),
    add(L.polyline, data.world.land, { color: colour("muted"), weight: 0.9, renderer: above }),
  ]).addTo(map);
  const switchWorld = () => map[byId("map").classList.toggle("world", showsWorld()) ? "addLayer" : "removeLayer"](world);
  map.on("moveend", switchWorld);
  switchWorld();
}
if (shapes.districts.shapes && !shapes.sea.shapes) {
  // With no coast, the districts' edge is the best sign of where the city ends.
  byId("map").classList.add("beyond");
  add(L.polygon, shapes.districts, { ...filled("land"), renderer: land });
}
add(L.polygon, shapes.built, { ...filled("built"), renderer: land });
add(L.polygon, shapes.parks, filled("park"));
add(L.polygon, shapes.beaches, filled("beach"));
add(L.polygon, shapes.sea, filled("water"));
add(L.polygon, shapes.lakes, filled("water"));
add(L.polyline, shapes.coast, { color: colour("water"), weight: 2 });
const lines = [
  [add(L.polyline, shapes.rivers, { color: colour("water") }), 2.5],
  [add(L.polyline, shapes.rails, { color: colour("rail") }), 0.5],
  [add(L.polyline, shapes.streets, { color: colour("street") }), 0.7],
  [add(L.polyline, shapes.roads, { color: colour("road") }), 1.3],
];
add(L.polyline, shapes.districts, { color: colour("border"), weight: 0.9, opacity: 0.75 });

// The map draws the lines anew after each zoom, so they need not ask for it.
function widen() {
  for (const [line, weight] of lines) line.options.weight = weight * Math.max(0.5, 1.45 ** (map.getZoom() - 13));
}
map.on("zoomend", widen);
widen();

// Without real streets, specks show where the city is built up: named places, or else every geotag.
const specks = data.posts && { places: names, geotags: spots.geotags }[data.fabric];
if (specks) {
  canvasIn("fabric", (pen, view) => {
    pen.fillStyle = colour(data.fabric === "places" ? "speck" : "density");
    const size = clamp(view.zoom - 12, 1.5, 3);
    for (let row = 0; row < specks.x.length; row++) {
      const [x, y] = [view.x(specks.x[row]), view.y(specks.y[row])];
      if (view.holds(x, y)) pen.fillRect(x - size / 2, y - size / 2, size, size);
    }
  })();
}

if (data.tiles) {
  const tiles = L.tileLayer(data.tiles, { attribution: byId("tile-credit").innerHTML });
  byId("tiles").onchange = ({ target }) => {
    map[target.checked ? "addLayer" : "removeLayer"](tiles);
    byId("map").classList.toggle("online", target.checked);
  };
}
