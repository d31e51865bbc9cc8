const COMPARISONS = {
  ">=": (order) => order >= 0,
  "<=": (order) => order <= 0,
  ">": (order) => order > 0,
  "<": (order) => order < 0,
  "!=": (order) => order !== 0,
};
const packageNames = new Set(data.packageSets.flat().map(([name]) => name));

// Compares as many parts as were typed, so 0.4.13 is "equal" to 0.4, and above 0.4.3.
function versionOrder(version, typed) {
  const parts = version.split(/[.+]/);
  const orders = typed
    .split(/[.+]/)
    .filter((part) => part && part !== "*")
    .map((part, index) => (parts[index] ?? "0").localeCompare(part, "en", { numeric: true }));
  return orders.find(Boolean) ?? 0;
}

// A term is a name, a part of one or a heading of the grid, with or without a version.
function packageTest(term) {
  const [, typed, operator, version] = term.match(/^([^\s<>=!]*)\s*([<>=!]*)\s*(.*)$/);
  const name = typed.replace(/[-_.]+/g, "-");
  const exact = Object.hasOwn(data.aliases, name) ? data.aliases[name] : packageNames.has(name) && [name];
  const named = (found) => (exact ? exact.includes(found) : found.includes(name));
  const fits = COMPARISONS[operator] ?? ((order) => order === 0);
  return ([found, has]) => named(found) && (!version || fits(versionOrder(has, version)));
}

function cellTest({ agent, outcome, package: query }) {
  const terms = query.toLowerCase().split(",").map((term) => term.trim());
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
