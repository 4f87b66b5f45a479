// The timeline, the memory plan and the roofline. Each is drawn for its panel's width, and gives a function
// that makes it follow the view.

const AXIS_WIDTH = 64;
const NEARBY_NODES = 60;

function markNodes(drawn, elements) {
  drawn.forEach((node, i) => {
    elements[i].classList.toggle("chosen", node === view.chosen);
    elements[i].classList.toggle("dimmed", !view.matches(node));
  });
}

function axisLabel(x, y, anchor, text) {
  return svg("text", {class: "quiet", x, y, "text-anchor": anchor}, text);
}

// A frame round the chosen node's stretch of the horizontal axis.
function moveCursor(cursor, xOf) {
  cursor.setAttribute("visibility", view.chosen ? "visible" : "hidden");
  if (!view.chosen) return;
  cursor.setAttribute("x", xOf(view.chosen.index));
  cursor.setAttribute("width", Math.max(1, xOf(view.chosen.index + 1) - xOf(view.chosen.index)));
}

function drawTimeline(container) {
  const [width, height] = [container.clientWidth, 40];
  const starts = positions(weightOf);
  const xOf = (index) => 1 + starts[index] * (width - 2);
  const marks = steps.map((step) => {
    const length = xOf(step.index + 1) - xOf(step.index);
    return svg("rect", {class: `mark ${step.tone}`, "data-node": step.index, x: xOf(step.index), y: 3,
                        width: length > 3 && steps.length < 200 ? length - 1 : length, height: height - 6});
  });
  const labels = ticks(totalWeight, 8, isTimed ? 10 : 2)
    .filter((value) => value < 0.95 * totalWeight)
    .map((value) => axisLabel(value / totalWeight * width, height + 13, value ? "middle" : "start",
                              value ? formatWeight(value) : "0"));
  const cursor = svg("rect", {class: "cursor", y: 1, height: height - 2});
  container.replaceChildren(svg("svg", {width, height: height + 16}, marks, labels, cursor));
  return () => {
    markNodes(steps, marks);
    moveCursor(cursor, xOf);
  };
}

function drawMemory(container) {
  const arena = largest(report.buffers, (buffer) => buffer.offset + buffer.bytes);
  if (arena === 0) {
    container.replaceChildren("The steps need no memory beside the inputs and outputs.");
    return () => {};
  }
  const [width, top, bottom] = [container.clientWidth, 8, 208];
  const byTime = byId("memory-axis").value === "time";
  const isNear = byId("memory-range").value === "near";
  const isShown = (node) => !isNear || Math.abs(node.index - view.chosen.index) <= NEARBY_NODES / 2;
  const shown = steps.filter(isShown);
  const starts = positions((node) => (isShown(node) ? (byTime ? node.seconds : Number(node.kind === "step")) : 0));
  const xOf = (index) => AXIS_WIDTH + starts[index] * (width - AXIS_WIDTH - 2);
  const yOf = (bytes) => bottom - bytes / arena * (bottom - top);

  const rules = ticks(arena, 5, 2).flatMap((bytes) => [
    svg("line", {class: "rule", x1: AXIS_WIDTH, x2: width, y1: yOf(bytes), y2: yOf(bytes)}),
    axisLabel(AXIS_WIDTH - 6, yOf(bytes) + 4, "end", formatBytes(bytes)),
  ]);
  const labels = [];
  let labelled = -Infinity;
  for (const step of shown) {
    if (xOf(step.index) < labelled + 110 || xOf(step.index) > width - 60) continue;
    labelled = xOf(step.index);
    labels.push(axisLabel(labelled, bottom + 14, "start", `step ${step.number}`));
  }
  const marks = report.buffers.map((buffer) => {
    const length = xOf(buffer.last + 1) - xOf(buffer.first);
    const thickness = yOf(0) - yOf(buffer.bytes);
    return svg("rect", {
      class: `mark ${buffer.is_scratch ? "scratch" : "tensor"}`, "data-node": buffer.first,
      "data-tip": `${formatBytes(buffer.bytes)} of ${buffer.is_scratch ? "scratch" : "activations"}\n` +
                  `from ${titleOf(nodes[buffer.first])}\nto ${titleOf(nodes[buffer.last])}`,
      x: xOf(buffer.first), y: yOf(buffer.offset + buffer.bytes),
      width: length > 3 ? length - 1 : length, height: thickness > 3 ? thickness - 1 : thickness,
    });
  });
  const levels = shown.map((step) => `V${yOf(liveBytes[step.index])} H${xOf(step.index + 1)}`);
  const trace = svg("path", {class: "trace", d: `M${AXIS_WIDTH} ${bottom} ${levels.join(" ")}`});
  // Among many steps, a full line would hide the buffers.
  trace.style.strokeWidth = Math.min(1.2, width / shown.length / 4);
  const cursor = svg("rect", {class: "cursor", y: 1, height: bottom});
  container.replaceChildren(svg("svg", {width, height: bottom + 18}, rules, labels, marks, trace, cursor));
  return () => {
    const index = view.chosen?.index;
    report.buffers.forEach((buffer, i) =>
      marks[i].classList.toggle("chosen", buffer.first <= index && index <= buffer.last));
    moveCursor(cursor, xOf);
  };
}

