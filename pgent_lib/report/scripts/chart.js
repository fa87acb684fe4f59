// A small line chart of shares. Lines are told apart by their dashes and by the key, as well as by colour.

import { html, onWidth, percent, svg } from "dom";

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [250, 42, 14, 10, 42];
const SHARES = [0, 0.25, 0.5, 0.75, 1];

// `axis` has a title, ticks and `share`, which takes a value to 0..1. Returns the function that marks points.
export function lineChart(figure, axis, lines) {
  const [plot, marker] = [svg("svg", { height: HEIGHT, role: "img", "aria-label": figure.dataset.about }), svg("g")];
  const sample = (line) => svg("svg", { width: 24, height: 8 }, svg("path", { class: `line ${line.style}`, d: "M0,4h24" }));
  figure.append(html("ul", { class: "key" }, ...lines.map((line) => html("li", {}, sample(line), line.name))), plot);
  let [width, marked] = [0, []];
  const x = (value) => LEFT + axis.share(value) * (width - LEFT - RIGHT);
  const y = (share) => TOP + (1 - share) * (HEIGHT - TOP - BOTTOM);
  const dots = (points, style, r) => points.map(([at, share]) => svg("circle", { class: `dot ${style}`, cx: x(at), cy: y(share), r }));

  function mark(points = marked) {
    marked = points;
    const rule = points.slice(0, 1).map(([at]) => svg("path", { class: "rule", d: `M${x(at)},${y(0)}V${y(1)}` }));
    marker.replaceChildren(...rule, ...dots(points, "", 4.5));
  }

  onWidth(figure, (pixels) => {
    width = pixels;
    plot.replaceChildren(
      ...SHARES.flatMap((share) => [
        svg("path", { class: "tick", d: `M${LEFT},${y(share)}H${width - RIGHT}` }),
        svg("text", { x: LEFT - 6, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
      ]),
      ...axis.ticks.map((tick) => svg("text", { x: x(tick), y: y(0) + 17, "text-anchor": "middle" }, tick)),
      svg("text", { x: (LEFT + width - RIGHT) / 2, y: HEIGHT - 6, "text-anchor": "middle" }, axis.title),
      ...lines.flatMap(({ points, style, dotted }) => [
        svg("polyline", { class: `line ${style}`, points: points.map(([at, share]) => `${x(at)},${y(share)}`).join(" ") }),
        ...(dotted ? dots(points, style, 3) : []),
      ]),
      marker,
    );
    mark();
  });
  return mark;
}
