// Elements are made only here, and strings become text nodes, so a name is never markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const byId = (id) => document.getElementById(id);
function show(id, ...children) {
  byId(id).replaceChildren();
  fill(byId(id), {}, children);
}

const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const most = (items, measure) => items.reduce((top, item) => Math.max(top, measure(item)), 0);

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step && unit < units.length - 1; unit++) value /= step;
  return `${Number(value.toPrecision(value < 1000 ? 3 : 4))} ${units[unit]}`;
}
const writeBytes = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB"]);
const writeTime = (microseconds) => scaled(microseconds, 1000, ["µs", "ms", "s"]);
const writeFlops = (flops) => scaled(flops, 1000, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"]);

// Bandwidth, arithmetic rate and share of the roofline, known only for a run at the plan's bounds.
function writeRates(plan, dispatches) {
  const seconds = sum(dispatches, (d) => d.time_us) / 1e6;
  if (!plan.at_bounds || !seconds) return ["", "", ""];
  const flops = sum(dispatches, (d) => d.flops), least = sum(dispatches, (d) => d.roofline_us) / 1e6;
  return [
    scaled(sum(dispatches, (d) => d.bytes) / seconds, 1000, ["B/s", "kB/s", "MB/s", "GB/s"]),
    flops ? `${writeFlops(flops / seconds)}/s` : "",
    least ? `${((100 * least) / seconds).toFixed(1)}%` : "",
  ];
}

// What the bars show: time if there is a profile, and otherwise bytes.
const costOf = (dispatch) => dispatch.time_us ?? dispatch.bytes;
const writeCost = (plan, cost) => (plan.device ? writeTime : writeBytes)(cost);

const kindOf = (dispatch) => /^#pumice\.(\w+)/.exec(dispatch.schedule)?.[1] ?? "other";
const fieldsOf = (dispatch) =>
  [...dispatch.schedule.matchAll(/(\w+) = (\[.*?\]|[^,>]+)/g)].map((match) => match.slice(1));

const TINTS = ["#3f7fd0", "#e08a2e", "#2fa383", "#b561c2", "#d9566b", "#8f9a35", "#3aa9c4"];
const kinds = ["matrix", "map"];
function tint(dispatch) {
  if (!kinds.includes(kindOf(dispatch))) kinds.push(kindOf(dispatch));
  return `--tint: ${TINTS[kinds.indexOf(kindOf(dispatch)) % TINTS.length]};`;
}

// A click on an element with `data-at` chooses that dispatch. It is highlighted while one of the
// dispatches in `data-for` is chosen.
const linked = (positions) => ({ "data-at": positions[0], "data-for": positions.join(" ") });
const usersOf = (value) => [...value.writers, ...value.readers];
