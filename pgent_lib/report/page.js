await Promise.all(Object.entries(plots).map(([name, plot]) => Bokeh.embed.embed_item(plot, name)));

const model = (name) => Bokeh.documents.map((plot) => plot.get_model_by_name(name)).find(Boolean);
const slider = document.getElementById("slot");

// Shows a layer's rows for one slot, and returns them.
function filter(layer, number) {
  const data = model(layer)?.data;
  if (!data) return null;
  const rows = [...data.first.keys()].filter((row) => data.first[row] <= number && number <= data.last[row]);
  model(`${layer} filter`).indices = rows;
  return rows.map((row) => Object.fromEntries(Object.entries(data).map(([name, values]) => [name, values[row]])));
}

// Keywords are users' text, so they go in as text and never as HTML.
function item(title, detail) {
  const small = Object.assign(document.createElement("small"), { textContent: detail });
  const li = document.createElement("li");
  li.append(title, small);
  return li;
}

function show(index) {
  slider.value = index;
  index = slider.valueAsNumber;
  const [, places, events] = ["seeds", "released", "events"].map((layer) => filter(layer, slots.number[index]));
  const items = events
    ? events.map((event) => item(event.keywords, `${event.authors} authors, ${event.posts} posts`))
    : places.map((place) => item(place.position, `${place.authors.toFixed(1)} ± ${place.standard_error.toFixed(1)} authors`));
  document.getElementById("in-slot").replaceChildren(...(items.length ? items : [item("", "None.")]));
  document.getElementById("slot-label").textContent = slots.label[index];
  model("marker").location = slots.time[index] + 2 * 3600 * 1000;
}

if (slider) {
  window.showTime = (time) => show(slots.time.findLastIndex((start) => start <= time));
  slider.oninput = () => show(slider.valueAsNumber);
  document.getElementById("earlier").onclick = () => show(slider.valueAsNumber - 1);
  document.getElementById("later").onclick = () => show(slider.valueAsNumber + 1);
  const links = [...document.querySelectorAll("[data-time]")];
  for (const link of links) link.onclick = () => showTime(Number(link.dataset.time));
  showTime(Number(links[0]?.dataset.time ?? 0));
}
document.body.dataset.ready = "true";
