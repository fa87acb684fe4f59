// The controls of the layers, of the shading, and of which list is beside the map.

import { data } from "data";
import { byId, html } from "dom";
import { activeSeries, legendOf, measureOf, standouts } from "series";
import { AREA_LAYERS, isOn, state, update, watch, withLayer } from "state";

const all = (selector) => [...document.querySelectorAll(selector)];
const [boxes, menus, measures, lists] = ["[data-layer]", "[data-series]", "[name=measure]", "[name=list]"].map(all);

const shading = (layer) => ({ layers: withLayer(layer), label: 0, list: "areas" });

function switchOff(layer) {
  const layers = state.layers.filter((other) => other !== layer);
  update({ layers, list: state.list === "areas" && AREA_LAYERS.includes(layer) ? otherList() : state.list });
}

for (const box of boxes) {
  const { layer } = box.dataset;
  box.onchange = () => (box.checked ? update(AREA_LAYERS.includes(layer) ? shading(layer) : { layers: withLayer(layer) }) : switchOff(layer));
}
for (const menu of menus) {
  const layer = menu.dataset.series;
  menu.onchange = () => update({ ...shading(layer), series: { ...state.series, [layer]: menu.selectedIndex } });
}
for (const radio of measures) radio.onchange = () => update({ measure: radio.value });
byId("label").onchange = ({ target }) => update({ label: target.selectedIndex });

watch(["layers", "series", "label", "measure"], () => {
  for (const box of boxes) box.checked = isOn(box.dataset.layer);
  for (const menu of menus) menu.selectedIndex = state.series[menu.dataset.series] ?? 0;
  const series = activeSeries();
  byId("shading").hidden = !series;
  if (!series) return;
  byId("area-title").replaceChildren(series.title, " ", html("small", {}, series.caption));
  byId("measures").hidden = series.measures.length === 1;
  for (const radio of measures) {
    radio.checked = radio.value === measureOf(series);
    radio.parentElement.hidden = !legendOf(series, radio.value);
  }
  byId("labelled").hidden = !series.label_column;
  byId("label-column").textContent = series.label_column;
  byId("label").replaceChildren(...series.labels.map((label) => html("option", {}, label)));
  byId("label").selectedIndex = state.label;
});

// The list of areas needs a shading.
const otherList = () => lists.findLast((radio) => radio.value !== "areas")?.value;
for (const radio of lists) {
  radio.onchange = () => update(radio.value === "areas" && !activeSeries() ? shading(data.series[0].layer) : { list: radio.value });
}
state.list = standouts.length ? "standouts" : activeSeries() ? "areas" : otherList();
watch(["list"], () => {
  for (const radio of lists) radio.checked = radio.value === state.list;
  for (const panel of all("[data-list]")) panel.hidden = panel.dataset.list !== state.list;
});

if (data.posts) {
  const slider = byId("confidence");
  slider.oninput = () => update({ confidence: Math.round(slider.valueAsNumber * 100), layers: withLayer("geocodes") });
  watch(["confidence"], () => (slider.value = byId("least").textContent = (state.confidence / 100).toFixed(2)));
}
