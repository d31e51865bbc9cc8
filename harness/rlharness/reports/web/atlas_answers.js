// The sentences and commands that answer a question.
const requirement = (name, place) => `"${data.packages[name].asked}==${versionsOf(name)[place]}"`;
const solving = (pins) => command(["rlharness solve", ...pins.map((pin) => requirement(...pin))].join(" "));
const quiet = (...children) => html("p", { class: "quiet" }, children);
const probeOf = (table) => table.probe && quiet(`What is run: ${table.probe}`);

function statusMark(status) {
  return html("span", { class: `mark is-${status}` }, html("b", {}, SYMBOLS[status]), STATUSES[status]);
}

function errorOf(square) {
  const seen = evidenceFor(square);
  if (!seen?.error) return null;
  const where = pairName({ ...seen, table: square.table });
  const through = seen.through ? `, through ${seen.through}` : "";
  return html("p", { class: "error" }, `Seen for ${where}${through}: `, code(seen.error));
}

function basisOf(square) {
  const { status, measured, evidence } = square;
  if (measured) return `Measured on ${evidence.date}, with Python ${evidence.python}.`;
  if ("xn".includes(status)) return `${exclusionOf(square)}.`;
  return status === "u" ? "It was not tried." : "Inferred from the measured pairs around it.";
}

function pairAnswer(square) {
  const heading = html("p", {}, statusMark(square.status), " ", html("strong", {}, pairName(square)));
  return [heading, quiet(basisOf(square), " ", "wf".includes(square.status) && square.table.probe && `What is run: ${square.table.probe}`), errorOf(square)];
}

function squareAnswer(square) {
  const { table, row, column, status } = square;
  return [pairAnswer(square), "wu".includes(status) && solving([[table.library, row], [table.partner, column]])];
}

function needsOf(name, place) {
  const needs = data.texts[data.packages[name].needs[place]];
  return needs && html("p", { class: "needs" }, html("strong", {}, `${name} ${versionsOf(name)[place]}: `), needs);
}

function setAnswer(picks, set) {
  const squares = squaresAmong(set?.releases ?? picks);
  const pairs = squares.map((square) => html("div", {}, pairAnswer(square)));
  if (!set) {
    const why = "Each choice has a pair that fails or is excluded, or that a requirement, a proven rule or Python keeps apart.";
    return [html("h2", {}, "No set is known to work"), quiet(why), pairs];
  }
  const pins = [...set.releases];
  const used = squares.filter((square) => square.status !== "n");
  let heading = "The newest set whose pairs work";
  if (used.some((square) => square.status === "u")) heading = "The newest set that is not known to fail";
  if (!used.length) heading = "The atlas has no table for these together";
  const pythons = [...new Set([set.pythons[0], set.pythons.at(-1)])].join(" to ");
  return [
    html("h2", {}, heading),
    html("p", { class: "pins" }, between(" ", pins.map((pin) => code(writePin(...pin)))), ` on Python ${pythons}`),
    solving(pins),
    quiet("The atlas tries pairs, so this very set was not run. The command builds it and tries it."),
    pairs,
    pins.map((pin) => needsOf(...pin)),
  ];
}

function rangesAnswer(table, name, place) {
  const ranges = rangesOf(table, name, place);
  const lines = ranges.map(({ status, span, details, edge }) => [
    html("p", {}, html("strong", {}, span), " ", statusMark(status), " ", html("span", { class: "quiet" }, details)),
    edge && html("p", { class: "error" }, code(edge)),
  ]);
  const wasRun = ranges.some(({ status }) => "wf".includes(status));
  return html("li", {}, html("div", {}, html("h3", {}, otherOf(table, name)), wasRun && probeOf(table)), html("div", {}, lines));
}

// All that `atlas show` prints for a release, or only its tables with the other packages in `among`.
function releaseAnswer(name, place, among) {
  const shared = tablesOf(name).filter((table) => among.has(otherOf(table, name)));
  const series = data.packages[name].byMinor ? ", which stands for its minor series," : "";
  const tables = shared.length ? shared : tablesOf(name);
  return [
    html("h2", {}, `${name} ${versionsOf(name)[place]}${series} with`),
    html("ul", { class: "windows card" }, tables.map((table) => rangesAnswer(table, name, place))),
  ];
}

function answerFor(picks, set) {
  if (!picks.size) return quiet("Add the packages that you have, with their versions, and those that you need.");
  const pinned = [...picks].filter(([, place]) => place !== ANY);
  const isAlone = withHubs(picks).size === 1;
  return [
    !isAlone && html("div", { class: "set card" }, setAnswer(picks, set)),
    isAlone && !pinned.length && quiet("Pick a version, or add another package."),
    pinned.map((pin) => [releaseAnswer(...pin, picks), (isAlone || !set) && needsOf(...pin)]),
  ];
}
