// The newest stack that works, among the cells that the filters leave.
const MOST_NOTES = 3;

function caveats({ main }, { smoke, patched, status }) {
  return between(" ", [
    smoke !== main && `Shown by ${smoke}.`,
    status === "updates-only" && "Its learning was not tested.",
    patched && `${data.patched} The command patches an installed package.`,
  ].filter(Boolean));
}

function answerNotes(answer, best, shown) {
  const beside = answer.cells.map((index) => data.cells[index]).filter((cell) => cell.stack === best?.stack);
  const isBad = ({ status }) => status === "fail" || status === "known-bad";
  const note = (words, cells, name) =>
    cells.length > 0 &&
    html(
      "small",
      { class: "except" },
      words,
      between(", ", cells.slice(0, MOST_NOTES).map((cell) => cellLink(cell, name(cell)))),
      cells.length > MOST_NOTES && ` and ${number(cells.length - MOST_NOTES)} more`,
    );
  const failed = shown.filter((cell) => cell.status === "fail" && cell.stack !== best?.stack && !cell.external);
  // A stack on which the main smoke is known bad is barred, even if that cell is filtered out.
  const stacks = new Set(shown.map(({ stack }) => stack));
  const explains = (cell) => shown.includes(cell) || (cell.smoke === answer.main && stacks.has(cell.stack) && [shown[0].place, "cpu"].includes(cell.place));
  const knownBad = answer.cells.map((index) => data.cells[index]).filter((cell) => cell.status === "known-bad" && explains(cell));
  return [
    !best && note("Known bad: ", knownBad, ({ smoke, stack, rule }) => `${smoke} on ${stack}${rule ? ` (${rule})` : ""}`),
    best && html("small", { class: "except" }, caveats(answer, best)),
    note("Fails on this stack: ", beside.filter(isBad), (cell) => `${cell.smoke} (${cell.place})`),
    note("Failed on: ", failed, (cell) => cell.stack),
  ];
}

// What trained under --python. It recommends no stack, so it is shown with its own versions.
function outsideNotes(shown) {
  const cells = shown.filter(({ external, status }) => external && status !== "not-run").reverse();
  cells.sort((a, b) => (a.status === "pass") - (b.status === "pass"));
  const line = (cell) =>
    html("div", { class: "outside" }, cellMark(cell), html("div", {}, joined([`${cell.smoke} outside any lock`, cell.card]), versionList(versionsInGrid(cell))));
  return [cells.slice(0, MOST_NOTES).map(line), cells.length > MOST_NOTES && html("small", {}, `And ${number(cells.length - MOST_NOTES)} more in the grid.`)];
}

// Where no lock was run, the cell to try first is the one that works best on another target.
function untriedAnswer(answer, shown, view) {
  const outside = outsideNotes(shown);
  const twins = answer.candidates.map(([index]) => cellAt(data.cells[index].stack, data.cells[index].smoke, view.place));
  const cell = twins.find((twin) => twin && view.has(twin)) ?? shown.find(({ external }) => !external);
  return [
    html("td", { class: "result" }, cellMark(cell)),
    html("td", { class: "none", colspan: 2 }, outside[0].length ? "No stack's lock was run here. " : "Nothing shows that it works here. ", cellLink(cell, `Try ${cell.stack}`), outside),
  ];
}

function answerCells(answer, shown, view) {
  const [index, versions] = answer.candidates.find(([index]) => view.has(data.cells[index])) ?? [];
  const best = data.cells[index];
  if (best) {
    return [
      html("td", { class: "result" }, cellMark(best)),
      html("td", {}, versionList(versions), answerNotes(answer, best, shown)),
      html("td", { class: "get" }, command(evidenceOf(best).env)),
    ];
  }
  const locked = shown.filter(({ external }) => !external);
  if (locked.length && locked.every(({ status }) => status === "not-run")) return untriedAnswer(answer, shown, view);
  const why = new Map(answer.whyNone).get(view.place) ?? "no stack that fits the filters can be recommended";
  return html("td", { class: "none", colspan: 3 }, `None: ${why}.`, answerNotes(answer, null, shown), outsideNotes(shown));
}

function showAnswers(view) {
  const rows = data.answers
    .map((answer) => ({ answer, shown: answer.cells.map((index) => data.cells[index]).filter(view.has) }))
    .filter(({ shown }) => shown.length);
  const row = ({ answer, shown }, index) =>
    html(
      "tr",
      { class: rows[index - 1]?.answer.title === answer.title ? "same" : "" },
      html("th", { scope: "row" }, html("span", {}, answer.title)),
      html("td", { class: "framework" }, answer.framework),
      answerCells(answer, shown, view),
    );
  const headings = ["Agent", "Framework", "Result", "Versions", "Command"];
  showSection("newest", rows.length > 0 && pagedTable("card answers stacked", headings, rows, 30, row));
}
