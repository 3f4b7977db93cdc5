const module = JSON.parse(byId("data").textContent);
let program, plan, chosen;

function choose(at) {
  chosen = Math.max(0, Math.min(at, plan.dispatches.length - 1));
  for (const each of document.querySelectorAll(".chosen")) each.classList.remove("chosen");
  for (const each of document.querySelectorAll(`[data-for~="${chosen}"]`)) each.classList.add("chosen");
  for (const cursor of document.querySelectorAll(".cursor")) cursor.setAttribute("x", chosen);
  drawDetails(program, plan, chosen);
  const graph = byId("graph"), top = chosen * ROW;
  if (top < graph.scrollTop || top + ROW > graph.scrollTop + graph.clientHeight)
    graph.scrollTop = top - ROW * Math.floor(graph.clientHeight / ROW / 2);
}

function listMatches() {
  const text = byId("search").value.toLowerCase(), matches = [];
  plan.dispatches.forEach((dispatch, at) => {
    const words = `${dispatch.kernel} ${dispatch.schedule} ${describeNodes(dispatch)}`;
    const isMatch = words.toLowerCase().includes(text);
    byId("graph").children[at].classList.toggle("unmatched", !isMatch);
    if (isMatch) matches.push(at);
  });
  return matches;
}

function drawPlan() {
  program = module.programs[byId("program").selectedIndex];
  plan = program.plans[byId("plan").selectedIndex];
  drawFigures(program, plan);
  for (const draw of [drawArena, drawBars, drawGraph, drawKernels]) draw(plan);
  listMatches();
  const highest = most(plan.dispatches, costOf);
  choose(plan.device ? plan.dispatches.findIndex((d) => costOf(d) === highest) : 0);
}

function offer(id, items, selected) {
  show(id, items.map((item) => html("option", {}, item.name)));
  byId(id).selectedIndex = Math.max(selected, 0);
}

function drawProgram() {
  const { plans } = module.programs[byId("program").selectedIndex];
  offer("plan", plans, plans.findIndex((each) => each.device));
  drawPlan();
}

byId("program").onchange = drawProgram;
byId("plan").onchange = drawPlan;
byId("search").oninput = listMatches;
byId("search").onkeydown = (event) => {
  if (event.key !== "Enter") return;
  const matches = listMatches();
  choose(matches.find((at) => at > chosen) ?? matches[0] ?? chosen);
};
byId("graph").onkeydown = (event) => {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!step) return;
  event.preventDefault();
  choose(chosen + step);
};
document.onclick = (event) => {
  const target = event.target.closest("[data-at]");
  if (!target) return;
  choose(Number(target.dataset.at));
  if (target.closest("#kernels")) byId("details").scrollIntoView({ block: "nearest" });
};

drawModule(module);
offer("program", module.programs, module.shown);
drawProgram();
