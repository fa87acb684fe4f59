// Choosing the time by its unit, by stepping, or by typing dates.

import { data } from "data";
import { byId, clamp } from "dom";
import { LENGTHS, describe, isoDate, periodAt, slotOn } from "slots";
import { state, update, watch } from "state";

const [first, stop] = data.slots;
const [from, to, hour] = ["from", "to", "hour"].map(byId);
const units = [...document.querySelectorAll("[name=unit]")];

// What a tap or a step chooses when the time is a range.
export const plainUnit = units.some((radio) => radio.value === "day") ? "day" : "week";

export function choose(unit, slot = state.time[0]) {
  if (unit in LENGTHS) update({ unit, time: periodAt(clamp(slot, first, stop - 1), unit) });
  else update({ unit, time: unit === "all" ? data.slots : state.time });
}

export function step(direction) {
  if (state.unit === "all") return choose(plainUnit, direction > 0 ? first : stop);
  const time = state.time.map((slot) => slot + direction * (state.time[1] - state.time[0]));
  if (time[0] < stop && time[1] > first) update({ time });
}

function typeDate({ target }) {
  // A date that is half typed is out of range too, so the field is left as it is.
  const fits = target.value && target.validity.valid;
  byId("date-help").hidden = fits;
  if (!fits) return;
  const day = slotOn(target.value);
  if (state.unit in LENGTHS) return choose(state.unit, day + (state.unit === "slot" ? hour.selectedIndex : 0));
  const [start, end] = [state.time[0], state.time[1] - 1].map((slot) => periodAt(slot, "day")[0]);
  const days = target === from ? [day, Math.max(day, end)] : [Math.min(day, start), day];
  update({ unit: "range", time: [days[0], days[1] + LENGTHS.day] });
}

function show() {
  const { unit, time } = state;
  for (const radio of units) radio.checked = radio.value === unit;
  for (const [field, slot] of [[from, time[0]], [to, time[1] - 1]]) {
    if (field !== document.activeElement) field.value = isoDate(clamp(slot, first, stop - 1));
  }
  hour.selectedIndex = time[0] % LENGTHS.day;
  hour.hidden = unit !== "slot";
  to.hidden = unit in LENGTHS;
  byId("date-help").hidden = true;
  byId("when").textContent = describe(time);
}

for (const field of [from, to]) {
  Object.assign(field, { min: isoDate(first), max: isoDate(stop - 1), oninput: typeDate, onblur: show });
}
for (const radio of units) radio.onchange = () => choose(radio.value);
hour.onchange = () => update({ time: periodAt(periodAt(state.time[0], "day")[0] + hour.selectedIndex, "slot") });
byId("earlier").onclick = () => step(-1);
byId("later").onclick = () => step(1);
watch(["time"], show);
