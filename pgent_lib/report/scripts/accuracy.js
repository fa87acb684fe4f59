// The charts of an evaluation, and the reader's choice of a precision.

import { lineChart } from "chart";
import { data, rowsOf } from "data";
import { byId, counted, number, percent } from "dom";
import { update, withLayer } from "state";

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
