// Elements and figures. All text goes in as text nodes, so a name from a model is never read as markup.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) element.append(child);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function legend(entries) {
  return entries.map(([tone, label]) => html("span", {class: tone}, label));
}

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const largest = (items, value) => items.reduce((most, item) => Math.max(most, value(item)), 0);
const shortened = (text, length) => (text.length > length ? text.slice(0, length - 1) + "…" : text);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Fonts differ between systems, so text is measured and not counted.
const ruler = document.createElement("canvas").getContext("2d");

function widthOf(text, font) {
  ruler.font = `${font} system-ui, sans-serif`;
  return Math.ceil(ruler.measureText(text).width);
}

function fitted(text, font, width) {
  let length = Math.min(text.length, Math.floor(width / 3));  // No letter is narrower.
  while (length > 1 && widthOf(shortened(text, length), font) > width) length--;
  return shortened(text, length);
}

function groupBy(items, keyOf) {
  const groups = new Map(items.map((item) => [keyOf(item), []]));
  for (const item of items) groups.get(keyOf(item)).push(item);
  return groups;
}

// Three digits, in the largest of the units that fits.
function inUnits(amount, base, units) {
  let unit = 0;
  for (; amount >= 999.5 && unit + 1 < units.length; unit++) amount /= base;
  return `${Number(amount.toPrecision(3))} ${units[unit]}`;
}

const formatSeconds = (seconds) => inUnits(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"]);
const formatBytes = (bytes) => inUnits(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const formatFlops = (flops) => inUnits(flops, 1000, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP"]);
const formatBandwidth = (rate) => inUnits(rate, 1000, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]);
const formatShare = (share) => `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;

// Round values from 0 up to `most`, about `count` of them.
function ticks(most, count, base) {
  const power = base ** Math.floor(Math.log(most / count) / Math.log(base));
  const step = power * [1, 2, 5, 10].find((factor) => most / (power * factor) <= count);
  return Array.from({length: Math.floor(most / step) + 1}, (_, i) => i * step);
}
