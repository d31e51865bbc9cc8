// The sentences and commands that answer a question.
const pin = (name, place) => `"${data.packages[name].asked}==${versionsOf(name)[place]}"`;
const unpinned = (name) => (data.packages[name].asked === name ? name : `"${data.packages[name].asked}"`);

const commandToCopy = (...requirements) => command(["rlharness solve", ...requirements].join(" "));

function statusMark(status) {
  return html("span", { class: `mark is-${status}` }, html("b", {}, SYMBOLS[status]), STATUSES[status]);
}

function errorOf(square) {
  const seen = evidenceFor(square);
  if (!seen?.error) return null;
  const where = pairName({ ...seen, table: square.table });
  const through = seen.through ? `, in ${seen.through}` : "";
  return html("p", { class: "error" }, `Seen for ${where}${through}: `, html("code", {}, seen.error));
}

function basisOf({ status, measured, evidence }) {
  if (measured) return `Measured on ${evidence.date}, with Python ${evidence.python}.`;
  if (status === "x") return "One declares that it cannot have the other, or no Python has builds of both.";
  if (status === "n") return "These two releases do not use each other, so there is nothing to try.";
  return status === "u" ? "It was not tried." : "Inferred from the measured pairs around it.";
}

function probeOf(table) {
  const { probe } = data.packages[table.library];
  return probe && html("p", { class: "quiet" }, `What is run: ${probe}`);
}

function squareAnswer(square) {
  const { table, row, column, status } = square;
  const heading = html("p", {}, statusMark(status), " ", html("strong", {}, pairName(square)));
  const both = commandToCopy(pin(table.library, row), pin(table.partner, column));
  const basis = html("p", { class: "quiet" }, basisOf(square));
  return [heading, basis, "wf".includes(status) && probeOf(table), errorOf(square), "wu".includes(status) && both];
}

// What one release works with in one table, and the error just beyond each edge.
function windowAnswer(table, name, place) {
  const other = otherOf(table, name);
  const runs = runsOf(lineOf(table, name, place));
  const works = (run) => run?.[0].status === "w";
  const span = (run) => [...new Set([run[0].version, run.at(-1).version])].join(" to ");
  const windows = runs.filter(works).map((run) => {
    const measured = run.filter((square) => square.measured).length;
    const counts = html("span", { class: "quiet" }, ` (${measured} measured, ${run.length - measured} inferred)`);
    return html("p", {}, statusMark("w"), " ", html("strong", {}, span(run)), counts);
  });
  const edges = runs.flatMap((run, index) => {
    if (run[0].status !== "f" || (windows.length && !works(runs[index - 1]) && !works(runs[index + 1]))) return [];
    const edge = works(runs[index + 1]) ? run.at(-1) : run[0];
    return html("div", {}, html("p", {}, statusMark("f"), " ", span(run)), errorOf(edge));
  });
  const isApart = runs.every((run) => run[0].status === "n");
  const why = isApart ? "The two are not used together." : "No release is known to work with it.";
  const note = windows.length ? probeOf(table) : html("p", {}, why);
  const solve = windows.length > 0 && commandToCopy(pin(name, place), unpinned(other));
  return html("li", {}, html("h3", {}, other), html("div", {}, windows, note, edges), solve);
}

function windowsAnswer(tables, name, place) {
  const series = data.packages[name].byMinor ? ", which stands for its minor series," : "";
  return [
    html("h2", {}, `${name} ${versionsOf(name)[place]}${series} works with`),
    html("ul", { class: "windows card" }, tables.map((table) => windowAnswer(table, name, place))),
  ];
}

// Each side is a package's name, or none, and the place of a version among its releases, or -1.
function answerFor(have, need) {
  const shared = tablesOf(have.name).filter((table) => otherOf(table, have.name) === need.name);
  const pinned = [have, need].filter((side) => side.place >= 0);
  const parts = [];
  if (pinned.length === 2 && shared.length) {
    const [row, column] = shared[0].library === need.name ? [need, have] : [have, need];
    const square = squareAt(shared[0], row.place, column.place);
    parts.push(html("div", { class: "square card" }, squareAnswer(square)));
    if (square.status === "w") return parts;
  }
  for (const { name, place } of pinned) {
    parts.push(windowsAnswer(shared.length ? shared : tablesOf(name), name, place));
  }
  return parts.length ? parts : html("p", { class: "quiet" }, "Pick a version to see what works with it.");
}
