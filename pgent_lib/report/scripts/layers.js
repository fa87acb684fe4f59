// The checkboxes of the layers, and the controls under them.

import { data } from "data";
import { byId } from "dom";
import { AREA_LAYERS } from "series";
import { isOn, state, update, watch, withLayer } from "state";

const boxes = [...document.querySelectorAll("[data-layer]")];

// Two shadings cannot be read at once, so one switches the other off.
const switchedOn = (layer) =>
  withLayer(layer).filter((other) => other === layer || !(AREA_LAYERS.includes(layer) && AREA_LAYERS.includes(other)));

for (const box of boxes) {
  const { layer } = box.dataset;
  box.onchange = () => update({ layers: box.checked ? switchedOn(layer) : state.layers.filter((other) => other !== layer) });
}
watch(["layers"], () => boxes.forEach((box) => (box.checked = isOn(box.dataset.layer))));

for (const menu of document.querySelectorAll("[data-series]")) {
  const layer = menu.dataset.series;
  menu.onchange = () => update({ layers: switchedOn(layer), series: { ...state.series, [layer]: menu.selectedIndex } });
}

if (data.posts) {
  const slider = byId("confidence");
  slider.oninput = () => update({ confidence: Math.round(slider.valueAsNumber * 100), layers: withLayer("geocodes") });
  watch(["confidence"], () => (slider.value = byId("least").textContent = (state.confidence / 100).toFixed(2)));
}