// The powers of ten that enclose the values.
function decades(values) {
  const first = Math.floor(Math.log10(values.reduce((a, b) => Math.min(a, b))));
  const last = Math.max(first + 1, Math.ceil(Math.log10(largest(values, (value) => value))));
  const powers = Array.from({length: last - first + 1}, (_, i) => 10 ** (first + i));
  return {powers, shareOf: (value) => (Math.log10(value) - first) / (last - first)};
}

function drawRoofline(container) {
  const products = steps.filter((step) => step.arithmetic !== undefined && step.bandwidth !== undefined);
  if (products.length === 0) {
    container.replaceChildren("No step that multiplies has a peak to compare with.");
    return () => {};
  }
  products.sort((a, b) => b.seconds - a.seconds);
  const [width, left, top, bottom] = [container.clientWidth, 84, 10, 260];
  const intensityOf = (step) => step.flops / step.bytes_moved;
  const rateOf = (step) => step.flops / step.seconds;
  // For each peak of arithmetic, the best bandwidth that its steps can have.
  const roofs = [...groupBy(products, (step) => step.peak_flops)]
    .map(([rate, members]) => ({rate, bandwidth: largest(members, (step) => step.peak_bandwidth)}));
  const across = decades([...products.map(intensityOf), ...roofs.map((roof) => roof.rate / roof.bandwidth)]);
  const up = decades([...products.map(rateOf), ...roofs.map((roof) => roof.rate)]);
  const xOf = (intensity) => left + across.shareOf(intensity) * (width - left - 16);
  const yOf = (rate) => bottom - up.shareOf(rate) * (bottom - top);

  const grid = [
    ...across.powers.flatMap((power) => [
      svg("line", {class: "rule", x1: xOf(power), x2: xOf(power), y1: top, y2: bottom}),
      axisLabel(xOf(power), bottom + 14, "middle", String(Number(power.toPrecision(1)))),
    ]),
    ...up.powers.flatMap((power) => [
      svg("line", {class: "rule", x1: left, x2: width - 16, y1: yOf(power), y2: yOf(power)}),
      axisLabel(left - 6, yOf(power) + 4, "end", `${formatFlops(power)}/s`),
    ]),
    axisLabel((left + width) / 2, bottom + 30, "middle", "operations for each byte moved"),
  ];
  const lines = roofs.flatMap(({rate, bandwidth}) => {
    const start = Math.max(across.powers[0], up.powers[0] / bandwidth);
    const d = `M${xOf(start)} ${yOf(start * bandwidth)} L${xOf(rate / bandwidth)} ${yOf(rate)} H${width - 16}`;
    return [svg("path", {class: "trace", d}), axisLabel(width - 18, yOf(rate) - 4, "end", `${formatFlops(rate)}/s`)];
  });
  const marks = products.map((step) => svg("circle", {
    class: `mark ${step.tone}`, "data-node": step.index, cx: xOf(intensityOf(step)), cy: yOf(rateOf(step)),
    r: Math.max(2.5, 9 * Math.sqrt(step.seconds / products[0].seconds)),
  }));
  container.replaceChildren(svg("svg", {width, height: bottom + 34}, grid, lines, marks));
  return () => markNodes(products, marks);
}

// Gives a function that draws it again.
function showChart(id, draw) {
  let follow = draw(byId(id));
  const redraw = () => (follow = draw(byId(id)))();
  view.listeners.push(() => follow());
  window.addEventListener("resize", redraw);
  return redraw;
}
