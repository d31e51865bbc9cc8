// Reading the tables. A square is a letter, which is a capital if that very pair was tried.
const STATUSES = { w: "works", f: "fails", u: "unknown", x: "not installable", n: "not used together" };
const SYMBOLS = { w: "✓", f: "✗", u: "?", x: "–", n: "–" };
const versionsOf = (name) => data.packages[name].versions;
const otherOf = (table, name) => (name === table.library ? table.partner : table.library);
const tablesOf = (name) => data.tables.filter((t) => t.library === name || t.partner === name);

for (const table of data.tables) {
  table.evidence = new Map();
  for (const [row, column, python, date, error, through] of table.measured) {
    table.evidence.set(`${row},${column}`, { row, column, python, date, error, through });
  }
  for (const [row, column, ...witness] of table.witnesses) {
    table.evidence.set(`${row},${column}`, table.evidence.get(witness.join()));
  }
}

function squareAt(table, row, column) {
  const letter = table.squares[row][column];
  const status = letter.toLowerCase();
  const evidence = table.evidence.get(`${row},${column}`);
  return { table, row, column, status, measured: letter !== status, evidence };
}

function pairName({ table, row, column }) {
  const [library, partner] = [versionsOf(table.library)[row], versionsOf(table.partner)[column]];
  return `${table.library} ${library} with ${table.partner} ${partner}`;
}

// The squares of one release with every release of the table's other package, oldest first.
function lineOf(table, name, place) {
  return versionsOf(otherOf(table, name)).map((version, other) => ({
    ...(name === table.library ? squareAt(table, place, other) : squareAt(table, other, place)),
    version,
  }));
}

function runsOf(line) {
  const runs = [];
  for (const square of line) {
    if (runs.at(-1)?.[0].status === square.status) runs.at(-1).push(square);
    else runs.push([square]);
  }
  return runs;
}

// An inferred failure far from any edge has no evidence of its own, so take the nearest in its row.
function evidenceFor(square) {
  if (square.evidence || square.status !== "f") return square.evidence;
  const distance = (other) => Math.abs(other.column - square.column);
  const run = runsOf(lineOf(square.table, square.table.library, square.row)).find((squares) =>
    squares.some((other) => distance(other) === 0),
  );
  return run.filter((other) => other.evidence).sort((a, b) => distance(a) - distance(b))[0].evidence;
}
