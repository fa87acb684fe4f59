// Everything that is drawn as a point: posts, summed for the chosen time and confidence, seeds, events, and circles
// for the areas and named places that have no outline.

import { areaCircles, leadingAreas } from "areas";
import { data, rowsOf } from "data";
import { byId, clamp, colour, counted, html, number } from "dom";
import { listedEvents } from "events";
import { drawLabels } from "labels";
import { canvasIn, projected } from "map";
import { leadingPlaces, namedCircles } from "named";
import { LENGTHS, SHADING, isOn, overlaps, state, watch } from "state";

const NAMING_SHARE = 0.2;
const NEIGHBOURS = [-1, 0, 1].flatMap((across) => [-1, 0, 1].map((down) => (across << 14) + down)).filter(Boolean);
const SQUARE_PX = 16;
const [MIN_RADIUS_PX, MAX_RADIUS_PX, ONE_POST_PX] = [1.6, 20, 5];
const EVENT_RADIUS_PX = 10;
const PIN_PX = 16; // from an event to the middle of its pin
const [CLEARED_MARKS, CLEARED_CIRCLES] = [40, 6]; // the largest, which no name may cover
const MAX_CIRCLES = 500; // in view; more would be a carpet of dots
const KINDS = data.posts ? ["geotags", "geocodes"] : [];
export const spots = Object.fromEntries(KINDS.map((kind) => [kind, projected(data.posts[kind].spots)]));

// The posts at each spot, and their total. Geotags have a confidence of 100.
function postsAt(kind, time, least) {
  const { rowsBefore, spot, confidence, posts } = data.posts[kind];
  const [from, to] = time.map((slot) => rowsBefore[clamp(slot - data.slots[0], 0, rowsBefore.length - 1)]);
  const bySpot = new Uint32Array(spots[kind].x.length);
  let total = 0;
  for (let row = from; row < to; row++) {
    if (confidence[row] < least) continue;
    bySpot[spot[row]] += posts[row];
    total += posts[row];
  }
  return { bySpot, total };
}

// Spots that are close on the screen become one mark, at their centre of gravity.
function gather(kind, bySpot, view) {
  const { x, y } = spots[kind];
  const { name } = data.posts[kind].spots;
  // Squares are fixed to the Earth, so that marks stay as they are when the map is dragged.
  const [left, top] = [view.x(0), view.y(0)];
  const squareAt = (across, down) => ((((across - left) / SQUARE_PX) & 0x3fff) << 14) | (((down - top) / SQUARE_PX) & 0x3fff);
  const marks = new Map();
  for (let spot = 0; spot < bySpot.length; spot++) {
    if (!bySpot[spot]) continue;
    const [across, down] = [view.x(x[spot]), view.y(y[spot])];
    if (!view.holds(across, down)) continue;
    const square = squareAt(across, down);
    if (!marks.has(square)) marks.set(square, { kind, posts: 0, x: 0, y: 0, names: [] });
    absorb(marks.get(square), bySpot[spot], across, down);
    if (name[spot]) marks.get(square).names.push([name[spot], bySpot[spot]]);
  }
  // A square's edge can cut a pile in two, so larger marks take in their closest neighbours.
  for (const [square, mark] of [...marks].sort((a, b) => b[1].posts - a[1].posts)) {
    if (!marks.has(square)) continue;
    for (const step of NEIGHBOURS) {
      const other = marks.get(square + step);
      if (!other || other.posts > mark.posts || Math.hypot(other.x - mark.x, other.y - mark.y) > 0.7 * SQUARE_PX) continue;
      absorb(mark, other.posts, other.x, other.y);
      mark.names = mark.names.concat(other.names);
      marks.delete(square + step);
    }
  }
  return [...marks.values()];
}

// The place that most of a mark's own posts name, and how many do. A few posts among many name nothing.
export function placeNamedBy(mark) {
  const posts = new Map();
  for (const [name, count] of mark.names) posts.set(name, (posts.get(name) ?? 0) + count);
  const [first] = [...posts].sort((a, b) => b[1] - a[1]);
  return first?.[1] >= NAMING_SHARE * mark.posts ? first : [];
}

function absorb(mark, posts, x, y) {
  mark.posts += posts;
  mark.x += ((x - mark.x) * posts) / mark.posts;
  mark.y += ((y - mark.y) * posts) / mark.posts;
}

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
  const marks = KINDS.filter(isOn).flatMap((kind) => gather(kind, sums[kind].bySpot, view));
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
  showSizes(most, radiusOf, "post");
  return marks;
}

// They come largest first. Their key is that of their shades, if they have any.
function drawCircles(pen, view, circles) {
  const most = circles[0]?.size;
  const largest = Math.min(MAX_RADIUS_PX + 4, view.width / 22, circles[0]?.place ? ONE_POST_PX * Math.sqrt(most) : Infinity);
  const radiusOf = (size) => Math.max(MIN_RADIUS_PX + 1, largest * Math.sqrt(size / most));
  const inView = circles.filter(({ x, y }) => view.holds(view.x(x), view.y(y)));
  const marks = inView.slice(0, MAX_CIRCLES).map((own) => ({ ...own, kind: "circles", x: view.x(own.x), y: view.y(own.y), radius: radiusOf(own.size) }));
  byId("smaller").hidden = marks.length === inView.length;
  Object.assign(pen, { strokeStyle: circles[0]?.place ? "white" : colour("ink"), lineWidth: 0.7 });
  for (const { x, y, radius, fill } of marks) {
    pen.fillStyle = fill;
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }
  if (circles[0]?.place) showSizes(most, radiusOf, "author");
  return marks;
}

function showSizes(most, radiusOf, noun) {
  const top = 10 ** Math.floor(Math.log10(most));
  const round = [5, 2, 1].map((digit) => digit * top).find((posts) => posts <= most);
  const sample = (posts) => html("span", {}, html("i", { style: `--size: ${2 * radiusOf(posts)}px` }), number(posts));
  byId("sizes").hidden = !most;
  byId("sizes").replaceChildren(...[round / 100, round / 10, round].filter((posts) => posts >= 1).map(sample), round > 1 ? `${noun}s` : noun);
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
  const circles = drawCircles(pen, view, [...areaCircles(), ...namedCircles()]);
  const crosses = isOn("seeds") ? drawSeeds(pen, view) : [];
  const pins = isOn("events") ? drawEvents(pen, view) : [];
  const largest = posts.slice(0, CLEARED_MARKS).map((mark) => ({ ...mark, name: placeNamedBy(mark)[0] }));
  const radiusAt = ({ x, y }) => circles.find((circle) => circle.x === view.x(x) && circle.y === view.y(y))?.radius;
  const leading = [...leadingAreas(), ...leadingPlaces()].map((own) => ({ ...own, radius: radiusAt(own) }));
  drawLabels(pen, view, { posts: [...largest, ...circles.slice(0, CLEARED_CIRCLES)], pins, leading });
  drawn = [...posts, ...circles, ...crosses, ...pins.toReversed()];
});

watch(["time", "confidence"], count);
watch([...SHADING, "confidence", "search", "listed", "event"], paint);
