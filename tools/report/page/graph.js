// The fused graph, in rows. An edge that would cross a box goes round by a lane on the left.

const BOX = {width: 180, height: 38, columnGap: 12, rowGap: 18, laneGap: 5, mostColumns: 8};

// Each node goes in the first row below its sources that has room, as near their column as it can.
function placeBoxes() {
  const rows = [];
  const cells = new Array(nodes.length);
  let firstOpenRow = 0;
  const place = (node, row, wanted) => {
    while (rows[row]?.size === BOX.mostColumns) row++;
    const taken = (rows[row] ??= new Set());
    const free = [...Array(BOX.mostColumns).keys()].filter((column) => !taken.has(column));
    const column = free.reduce((a, b) => (Math.abs(b - wanted) < Math.abs(a - wanted) ? b : a));
    taken.add(column);
    cells[node.index] = {row, column};
  };
  for (const node of nodes) {
    const above = node.sources.map((source) => cells[source]);
    const row = Math.max(firstOpenRow, largest(above, (cell) => cell.row + 1));
    // Chains drift back to the first column where they join.
    place(node, row, above.length ? above.reduce((least, cell) => Math.min(least, cell.column), Infinity) : 0);
    // What follows a control must not be drawn above it.
    if (node.kind === "control") firstOpenRow = cells[node.index].row + 1;
  }
  return {rows, cells};
}

// A source's long edges share one lane. Short ones get the lanes nearest the boxes.
function assignLanes(detours, cells) {
  const spans = [...detours].map(([source, readers]) => ({
    source, first: cells[source].row, last: largest(readers, (reader) => cells[reader].row),
  }));
  spans.sort((a, b) => a.last - a.first - (b.last - b.first));
  const lanes = [];
  const laneOf = new Map();
  for (const span of spans) {
    const isFree = (lane) => lane.every((other) => other.last <= span.first || span.last <= other.first);
    let lane = lanes.findIndex(isFree);
    if (lane < 0) lane = lanes.push([]) - 1;
    lanes[lane].push(span);
    laneOf.set(span.source, lane);
  }
  return {laneOf, laneCount: lanes.length};
}

function findDetours(rows, cells) {
  const detours = new Map();
  for (const node of nodes) {
    const {row, column} = cells[node.index];
    let blocked = row + 1;
    const lastRow = largest(node.readers, (reader) => cells[reader].row);
    while (blocked < lastRow && !rows[blocked]?.has(column)) blocked++;
    const readers = node.readers.filter((reader) => cells[reader].row > blocked);
    if (readers.length) detours.set(node.index, readers);
  }
  return detours;
}

function drawBox(node, x, y) {
  const isStep = node.kind === "step";
  const classes = `box ${node.kind} ${node.tone} ${node.depth ? "nested" : ""}`;
  const cost = isStep && weightOf(node) ? formatWeight(weightOf(node)) : "";
  const shape = node.result.replaceAll(", ", "×");
  const room = BOX.width - 13;
  return svg("g", {class: classes, transform: `translate(${x} ${y})`, "data-node": node.index},
    svg("rect", {class: "frame", width: BOX.width, height: BOX.height, rx: isStep ? 3 : 12}),
    svg("rect", {class: "mark", x: 1, y: BOX.height - 5, height: 4,
                 width: isStep ? Math.max(3, (BOX.width - 2) * weightOf(node) / heaviest) : 0}),
    svg("text", {class: "name", x: 7, y: 14}, fitted(titleOf(node), "600 11px", room)),
    svg("text", {class: "quiet", x: 7, y: 28}, fitted(shape, "11px", room - widthOf(` ${cost}`, "11px"))),
    svg("text", {x: BOX.width - 6, y: 28, "text-anchor": "end"}, cost));
}

function showGraph() {
  const {rows, cells} = placeBoxes();
  const detours = findDetours(rows, cells);
  const {laneOf, laneCount} = assignLanes(detours, cells);
  const laneGap = Math.min(BOX.laneGap, 120 / laneCount);
  const left = 10 + laneCount * laneGap;
  const xOf = (index) => left + cells[index].column * (BOX.width + BOX.columnGap);
  const yOf = (index) => 4 + cells[index].row * (BOX.height + BOX.rowGap);

  function route(source, reader) {
    const [top, bottom, gap] = [yOf(source) + BOX.height, yOf(reader), BOX.rowGap];
    if (detours.get(source)?.includes(reader)) {
      const lane = left - 6 - laneOf.get(source) * laneGap;
      return `M${xOf(source) + 16} ${top} v${gap / 3} H${lane} V${bottom - gap / 3} H${xOf(reader) + 16} V${bottom}`;
    }
    const [from, to] = [xOf(source) + BOX.width / 2, xOf(reader) + BOX.width / 2];
    return `M${from} ${top} V${bottom - gap} C${from} ${bottom} ${to} ${bottom - gap} ${to} ${bottom}`;
  }

  const edges = nodes.flatMap((node) => node.sources.map((source) => ({
    ends: [source, node.index], path: svg("path", {class: "edge", d: route(source, node.index)}),
  })));
  const boxes = nodes.map((node) => drawBox(node, xOf(node.index), yOf(node.index)));
  const width = largest(nodes, (node) => xOf(node.index)) + BOX.width + 4;
  const height = largest(nodes, (node) => yOf(node.index)) + BOX.height + 4;
  byId("graph").append(svg("svg", {width, height}, edges.map((edge) => edge.path), boxes));

  view.listeners.push(() => {
    for (const edge of edges) edge.path.classList.toggle("chosen", edge.ends.includes(view.chosen?.index));
    markNodes(nodes, boxes);
    if (view.chosen) reveal(byId("graph"), boxes[view.chosen.index]);
  });
}
