// The list of what stood out, where and when. Pressing a row goes to its series, label, period and area.

import { amount, nameOf } from "areas";
import { byId, counted, html, number } from "dom";
import { map } from "map";
import { seriesIn, standouts } from "series";
import { LENGTHS, describe } from "slots";
import { state, update, withLayer } from "state";

const MORE = 50;
const counts = seriesIn("counts");
const isMixed = standouts.some(({ series }) => series !== counts[0]);
const list = byId("standouts").tBodies[0];

function goTo({ series, area, label, time }, row) {
  const unit = series.period in LENGTHS ? series.period : "range";
  update({ layers: withLayer("counts"), series: { ...state.series, counts: counts.indexOf(series) }, label, unit, time });
  map.fire("showarea", { area });
  for (const other of list.rows) other.ariaCurrent = other === row;
}

function standoutRow(standout) {
  const { series, area, label, located, baseline, score, time, partial } = standout;
  const what = [series.label_column && series.labels[label], isMixed && series.caption].filter(Boolean).join(" · ");
  const where = html("button", { class: "link" }, nameOf(series, area));
  const when = html("small", {}, describe(time), partial ? " (partly covered)" : "");
  return html(
    "tr",
    { onclick: ({ currentTarget }) => goTo(standout, currentTarget) },
    html("td", {}, where, when, html("small", { class: "keywords" }, what)),
    ...[amount(located), amount(baseline), number(score, 1)].map((text) => html("td", { class: "number" }, text)),
  );
}

function listMore() {
  list.append(...standouts.slice(list.rows.length, list.rows.length + MORE).map(standoutRow));
  byId("more-standouts").hidden = list.rows.length === standouts.length;
}

const hasBaseline = counts.some((series) => series.rows.score.some(Number.isFinite));
const none = hasBaseline ? "Nothing rose well above its baseline." : "These counts have too few periods for a baseline.";
byId("standouts-total").textContent = standouts.length ? `${counted(standouts.length, "rise")}, on any date.` : none;
byId("standouts").hidden = !standouts.length;
byId("more-standouts").onclick = listMore;
listMore();
