// The report, and what follows from its figures.

const report = JSON.parse(byId("report").textContent);
const nodes = report.nodes;
const steps = nodes.filter((node) => node.kind === "step");
const isTimed = report.run !== undefined;
const operatorOf = new Map(report.operators);

function toneOf(shareOfPeak) {
  if (shareOfPeak === undefined) return "unknown";
  return shareOfPeak < 0.25 ? "far" : shareOfPeak < 0.6 ? "middling" : "near";
}

const TONES = [["far", "under 25% of peak"], ["middling", "25 to 60%"], ["near", "over 60%"]];

// A step can be no faster than the slower of its arithmetic and its traffic allows.
function compareWithPeaks(step) {
  if (!step.seconds) return;
  if (step.flops && step.peak_flops) step.arithmetic = step.flops / step.peak_flops / step.seconds;
  if (step.bytes_moved && step.peak_bandwidth) step.bandwidth = step.bytes_moved / step.peak_bandwidth / step.seconds;
  if (step.bandwidth === undefined || (step.flops && step.arithmetic === undefined)) return;
  step.ofPeak = Math.max(step.arithmetic ?? 0, step.bandwidth);
  step.lost = step.seconds * Math.max(0, 1 - step.ofPeak);
}

nodes.forEach((node, index) => {
  node.index = index;
  node.readers = [];
  node.seconds = (node.ms ?? 0) / 1000;
  node.lost = 0;
  // A step that does not multiply has the precision of what it stores.
  node.precision ??= node.result.includes("[") ? node.result.split("[")[0].replace(/^f(?=\d)/, "fp") : "";
  for (const source of node.sources) nodes[source].readers.push(index);
  compareWithPeaks(node);
  node.tone = toneOf(node.ofPeak);
  const operators = node.nodes.map((name) => operatorOf.get(name) ?? "");
  const typedShape = node.result.replaceAll(", ", "x");
  node.words = [node.name, node.kernel, node.precision, node.result, typedShape, ...node.nodes, ...operators]
    .join("\n").toLowerCase();
});

// As `ingot inspect` numbers them.
steps.forEach((step, number) => (step.number = number));

const totalSeconds = sum(steps, (step) => step.seconds);
const totalLost = sum(steps, (step) => step.lost);

// Without times, traffic is the best guess at a step's weight.
const weightOf = (node) => (isTimed ? node.seconds : node.bytes_moved);
const formatWeight = isTimed ? formatSeconds : formatBytes;
const totalWeight = sum(steps, weightOf) || 1;
const heaviest = largest(steps, weightOf) || 1;

const titleOf = (node) => (node.kind === "step" ? `${node.number}  ${node.name}` : node.name);

// Each gives the name of a step's group.
const GROUPINGS = {
  alike: (step) => `${step.name} → ${step.result}${step.flops ? `, ${formatFlops(step.flops)}` : ""}`,
  operation: (step) => (step.flops ? step.name.split(" + ")[0] : step.name),
  module: (step) => (step.nodes[0] ?? "").split("/").slice(0, -1).filter(Boolean).slice(0, 2).join("/") || "the rest",
  precision: (step) => step.precision || "scratch",
};

// With the sums of their steps' figures.
function groupsOfSteps(nameOf) {
  return [...groupBy(steps, nameOf)].map(([name, members]) => {
    const group = {name, members};
    for (const field of ["seconds", "lost", "flops", "bytes_moved"]) group[field] = sum(members, (step) => step[field]);
    if (members.some((step) => step.ofPeak !== undefined)) group.ofPeak = 1 - group.lost / group.seconds;
    group.tone = toneOf(group.ofPeak);
    return group;
  });
}

// Where each node begins, from 0 to 1, if it is as wide as `widthOf` says. One more entry marks the end.
function positions(widthOf) {
  const total = sum(nodes, widthOf) || 1;
  const starts = [0];
  for (const node of nodes) starts.push(starts.at(-1) + widthOf(node) / total);
  return starts;
}

// The bytes in use during each node.
const liveBytes = (() => {
  const changes = new Array(nodes.length + 1).fill(0);
  for (const buffer of report.buffers) {
    changes[buffer.first] += buffer.bytes;
    changes[buffer.last + 1] -= buffer.bytes;
  }
  let live = 0;
  return nodes.map((node) => (live += changes[node.index]));
})();

// What the user has chosen. Every view follows it.
const view = {chosen: undefined, matches: () => true, listeners: []};

function updateView(changes) {
  Object.assign(view, changes);
  for (const listener of view.listeners) listener();
}
