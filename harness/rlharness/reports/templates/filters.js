const COMPARISONS = {
  ">=": (order) => order >= 0,
  "<=": (order) => order <= 0,
  ">": (order) => order > 0,
  "<": (order) => order < 0,
};
const packageNames = new Set(data.packageSets.flat().map(([name]) => name));

const versionParts = (version) => version.split(/[.+]/).filter((part) => part && part !== "*");

// With no comparison a version stands for its series: 0.4 takes in 0.4.13, but not 0.40.
function versionFits(version, operator, typed) {
  const [has, wanted] = [version, typed].map(versionParts);
  const comparison = COMPARISONS[operator];
  const length = comparison ? Math.max(has.length, wanted.length) : wanted.length;
  const orders = Array.from({ length }, (_, index) =>
    (has[index] ?? "0").localeCompare(wanted[index] ?? "0", "en", { numeric: true }),
  );
  const order = orders.find(Boolean) ?? 0;
  return comparison ? comparison(order) : (order === 0) !== (operator === "!=");
}

// A term is a name, a part of one or a heading of the grid, with or without a version.
function packageTest(term) {
  const spaced = term.replace(/^([a-z-]+)(\d+\.)/, "$1 $2"); // as in a stack's id: jax0.4.13
  const [, typed, operator, version] = spaced.match(/^([^\s<>=!]*)\s*([<>=!]*)\s*(.*)$/);
  const name = typed.replace(/[-_.]+/g, "-");
  const alias = Object.hasOwn(data.aliases, name) && data.aliases[name];
  const exact = alias || (packageNames.has(name) && [name]);
  const named = (found) => (exact ? exact.includes(found) : found.includes(name));
  return ([found, has]) => named(found) && (!version || versionFits(has, operator, version));
}

function cellTest({ agent, outcome, package: query }) {
  const terms = query.toLowerCase().split(",").map((term) => term.trim());
  terms.forEach((term, index) => {
    // In jax>=0.4,<0.5 the second bound belongs to the package before it.
    if (index && /^[<>=!]/.test(term)) terms[index] = terms[index - 1].match(/^[^\s<>=!]*/) + term;
  });
  const tests = terms.filter(Boolean).map(packageTest);
  const fitting = data.packageSets.map((packages) => tests.every((test) => packages.some(test)));
  return (cell) =>
    fitting[cell.packages] &&
    (!agent || cell.agent === agent) &&
    (!outcome || (outcome === "patched" ? cell.patched : cell.status === outcome));
}

function applyFilters(form) {
  const wanted = cellTest(Object.fromEntries(new FormData(form)));
  for (const button of document.querySelectorAll(".grid button")) {
    button.classList.toggle("filtered", !wanted(data.cells[button.dataset.cell]));
  }
  for (const group of document.querySelectorAll(".grid tbody tr, section.framework")) {
    group.hidden = !group.querySelector("button:not(.filtered)");
  }
  const [shown, all] = [data.cells.filter(wanted).length, data.cells.length];
  document.getElementById("nothing").hidden = shown > 0;
  form.elements.shown.value = `${number(shown)} of ${number(all)} cells`;
  // Each table is one stop for the Tab key; the arrows move within it.
  for (const table of document.querySelectorAll(".grid")) {
    makeTabStop(table, table.querySelector("button:not(.filtered)"));
  }
}

function makeTabStop(table, chosen) {
  for (const button of table.querySelectorAll("button")) button.tabIndex = button === chosen ? 0 : -1;
}
