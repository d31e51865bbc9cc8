// Reading the tables. A square is a letter, which is a capital if that very pair was tried.
// A release is its place among its package's versions, and ANY stands for no particular one.
const ANY = -1;
const STATUSES = { w: "works", f: "fails", u: "unknown", x: "excluded", n: "excluded" };
const SYMBOLS = { w: "✓", f: "✗", u: "?", x: "–", n: "–" };
const versionsOf = (name) => data.packages[name].versions;
const otherOf = (table, name) => (name === table.library ? table.partner : table.library);
const tablesOf = (name) => data.tables.filter((t) => t.library === name || t.partner === name);
const tablesAmong = (names) => data.tables.filter((t) => names.has(t.library) && names.has(t.partner));

for (const table of data.tables) {
  table.evidence = new Map();
  for (const [row, column, python, date, error, through] of table.measured) {
    table.evidence.set(`${row},${column}`, { row, column, python, date, error: data.texts[error], through });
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

const exclusionOf = ({ table, row, column }) => data.texts[table.exclusions[row].findLast(([from]) => from <= column)[1]];

// What one release does with each release of the table's other package, oldest first.
function rangesOf(table, name, place) {
  const versions = versionsOf(otherOf(table, name));
  return table.ranges[name][place].map(([first, last, status, details, edge]) => ({
    first,
    last,
    status,
    span: [...new Set([versions[first], versions[last]])].join(" to "),
    details: data.texts[details],
    edge: data.texts[edge],
  }));
}

// An inferred failure far from any edge has no evidence of its own, so take the nearest in its row.
function evidenceFor({ table, row, column, status, evidence }) {
  if (evidence || status !== "f") return evidence;
  const { first, last } = rangesOf(table, table.library, row).find((range) => range.last >= column);
  for (let away = 1; away <= last - first; away++) {
    const near = [column - away, column + away].filter((other) => first <= other && other <= last);
    const found = near.map((other) => table.evidence.get(`${row},${other}`)).find(Boolean);
    if (found) return found;
  }
}

// Reads `flax==0.7`, as people write it. `problem` says what had to be left out or changed.
function readPin(text) {
  const [written, version = ""] = text.trim().split(/\s*==\s*|\s+/);
  const name = written.replace(/\[.*/, "").toLowerCase().replace(/[_.]/g, "-");
  if (!Object.hasOwn(data.packages, name)) return { problem: `The atlas has no package ${written}.` };
  const plain = (one) => one.replace(/^v/, "").replace(/(\.0)+$/, "");
  const series = (one) => plain(one.split(".").slice(0, 2).join("."));
  const versions = versionsOf(name);
  let place = versions.findIndex((one) => plain(one) === plain(version));
  if (!version || place !== ANY) return { name, place: version ? place : ANY };
  if (data.packages[name].byMinor) place = versions.findIndex((one) => series(one) === series(version));
  const problem =
    place === ANY
      ? `The atlas does not have ${name} ${version}, so this answer is for any version of ${name}.`
      : `The atlas measures ${name} ${versions[place]} for the series of ${version}, so this answer is for that.`;
  return { name, place, problem };
}

const writePin = (name, place) => (place === ANY ? name : `${name}==${versionsOf(name)[place]}`);
