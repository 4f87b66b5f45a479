// The panel that says all about the chosen node.

function linkTo(node, remark = "") {
  return html("li", {}, html("a", {"data-node": node.index}, titleOf(node)), " ", html("span", {class: "aside"}, remark));
}

function titledList(title, items) {
  return items.length ? [html("h3", {}, title), html("ul", {}, items)] : [];
}

function verdictOn(step) {
  if (step.calls === 0) return "It did not run on these inputs.";
  if (step.ofPeak === undefined) return "It has no peak to compare with.";
  const isArithmetic = (step.arithmetic ?? 0) >= step.bandwidth;
  if (step.ofPeak > 1 && !isArithmetic) return "It exceeds the peak of bandwidth, so its data is in a faster cache.";
  if (step.ofPeak > 1) return "It is at the peak of arithmetic.";
  const isTiny = step.seconds / step.calls < 3e-6 && step.ofPeak < 0.25;
  return `It reaches ${formatShare(step.ofPeak)} of the peak of ${isArithmetic ? "arithmetic" : "bandwidth"}, ` +
         `at which it would take ${formatSeconds(step.lost)} less.` +
         (isTiny ? " It is so small that starting it is most of its time." : "");
}

function factsOf(node) {
  const rate = (amount, format, share) => {
    if (!node.seconds) return "";
    return `\n${format(amount / node.seconds)}${share === undefined ? "" : `, ${formatShare(share)} of peak`}`;
  };
  const facts = [
    ["Time", node.seconds && `${formatSeconds(node.seconds)}, ${formatShare(node.seconds / totalSeconds)} of all`],
    ["Calls", node.calls > 1 && `${node.calls}, counted together`],
    ["Kernel", node.kernel],
    ["Precision", node.kind === "step" && node.precision],
    ["Because", node.reason],
    [node.kind === "step" ? "Result" : "Tensor", node.result],
    ["Arithmetic", node.flops &&
      formatFlops(node.flops) + rate(node.flops, (value) => `${formatFlops(value)}/s`, node.arithmetic)],
    ["Traffic", node.bytes_moved &&
      formatBytes(node.bytes_moved) + rate(node.bytes_moved, formatBandwidth, node.bandwidth)],
    ["Weights", node.weight_bytes && formatBytes(node.weight_bytes)],
    ["Arena in use", liveBytes[node.index] && formatBytes(liveBytes[node.index])],
  ];
  const lines = (text) => text.split("\n").map((line) => html("div", {}, line));
  return html("dl", {}, facts.filter(([, value]) => value)
    .flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, lines(value))]));
}

function describeNode(node) {
  const origins = node.nodes.map((name) =>
    html("li", {}, html("b", {}, operatorOf.get(name) ?? ""), " ", html("span", {class: "aside"}, name)));
  const neighbours = (indices) => indices.map((index) => linkTo(nodes[index], nodes[index].result));
  return [
    html("h3", {}, node.kind === "step" ? `Step ${node.number}: ${node.name}` : `${node.kind}: ${node.name}`),
    isTimed && node.kind === "step" ? html("p", {class: `verdict ${node.tone}`}, verdictOn(node)) : "",
    factsOf(node),
    ...titledList(counted(origins.length, "ONNX node"), origins),
    ...titledList("Reads from", neighbours(node.sources)),
    ...titledList("Is read by", neighbours(node.readers)),
  ];
}

function showDetails() {
  const losers = groupsOfSteps(GROUPINGS.alike).filter((group) => group.lost > 0).sort((a, b) => b.lost - a.lost);
  const leads = losers.slice(0, 6).map(({members, lost}) => {
    const others = members.length > 1 ? `and ${members.length - 1} like it: ` : "";
    return linkTo(members[0], others + formatSeconds(lost));
  });
  view.listeners.push(() => byId("details").replaceChildren(
    ...(view.chosen ? describeNode(view.chosen) : []), ...titledList("Most time over peak", leads)));
}
