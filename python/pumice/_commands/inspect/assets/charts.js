// Both charts have a column for each dispatch, and a height of 1.
function drawChart(id, plan, boxes) {
  const frame = { viewBox: `0 0 ${plan.dispatches.length || 1} 1`, preserveAspectRatio: "none" };
  show(id, svg("svg", frame, svg("rect", { class: "cursor", width: 1, height: 1 }), boxes));
}

function drawArena(plan) {
  const starts = [0];
  for (const bytes of plan.arena_blocks) starts.push(starts.at(-1) + bytes);
  const stored = plan.values.filter((value) => value.space === "arena" && value.writers.length);
  drawChart("arena", plan, stored.map((value) => {
    const users = usersOf(value), first = users[0], last = most(users, (at) => at);
    const writer = plan.dispatches[first], end = starts[value.index] + value.offset + value.bytes;
    const box = {
      x: first, width: last + 1 - first,
      y: 1 - end / plan.arena_bytes, height: value.bytes / plan.arena_bytes,
    };
    const title = `${writeBytes(value.bytes)} from ${writer.kernel}, live from ${first} to ${last}`;
    return svg("rect", { ...box, style: tint(writer), ...linked(users) }, svg("title", {}, title));
  }));
  const [size, peak] = [plan.arena_bytes, plan.peak_live_bytes].map(writeBytes);
  show("arena-note", `a box for each tensor, at its offset in ${size}; at most ${peak} is live`);
}

function drawBars(plan) {
  const highest = most(plan.dispatches, costOf) || 1;
  drawChart("bars", plan, plan.dispatches.map((dispatch, at) => {
    const height = costOf(dispatch) / highest;
    const box = { x: at + 0.08, width: 0.84, y: 1 - height, height };
    const title = svg("title", {}, `${dispatch.kernel}: ${writeCost(plan, costOf(dispatch))}`);
    return svg("rect", { ...box, style: tint(dispatch), ...linked([at]) }, title);
  }));
  show("bars-title", plan.device ? `Time on ${plan.device}` : "Bytes that each dispatch touches");
  const total = sum(plan.dispatches, costOf) || 1;
  show("legend", [...Map.groupBy(plan.dispatches, kindOf)].map(([kind, group]) => {
    const share = Math.round((100 * sum(group, costOf)) / total);
    return html("span", { class: "kind", style: tint(group[0]) }, `${kind} ${share}%`);
  }));
}
