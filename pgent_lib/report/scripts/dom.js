// Building the page's changing parts. Children go in as text, so users' words and place names never become HTML.

export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// A row of a list: a name that the keyboard can press, notes under it, and a cell for each figure.
export function listRow(onclick, name, notes, figures) {
  const first = html("td", {}, html("button", { class: "link" }, name), ...notes);
  return html("tr", { onclick }, first, ...figures.map((parts) => html("td", { class: "number" }, ...[parts].flat())));
}

function remembered(compute) {
  const known = new Map();
  return (key) => known.get(key) ?? known.set(key, compute(key)).get(key);
}

export const colour = remembered((name) => getComputedStyle(document.body).getPropertyValue(`--${name}`));

const formatWith = remembered((decimals) => new Intl.NumberFormat("en-GB", { maximumFractionDigits: decimals }));
export const number = (value, decimals = 0) => formatWith(decimals).format(value);

export function roundUp(value) {
  const step = 10 ** Math.floor(Math.log10(value)) / (value < 10 ? 1 : 2);
  return Number((Math.ceil(value / step - 1e-6) * step).toPrecision(3));
}

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

export const percent = (share) => `${Math.round(100 * share)}%`;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// Draws now, and again whenever the element's width changes.
export function onWidth(element, draw) {
  let width;
  const redraw = () => element.clientWidth !== width && draw((width = element.clientWidth));
  new ResizeObserver(redraw).observe(element);
  redraw();
}
