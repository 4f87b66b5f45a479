// The tables of steps and of their groups.

function meterCell(text, share, tone) {
  const cell = html("td", {class: `number meter ${tone}`}, text);
  cell.style.setProperty("--share", Math.min(share, 1));
  return cell;
}

function textColumn(title, value, width) {
  return {title, width, value, cell: (item) => html("td", {title: value(item)}, value(item))};
}

// Exporters name a node by its module's path, as in /model.22/cv2.0/cv2.0.1/conv/Conv. Its end is the same in most
// rows, so this keeps only as much of the path as tells a step from the others: model.22/cv2.0.1.
function briefNames(names) {
  const paths = names.map((name) => name.split("/").filter(Boolean));
  const sharers = new Map();
  for (const path of new Map(names.map((name, i) => [name, paths[i]])).values()) {
    path.forEach((_, i) => {
      const start = path.slice(0, i + 1).join("/");
      sharers.set(start, (sharers.get(start) ?? 0) + 1);
    });
  }
  return new Map(paths.map((path, i) => {
    const last = path.findIndex((_, j) => sharers.get(path.slice(0, j + 1).join("/")) === 1);
    const needed = last < 0 ? path : path.slice(0, last + 1);
    return [names[i], needed.filter((part, j) => !needed[j + 1]?.startsWith(part + ".")).join("/")];
  }));
}

function originColumn() {
  const value = (step) => step.nodes[0] ?? "";
  const brief = briefNames(steps.map(value));
  const cell = (step) => html("td", {class: "whole", title: step.nodes.join("\n")}, brief.get(value(step)));
  return {title: "ONNX node", value, cell};
}

function numberColumn(title, hint, value, format, width) {
  const cell = (item) => html("td", {class: "number"}, value(item) ? format(value(item)) : "");
  return {title, hint, width, value, cell, isNumber: true};
}

function peakColumn(title, hint, value) {
  const cell = (item) =>
    value(item) === undefined ? html("td") : meterCell(formatShare(value(item)), value(item), item.tone);
  return {title, hint, width: 68, value: (item) => value(item) ?? -1, cell, isNumber: true};
}

// Those that say what a step, or a group of steps, costs.
function costColumns(most) {
  const weight = {
    ...numberColumn(isTimed ? "Time" : "Traffic", "", weightOf, formatWeight, 76),
    cell: (item) => meterCell(item.calls === 0 && isTimed ? "not run" : formatWeight(weightOf(item)),
                              weightOf(item) / most, "unknown"),
  };
  const share = numberColumn("Share", "Of all steps", (item) => weightOf(item) / totalWeight, formatShare, 54);
  if (!isTimed) return [weight, share, numberColumn("Arithmetic", "", (item) => item.flops, formatFlops, 100)];
  const lost = numberColumn("Over peak", "The time that running at peak would save", (item) => item.lost,
                            formatSeconds, 88);
  return [weight, share, lost];
}

// A table that sorts by the column that is clicked. `rowOf` gives each item's element.
function sortableTable(container, items, columns, firstColumn) {
  const rowOf = new Map(items.map((item) => [item, html("tr", {}, columns.map((column) => column.cell(item)))]));
  const body = html("tbody");
  const headings = columns.map((column) => {
    const heading = html("th", {class: column.isNumber ? "number" : "", title: column.hint ?? ""}, column.title);
    const needed = widthOf(column.title, "bold 12px") + 14;
    if (column.width) heading.style.width = `${Math.max(column.width, needed)}px`;
    heading.onclick = () => sortBy(column);
    return heading;
  });

  function sortBy(column) {
    const heading = headings[columns.indexOf(column)];
    const before = heading.getAttribute("aria-sort");
    const descends = before ? before === "ascending" : column.isNumber && column !== columns[0];
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
    const compare = (a, b) => (column.isNumber ? a - b : a.localeCompare(b, "en", {numeric: true}));
    const sorted = [...items].sort((a, b) => compare(column.value(a), column.value(b)) * (descends ? -1 : 1));
    body.replaceChildren();
    for (const item of sorted) body.append(rowOf.get(item));
  }

  sortBy(firstColumn);
  container.replaceChildren(html("table", {}, html("thead", {}, html("tr", {}, headings)), body));
  return rowOf;
}

// Scrolls the container alone, and only if the element is out of its sight.
function reveal(container, element) {
  const [outer, inner] = [container.getBoundingClientRect(), element.getBoundingClientRect()];
  const margin = 28;
  if (inner.top < outer.top + margin || inner.bottom > outer.bottom)
    container.scrollTop += inner.top - outer.top - (outer.height - inner.height) / 2;
  if (inner.left < outer.left || inner.right > outer.right + margin)
    container.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
}

function showSteps() {
  const costs = costColumns(heaviest);
  const peaks = [
    peakColumn("Compute", "Its rate of arithmetic, as a share of the peak", (step) => step.arithmetic),
    peakColumn("Traffic", "Its traffic, as a share of the peak", (step) => step.bandwidth),
  ];
  const columns = [
    {...numberColumn("#", "The order of a run", (step) => step.number, String, 46),
     cell: (step) => html("td", {class: "number"}, String(step.number))},
    textColumn("Step", (step) => step.name),
    originColumn(),
    textColumn("Type", (step) => step.precision, 50),
    ...costs,
    ...(isTimed ? peaks : []),
  ];
  const rowOf = sortableTable(byId("steps"), steps, columns, costs[0]);
  for (const [step, row] of rowOf) row.dataset.node = step.index;

  view.listeners.push(() => {
    for (const [step, row] of rowOf) {
      row.hidden = !view.matches(step);
      row.classList.toggle("chosen", step === view.chosen);
    }
    const shown = steps.filter(view.matches);
    const weight = sum(shown, weightOf);
    byId("filter-total").textContent =
      `${counted(shown.length, "step")}, ${formatWeight(weight)}, ${formatShare(weight / totalWeight)}`;
    if (shown.includes(view.chosen)) reveal(byId("steps"), rowOf.get(view.chosen));
  });
}

function drawGroups(container) {
  const nameOf = GROUPINGS[byId("grouping").value];
  const groups = groupsOfSteps(nameOf);
  const costs = costColumns(largest(groups, weightOf));
  const ofPeak = peakColumn("Of peak", "The time at peak, as a share of the time taken", (group) => group.ofPeak);
  const columns = [
    textColumn("Group", (group) => group.name),
    numberColumn("Steps", "", (group) => group.members.length, String, 56),
    ...costs,
    ...(isTimed ? [ofPeak] : []),
  ];
  const rows = [...sortableTable(container, groups, columns, costs[0])].map(([group, row]) => {
    const matches = (node) => node.kind === "step" && nameOf(node) === group.name;
    row.onclick = () => {
      byId("filter").value = "";
      updateView(view.matches === matches ? {matches: () => true} : {matches, chosen: group.members[0]});
    };
    return {row, matches};
  });
  return () => rows.forEach(({row, matches}) => row.classList.toggle("chosen", view.matches === matches));
}
