// Geocodes and geotags, which come as counts by slot and spot, summed for the chosen time and confidence.

import { data } from "data";
import { clamp } from "dom";
import { projected } from "map";

export const KINDS = data.posts ? ["geotags", "geocodes"] : [];
export const spots = Object.fromEntries(KINDS.map((kind) => [kind, projected(data.posts[kind].spots)]));

// The posts at each spot, and their total. Geotags have a confidence of 100.
export function postsAt(kind, time, least) {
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
export function gather(kind, bySpot, view, squarePx) {
  const { x, y } = spots[kind];
  const { name } = data.posts[kind].spots;
  // Squares are fixed to the Earth, so that marks stay as they are when the map is dragged.
  const [left, top] = [view.x(0), view.y(0)];
  const squareAt = (across, down) => ((((across - left) / squarePx) & 0x3fff) << 14) | (((down - top) / squarePx) & 0x3fff);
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
      if (!other || other.posts > mark.posts || Math.hypot(other.x - mark.x, other.y - mark.y) > 0.7 * squarePx) continue;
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

const NAMING_SHARE = 0.2;
const NEIGHBOURS = [-1, 0, 1].flatMap((across) => [-1, 0, 1].map((down) => (across << 14) + down)).filter(Boolean);

function absorb(mark, posts, x, y) {
  mark.posts += posts;
  mark.x += ((x - mark.x) * posts) / mark.posts;
  mark.y += ((y - mark.y) * posts) / mark.posts;
}
