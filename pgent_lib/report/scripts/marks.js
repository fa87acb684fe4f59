// Everything that is drawn as a point: posts, seeds and events, and the names over them.

import { leadingAreas } from "areas";
import { data, rowsOf } from "data";
import { byId, colour, counted, html, number } from "dom";
import { listedEvents } from "events";
import { drawLabels } from "labels";
import { canvasIn, projected } from "map";
import { KINDS, gather, postsAt } from "posts";
import { LENGTHS } from "slots";
import { SHADING, isOn, overlaps, state, watch } from "state";

const SQUARE_PX = 16;
const [MIN_RADIUS_PX, MAX_RADIUS_PX, ONE_POST_PX] = [1.6, 20, 5];
const EVENT_RADIUS_PX = 10;
const PIN_PX = 16; // from an event to the middle of its pin
const CLEARED_MARKS = 40; // the largest, which no name may cover
const seeds = data.seeds ? rowsOf({ ...data.seeds, ...projected(data.seeds) }) : [];

export let drawn = []; // what a click can hit, topmost last
const sums = {};
let weeksSeeds = [];

function count() {
  for (const kind of KINDS) {
    sums[kind] = postsAt(kind, state.time, kind === "geocodes" ? state.confidence : 0);
    byId(`${kind}-total`).textContent = counted(sums[kind].total, "post");
  }
  const inTime = seeds.filter((seed) => overlaps(seed.week, seed.week + LENGTHS.week));
  weeksSeeds = [...new Map(inTime.map((seed) => [`${seed.lat} ${seed.lon}`, seed])).values()];
  if (data.seeds) byId("seeds-total").textContent = number(weeksSeeds.length);
}

function drawPosts(pen, view) {
  const marks = KINDS.filter(isOn).flatMap((kind) => gather(kind, sums[kind].bySpot, view, SQUARE_PX));
  marks.sort((a, b) => b.posts - a.posts);
  const most = marks.reduce((posts, mark) => Math.max(posts, mark.posts), 0);
  const unit = Math.min(ONE_POST_PX, Math.min(MAX_RADIUS_PX, view.width / 26) / Math.sqrt(most));
  const radiusOf = (posts) => Math.max(MIN_RADIUS_PX, unit * Math.sqrt(posts));
  const fills = Object.fromEntries(KINDS.map((kind) => [kind, `${colour(kind)}b3`]));
  Object.assign(pen, { strokeStyle: "white", lineWidth: 0.8 });
  for (const mark of marks) {
    const { x, y } = mark;
    mark.radius = radiusOf(mark.posts);
    const reach = mark.radius * Math.sqrt(Math.PI / 2); // of a diamond with the disc's area
    pen.fillStyle = fills[mark.kind];
    pen.beginPath();
    if (mark.kind === "geocodes") pen.arc(x, y, mark.radius, 0, 2 * Math.PI);
    else for (const [dx, dy] of [[0, -1], [1, 0], [0, 1], [-1, 0], [0, -1]]) pen.lineTo(x + dx * reach, y + dy * reach);
    pen.fill();
    if (mark.radius > 2.5) pen.stroke();
  }
  showSizes(most, radiusOf);
  return marks;
}

function showSizes(most, radiusOf) {
  const top = 10 ** Math.floor(Math.log10(most));
  const round = [5, 2, 1].map((digit) => digit * top).find((posts) => posts <= most);
  const sample = (posts) => html("span", {}, html("i", { style: `--size: ${2 * radiusOf(posts)}px` }), number(posts));
  byId("sizes").hidden = !most;
  byId("sizes").replaceChildren(...[round / 100, round / 10, round].filter((posts) => posts >= 1).map(sample), round > 1 ? "posts" : "post");
}

function drawSeeds(pen, view) {
  const marks = weeksSeeds.map((seed) => ({ kind: "seeds", x: view.x(seed.x), y: view.y(seed.y), radius: 4 }));
  Object.assign(pen, { strokeStyle: colour("ink"), lineWidth: 1.4 });
  pen.stroke(new Path2D(marks.map(({ x, y }) => `M${x - 4},${y}h8m-4,-4v8`).join("")));
  return marks;
}

// An event is a pin with its number in the table. Where pins would cover each other, the better event wins.
function pinsIn(view) {
  const pins = [];
  // A search lists events of all dates, but the map has only those of its own time.
  const events = [state.event, ...listedEvents()].filter((event) => event && overlaps(event.first, event.stop));
  for (const event of new Set(events)) {
    const [x, y] = [view.x(event.x), view.y(event.y) - PIN_PX];
    const over = pins.find((pin) => Math.hypot(pin.x - x, pin.y - y) < 1.5 * EVENT_RADIUS_PX);
    if (over) over.covered.push(event.rank);
    else if (view.holds(x, y)) pins.push({ kind: "events", event, x, y, radius: EVENT_RADIUS_PX, covered: [] });
  }
  return pins;
}

function drawEvents(pen, view) {
  const [pins, red] = [pinsIn(view), colour("events")];
  const opening = Math.acos(EVENT_RADIUS_PX / PIN_PX);
  Object.assign(pen, { font: `700 11px ${colour("font")}`, textAlign: "center", textBaseline: "middle", lineWidth: 1.5 });
  for (const { event, x, y, radius } of pins.toReversed()) {
    if (event === state.event) {
      Object.assign(pen, { fillStyle: `${red}14`, strokeStyle: red });
      pen.beginPath();
      pen.arc(x, y + PIN_PX, event.radius_m / view.metresPerPixel, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    }
    Object.assign(pen, { fillStyle: red, strokeStyle: "white" });
    pen.beginPath();
    pen.arc(x, y, radius, Math.PI / 2 + opening, Math.PI / 2 - opening);
    pen.lineTo(x, y + PIN_PX);
    pen.closePath();
    pen.fill();
    pen.stroke();
    pen.fillStyle = "white";
    pen.fillText(event.rank, x, y + 0.5, 1.7 * radius);
  }
  return pins;
}

const paint = canvasIn("marks", (pen, view) => {
  const posts = drawPosts(pen, view);
  const crosses = isOn("seeds") ? drawSeeds(pen, view) : [];
  const pins = isOn("events") ? drawEvents(pen, view) : [];
  drawLabels(pen, view, { posts: posts.slice(0, CLEARED_MARKS), pins, leading: leadingAreas() });
  drawn = [...posts, ...crosses, ...pins.toReversed()];
});

watch(["time", "confidence"], count);
watch([...SHADING, "confidence", "search", "listed", "event"], paint);
