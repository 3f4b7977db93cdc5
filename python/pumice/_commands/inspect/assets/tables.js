// A header that starts with "#" is that of a column of numbers.
function makeTable(header, rows, attributesOf = () => ({})) {
  const align = (column) => (header[column]?.startsWith("#") ? { class: "number" } : {});
  const head = header.map((title, column) => html("th", align(column), title.replace("#", "")));
  const body = rows.map((row, index) =>
    html("tr", attributesOf(index), row.map((cell, column) => html("td", align(column), cell))));
  return html("table", {}, head.length ? html("tr", {}, head) : [], body);
}

const labelKernel = (dispatch) =>
  html("span", { class: "kind", style: tint(dispatch) }, dispatch.kernel);
const writeShare = (plan, cost) =>
  `${((100 * cost) / (sum(plan.dispatches, costOf) || 1)).toFixed(1)}%`;

function drawKernels(plan) {
  const groups = [...Map.groupBy(plan.dispatches.keys(), (at) => plan.dispatches[at].kernel).values()]
    .map((positions) => ({ positions, runs: positions.map((at) => plan.dispatches[at]) }))
    .sort((a, b) => sum(b.runs, costOf) - sum(a.runs, costOf));
  const rows = groups.map(({ runs }) => [
    labelKernel(runs[0]),
    runs[0].schedule.replace("#pumice.", ""),
    `${runs.length}`,
    writeCost(plan, sum(runs, costOf)),
    writeShare(plan, sum(runs, costOf)),
    ...(plan.device ? writeRates(plan, runs) : []),
  ]);
  const costs = plan.device ? ["#time", "#share", "#bandwidth", "#arithmetic", "#roofline"] : ["#bytes", "#share"];
  const header = ["kernel", "schedule", "#runs", ...costs];
  show("kernels", makeTable(header, rows, (index) => linked(groups[index].positions)));
}

function drawDetails(program, plan, at) {
  const dispatch = plan.dispatches[at];
  if (!dispatch) return show("details", "This plan has no dispatches.");
  const part = (title, rows) => {
    const filled = rows.filter(([, value]) => value.length);
    return filled.length ? [html("h3", {}, title), makeTable([], filled)] : [];
  };
  const links = (mine, theirs) =>
    [...new Set(plan.values.filter((v) => v[mine].includes(at)).flatMap((v) => v[theirs]))]
      .flatMap((other) => [html("a", { "data-at": other }, `${other}`), " "]);
  const [bandwidth, arithmetic, roofline] = writeRates(plan, [dispatch]), time = dispatch.time_us;
  const tensors = dispatch.arguments.filter((each) => each.space !== "parameters");
  show(
    "details",
    html("h2", {}, labelKernel(dispatch), html("span", { class: "faint" }, `dispatch ${at}`)),
    dispatch.nodes.map((node) => html("p", {}, node)),
    part("Cost", [
      ["time", plan.device ? `${writeTime(time)}, ${writeShare(plan, time)}` : ""],
      ["memory", [writeBytes(dispatch.bytes), bandwidth].filter(Boolean).join(" at ")],
      ["work", [dispatch.flops && writeFlops(dispatch.flops), arithmetic].filter(Boolean).join(" at ")],
      ["share of the roofline", roofline],
    ]),
    part("Schedule", [
      ["kind", kindOf(dispatch)],
      ...fieldsOf(dispatch),
      ["workgroups", dispatch.grid.join(" × ")],
      ["barrier before", dispatch.barrier ? "yes" : "no"],
    ]),
    dispatch.remarks.length ? html("h3", {}, "Why") : [],
    dispatch.remarks.map((number) => html("p", { class: "remark" }, program.remarks[number])),
    part("Tensors", [
      ...tensors.map((each) => [
        `${each.written ? "writes" : "reads"} ${each.space}`,
        [writeBytes(each.bytes), each.name].filter(Boolean).join(", "),
      ]),
      ["from dispatches", links("readers", "writers")],
      ["to dispatches", links("writers", "readers")],
    ]),
  );
}

function drawFigures(program, plan) {
  const figures = [
    ...(plan.device ? [[writeTime(sum(plan.dispatches, costOf)), "sum of dispatches"]] : []),
    [`${plan.dispatches.length}`, "dispatches"],
    [`${new Set(plan.dispatches.map((d) => d.kernel)).size}`, "distinct kernels"],
    [writeFlops(sum(plan.dispatches, (d) => d.flops)), "in products"],
    ...Object.entries(program.memory)
      .filter(([, bytes]) => bytes)
      .map(([name, bytes]) => [writeBytes(bytes), name]),
  ];
  show("figures", figures.map(([figure, title]) =>
    html("div", {}, html("b", {}, figure), html("span", { class: "faint" }, title))));
}

function drawModule(module) {
  document.title = `${module.name} · Pumice`;
  show("name", module.name);
  show("origin", module.origin);
  show("signature", makeTable([], module.signature));
  const rows = module.programs.map((program) =>
    [program.name, program.needs, ...Object.values(program.memory).map(writeBytes)]);
  show("programs", makeTable(["target", "needs", "#weights", "#arena", "#state"], rows));
}
