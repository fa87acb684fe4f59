// Everything that is drawn as a point: posts, seeds and events, and the names over them.

import { data, rowsOf } from "data";
import { byId, colour, counted, number } from "dom";
import { listedEvents } from "events";
import { drawLabels } from "labels";
import { canvasIn, projected } from "map";
import { KINDS, gather, postsAt } from "posts";
import { LENGTHS } from "slots";
import { isOn, overlaps, state, watch } from "state";

const SQUARE_PX = 16;
const [MIN_RADIUS_PX, MAX_RADIUS_PX, ONE_POST_PX] = [1.4, 19, 3.5];
const EVENT_RADIUS_PX = 10;
const NAMED_EVENTS = 5;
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
  const most = marks.reduce((posts, mark) => Math.max(posts, mark.posts), 0);
  const unit = Math.min(ONE_POST_PX, MAX_RADIUS_PX / Math.sqrt(most));
  const fills = Object.fromEntries(KINDS.map((kind) => [kind, `${colour(kind)}b3`]));
  Object.assign(pen, { strokeStyle: "white", lineWidth: 0.8 });
  for (const mark of marks) {
    const { x, y } = mark;
    mark.radius = Math.max(MIN_RADIUS_PX, unit * Math.sqrt(mark.posts));
    const reach = mark.radius * Math.sqrt(Math.PI / 2); // of a diamond with the disc's area
    pen.fillStyle = fills[mark.kind];
    pen.beginPath();
    if (mark.kind === "geocodes") pen.arc(x, y, mark.radius, 0, 2 * Math.PI);
    else for (const [dx, dy] of [[0, -1], [1, 0], [0, 1], [-1, 0], [0, -1]]) pen.lineTo(x + dx * reach, y + dy * reach);
    pen.fill();
    if (mark.radius > 2.5) pen.stroke();
  }
  if (data.posts) byId("sizes").textContent = most ? `The largest mark is ${counted(most, "post")}.` : "";
  return marks;
}

function drawSeeds(pen, view) {
  const marks = weeksSeeds.map((seed) => ({ kind: "seeds", x: view.x(seed.x), y: view.y(seed.y), radius: 4 }));
  Object.assign(pen, { strokeStyle: colour("ink"), lineWidth: 1.4 });
  pen.stroke(new Path2D(marks.map(({ x, y }) => `M${x - 4},${y}h8m-4,-4v8`).join("")));
  return marks;
}

// An event is a pin with its number in the table. Where pins would cover each other, the better event wins.
function drawEvents(pen, view) {
  const marks = [];
  for (const event of new Set([state.event, ...listedEvents()].filter(Boolean))) {
    const [x, y] = [view.x(event.x), view.y(event.y)];
    const isFree = marks.every((mark) => Math.hypot(mark.x - x, mark.y - y) > 1.7 * EVENT_RADIUS_PX);
    if (isFree && view.holds(x, y)) marks.push({ kind: "events", event, x, y, radius: EVENT_RADIUS_PX });
  }
  const red = colour("events");
  Object.assign(pen, { font: `700 11px ${colour("font")}`, textAlign: "center", textBaseline: "middle", lineWidth: 2 });
  for (const { event, x, y, radius } of marks.toReversed()) {
    const chosen = event === state.event;
    Object.assign(pen, { fillStyle: chosen ? red : "white", strokeStyle: red });
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
    pen.fillStyle = chosen ? "white" : red;
    pen.fillText(event.rank, x, y + 0.5, 1.7 * radius);
  }
  return marks;
}

const paint = canvasIn("marks", (pen, view) => {
  const under = [...drawPosts(pen, view), ...(isOn("seeds") ? drawSeeds(pen, view) : [])];
  const pins = isOn("events") ? drawEvents(pen, view) : [];
  drawLabels(pen, view, pins, pins.slice(0, NAMED_EVENTS));
  drawn = [...under, ...pins.toReversed()];
});

watch(["time", "confidence"], count);
watch(["time", "confidence", "layers", "search", "listed", "event"], paint);
