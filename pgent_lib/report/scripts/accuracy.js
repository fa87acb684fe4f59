// The charts of an evaluation, and the reader's choice of a precision.

import { data, rowsOf } from "data";
import { byId, counted, html, number, onWidth, percent, svg } from "dom";
import { update, withLayer } from "state";

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [250, 42, 14, 10, 42];
const SHARES = [0, 0.25, 0.5, 0.75, 1];

// A line chart of shares, whose lines differ in their dashes as well as in colour.
// `axis` has a title, ticks and `share`, which takes a value to 0..1. Returns the function that marks points.
function lineChart(figure, axis, lines) {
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

const [curve, bins, noise] = ["curve", "calibration", "noise"].map((part) => rowsOf(data.evaluation[part]));
const confidence = { title: "confidence", ticks: [0, 0.2, 0.4, 0.6, 0.8, 1], share: (value) => value };
const pointsOf = (rows, x, y) => rows.map((row) => [row[x], row[y]]);

const mark = lineChart(byId("threshold-chart"), { ...confidence, title: "lowest confidence kept" }, [
  { name: "precision", style: "first", points: pointsOf(curve, "confidence", "precision") },
  { name: "at least (95% interval)", style: "first thin", points: pointsOf(curve, "confidence", "low") },
  { name: "coverage", style: "second dashed", points: pointsOf(curve, "confidence", "coverage") },
]);

if (bins.length) {
  byId("binned").textContent = bins.map((bin) => number(bin.posts)).join("; ");
  lineChart(byId("calibration-chart"), confidence, [
    { name: "right", style: "first", dotted: true, points: pointsOf(bins, "confidence", "hit_rate") },
    { name: "promised", style: "guide dashed", points: [[0, 0], [1, 1]] },
  ]);
}

if (noise.length) {
  const ticks = [...new Set(noise.map((row) => Number(row.setting.toPrecision(3))))].sort((a, b) => a - b);
  const share = (epsilon) => Math.log(epsilon / ticks[0]) / Math.log(ticks.at(-1) / ticks[0]);
  const line = (name, style) => ({ name, style, dotted: true, points: pointsOf(noise.filter((row) => row.metric === name), "setting", "value") });
  lineChart(byId("noise-chart"), { title: "epsilon", ticks, share }, [line("precision", "first"), line("recall", "second dashed")]);
}

function pick() {
  const wanted = byId("precision").value;
  const point = data.evaluation.picks[wanted];
  byId("wanted").textContent = `${wanted}%`;
  byId("reachable").hidden = !point;
  byId("unreachable").hidden = Boolean(point);
  mark(point ? [[point.confidence, point.low], [point.confidence, point.coverage]] : []);
  if (!point) return;
  const least = Math.round(100 * point.confidence);
  byId("needed").textContent = point.confidence.toFixed(2);
  byId("tested").textContent = point.tested;
  byId("coverage").textContent = point.coverage < 0.01 ? "under 1%" : percent(point.coverage);
  byId("kept").textContent = counted(data.posts.atLeast[least], "geocode");
  byId("use").onclick = () => {
    update({ confidence: least, layers: withLayer("geocodes") });
    byId("map").scrollIntoView({ block: "center" });
  };
}

byId("precision").value = Math.min(90, Math.max(0, ...Object.keys(data.evaluation.picks)));
byId("precision").oninput = pick;
pick();
