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

// Spots that share a square of the screen become one mark, at their centre of gravity. Largest first.
export function gather(kind, bySpot, view, squarePx) {
  const { x, y } = spots[kind];
  const [left, top] = [view.x(0), view.y(0)];
  const marks = new Map();
  for (let spot = 0; spot < bySpot.length; spot++) {
    const posts = bySpot[spot];
    if (!posts) continue;
    const [across, down] = [view.x(x[spot]), view.y(y[spot])];
    if (!view.holds(across, down)) continue;
    // Squares are fixed to the Earth, so that marks stay as they are when the map is dragged.
    const key = (((across - left) / squarePx) & 0x3fff) << 14 | (((down - top) / squarePx) & 0x3fff);
    let mark = marks.get(key);
    if (!mark) marks.set(key, (mark = { kind, posts: 0, x: 0, y: 0 }));
    mark.posts += posts;
    mark.x += ((across - mark.x) * posts) / mark.posts;
    mark.y += ((down - mark.y) * posts) / mark.posts;
  }
  return [...marks.values()].sort((a, b) => b.posts - a.posts);
}
