// Finding a cell, reading its evidence, and drawing its mark.
const keyOf = (...parts) => parts.map(encodeURIComponent).join(",");
const cellsByKey = new Map();
data.cells.forEach((cell, index) => {
  cell.index = index;
  cellsByKey.set(JSON.stringify([cell.stack, cell.smoke, cell.place]), cell);
});
const cellAt = (...parts) => cellsByKey.get(JSON.stringify(parts));
const nameOf = (stack, smoke, place) => `${smoke} on ${stack} (${place})`;
const cellName = ({ stack, smoke, place }) => nameOf(stack, smoke, place);
const subjectOf = ({ stack, smoke, place }) => [stack, smoke, place];
const targetAt = (place) => data.targets.find((target) => [target.place, target.fullName].includes(place));
const packagesOf = ({ packages }) => data.packageSets[packages].map((pin) => data.pins[pin]);

// A seed table, a checkpoint or a change may have no cell. The filters then go by its relatives.
const bySmoke = new Map(data.cells.map((cell) => [cell.smoke, cell]));
const byStack = new Map(data.cells.map((cell) => [JSON.stringify([cell.stack, cell.place]), cell]));
function standIn(stack, smoke, place) {
  const [kin, packages] = [bySmoke.get(smoke), byStack.get(JSON.stringify([stack, place]))?.packages];
  return cellAt(stack, smoke, place) ?? { stack, smoke, place, packages, agent: kin?.agent, names: kin?.names ?? [] };
}

let evidenceLines;
function evidenceOf(cell) {
  evidenceLines ??= document.getElementById("evidence").textContent.split("\n");
  return JSON.parse(evidenceLines[cell.index]);
}

function statusMark(tag, status, text) {
  const { symbol, label } = data.statuses[status];
  return html(tag, { class: `mark ${status}` }, html("b", {}, symbol), text ?? label);
}

function cellMark(cell, text) {
  const { status, tally, patched } = cell;
  const words = [cell.label ?? data.statuses[status].label, tally, patched && "patched"].filter(Boolean).join(", ");
  const button = statusMark("button", status, text ?? cell.label);
  button.classList.toggle("patched", Boolean(patched));
  return fill(button, { "data-cell": cell.index, "aria-label": `${cellName(cell)}: ${words}` }, [
    tally && html("small", {}, tally),
    patched && html("i", {}, data.patched),
  ]);
}

const cellLink = (cell, text) => (cell ? html("button", { class: "link", "data-cell": cell.index }, text) : text);

// Shows a section of the page with this content, or hides it if there is none.
function showSection(id, content) {
  const section = document.getElementById(id);
  section.hidden = !content;
  document.querySelector(`.contents [data-section="${id}"]`)?.toggleAttribute("hidden", !content);
  refill(section.querySelector(".content"), content);
}

function pagedTable(kind, headings, rows, size, draw) {
  const body = html("tbody", {});
  const more = paged(body, rows, size, draw);
  const head = html("thead", {}, html("tr", {}, headings.map((heading) => html("th", {}, heading))));
  return [html("table", { class: kind }, head, body), more];
}

// Pairs of a package and its version. A line breaks only between them.
function versionList(versions) {
  const pairs = versions.map(([name, version]) => html("span", {}, `${name} `, html("b", {}, version)));
  return html("p", { class: "versions" }, between(" ", pairs));
}
