// A row for each dispatch. A tensor runs down a lane from its writers to its last reader.
const ROW = 24, LANE = 11, MARGIN = 12, MAX_LANES = 24;

function drawEdges(values) {
  const freeFrom = [], paths = [];
  const y = (position) => (position + 0.5) * ROW;
  const edges = values.filter((value) => value.writers.length && value.readers.length);
  for (const value of edges) {
    const first = value.writers[0], last = value.readers.at(-1);
    let outline = `M${MARGIN} ${y(first)} V${y(last)}`;
    if (last > first + 1) {
      let lane = freeFrom.findIndex((position) => position <= first);
      if (lane < 0) lane = freeFrom.length;
      freeFrom[lane] = last;
      const x = MARGIN + LANE * (1 + (lane % MAX_LANES)), bend = ROW / 2;
      const turn = (at, way) => `M${MARGIN} ${y(at)} Q${x} ${y(at)} ${x} ${y(at) + way * bend}`;
      outline = [
        `M${x} ${y(first) + bend} V${y(last) - bend}`,
        ...value.writers.map((at) => turn(at, 1)),
        ...value.readers.map((at) => turn(at, -1)),
      ].join(" ");
    }
    paths.push(svg("path", { d: outline, ...linked(usersOf(value)) }));
  }
  return { paths, width: 2 * MARGIN + LANE * Math.min(freeFrom.length, MAX_LANES) };
}

// "/layer/a/MatMul" and "/layer/a/Add" become "/layer/a/MatMul" and "…/Add".
function shortenPaths(nodes) {
  return nodes.map((node, index) => {
    const parts = node.split("/"), before = nodes[index - 1]?.split("/") ?? [];
    const shared = parts.findIndex((part, depth) => part !== before[depth]);
    return shared > 1 ? `…/${parts.slice(shared).join("/")}` : node;
  });
}

function describeNodes(dispatch, nodes = dispatch.nodes) {
  const ends = (space, written, word) =>
    dispatch.arguments
      .filter((each) => each.space === space && each.written === written)
      .map((each) => `${word} ${each.name}`);
  const parts = [...ends("input", false, "from"), ...nodes, ...ends("output", true, "to")];
  return parts.join(" · ");
}

function drawGraph(plan) {
  const { paths, width } = drawEdges(plan.values), highest = most(plan.dispatches, costOf) || 1;
  const rows = plan.dispatches.map((dispatch, at) => {
    const style = `${tint(dispatch)} height: ${ROW}px; padding-left: ${width}px`;
    const nodes = describeNodes(dispatch, shortenPaths(dispatch.nodes));
    return html(
      "div", { class: "row", style, ...linked([at]) },
      html("span", { class: "faint number" }, `${at}`),
      html("b", {}, dispatch.kernel),
      html("span", { title: nodes }, nodes),
      html("span", { class: "bar", style: `width: ${(100 * costOf(dispatch)) / highest}%` }),
      html("span", { class: "number" }, writeCost(plan, costOf(dispatch))),
    );
  });
  const dots = plan.dispatches.map((dispatch, at) =>
    svg("circle", { cx: MARGIN, cy: (at + 0.5) * ROW, r: 5.5, style: tint(dispatch) }));
  show("graph", rows, svg("svg", { width, height: rows.length * ROW }, paths, dots));
}
