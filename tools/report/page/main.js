// The page's head and foot, and what clicks and keys do.

function showHeader() {
  document.title = `${report.file} - Ingot`;
  byId("title").textContent = report.file;
  const inputs = nodes.filter((node) => node.kind === "input").map((node) => `${node.name}: ${node.result}`);
  const precision = report.precision || "the model's own precision";
  byId("subtitle").textContent =
    [report.device || report.target, precision, shortened(inputs.join(", "), 300), `Ingot ${report.producer}`]
      .filter(Boolean).join("  ·  ");
  byId("notes").append(...report.notes.map((note) => html("p", {}, note)));

  const {memory, run} = report;
  const figures = [
    run && ["One run", formatSeconds(run.median_ms / 1000),
            `median of ${run.runs}; the steps alone sum to ${formatSeconds(totalSeconds)}`],
    report.peak_method && totalSeconds &&
      ["Of peak", formatShare(1 - totalLost / totalSeconds), `the steps take ${formatSeconds(totalLost)} over peak`],
    ["Steps", steps.length.toLocaleString("en"), `from ${counted(report.operators.length, "ONNX node")}`],
    ["Arithmetic", formatFlops(sum(steps, (step) => step.flops)),
     `and ${formatBytes(sum(steps, (step) => step.bytes_moved))} of traffic`],
    ["Memory", formatBytes(memory.total),
     `${formatBytes(memory.weights)} of weights, ${formatBytes(memory.activations + memory.scratch)} of arena`],
  ];
  byId("figures").append(...figures.filter(Boolean).map(([name, value, remark]) =>
    html("div", {class: "figure"}, name, html("strong", {}, value), html("span", {class: "aside"}, remark))));
}

function showMethod() {
  const counting = steps.filter((step) => step.flops && step.peak_flops);
  const peaks = [...groupBy(counting, (step) => step.peak_flops)].map(([peak, members]) => {
    const kernels = new Set(members.map((step) => step.kernel.split(/[ ,]/)[0]));
    return `${formatFlops(peak)}/s in ${members[0].precision.split(",")[0]} (${[...kernels].join(", ")})`;
  });
  const bandwidth = largest(steps, (step) => step.peak_bandwidth ?? 0);
  const least = steps.reduce((rate, step) => Math.min(rate, step.peak_bandwidth ?? rate), bandwidth);
  if (bandwidth) peaks.push([...new Set([least, bandwidth].map(formatBandwidth))].join(" to "));
  const paragraphs = [
    peaks.length && `Peaks: ${peaks.join("; ")}. ${report.peak_method}`,
    "Arithmetic counts the multiplications and additions of products, and the taps of pools. Traffic counts each operand once, which " +
      "is the least that a step can move.",
    isTimed && "At peak, a step would take the longer of its arithmetic and its traffic.",
    "The up and down keys go through the table of steps, and the left and right keys through the run.",
  ];
  byId("method").append(...paragraphs.filter(Boolean).map((text) => html("p", {}, text)));
}

function showPanels() {
  document.body.classList.toggle("untimed", !isTimed);
  byId("timeline-title").textContent = isTimed ? "Time, in the order of a run" : "Traffic, in the order of a run";
  if (report.peak_method) byId("legend").append(...legend(TONES));
  byId("roofline-panel").hidden = byId("memory-axis").hidden = !isTimed;
  showSteps();
  byId("grouping").onchange = showChart("groups", drawGroups);
  showGraph();
  showDetails();
  showChart("timeline", drawTimeline);
  if (isTimed) showChart("roofline", drawRoofline);
  byId("memory-range").hidden = steps.length <= NEARBY_NODES;
  const redrawMemory = showChart("memory", drawMemory);
  byId("memory-axis").onchange = byId("memory-range").onchange = redrawMemory;
  view.listeners.push(() => byId("memory-range").value === "near" && redrawMemory());

  const most = largest(steps, (step) => liveBytes[step.index]);
  const fullest = steps.find((step) => liveBytes[step.index] === most);
  if (most === 0) return;
  byId("memory-legend").append(...legend([["tensor", "activations"], ["scratch", "scratch"]]));
  byId("memory-summary").append(`the line is the total in use, at most ${formatBytes(most)} in `,
                                html("a", {"data-node": fullest.index}, `step ${fullest.number}`));
}

const nodeAt = (event) => nodes[event.target.closest("[data-node]")?.dataset.node];

function followPointer(event) {
  const [tooltip, node] = [byId("tooltip"), nodeAt(event)];
  tooltip.hidden = !node || !event.target.closest("svg");
  if (tooltip.hidden) return;
  const cost = node.kind === "step" ? formatWeight(weightOf(node)) : "";
  const ofPeak = node.ofPeak === undefined ? "" : `, ${formatShare(node.ofPeak)} of peak`;
  tooltip.textContent =
    event.target.dataset.tip ?? [titleOf(node), node.nodes[0], node.result, cost + ofPeak].filter(Boolean).join("\n");
  tooltip.style.left = `${Math.min(event.clientX + 14, window.innerWidth - tooltip.offsetWidth - 20)}px`;
  tooltip.style.top = `${Math.min(event.clientY + 14, window.innerHeight - tooltip.offsetHeight - 4)}px`;
}

function followKey(event) {
  const move = {ArrowUp: -1, ArrowDown: 1, ArrowLeft: -1, ArrowRight: 1}[event.key];
  const inTable = event.key === "ArrowUp" || event.key === "ArrowDown";
  if (!move || event.altKey || event.target.matches(inTable ? "select" : "select, input")) return;
  const rows = [...byId("steps").querySelectorAll("tbody tr:not([hidden])")];
  const order = inTable ? rows.map((row) => nodes[row.dataset.node]) : steps.filter(view.matches);
  updateView({chosen: order[order.indexOf(view.chosen) + move] ?? view.chosen});
  event.preventDefault();
}

function followFilter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  updateView({matches: (node) => words.every((word) => node.words.includes(word))});
}

showHeader();
showPanels();
showMethod();
document.addEventListener("click", (event) => nodeAt(event) && updateView({chosen: nodeAt(event)}));
document.addEventListener("pointermove", followPointer);
document.addEventListener("keydown", followKey);
byId("filter").addEventListener("input", followFilter);
updateView({chosen: steps.find((step) => weightOf(step) === heaviest) ?? nodes[0]});
