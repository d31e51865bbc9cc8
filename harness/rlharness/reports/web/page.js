// The address holds the filters, the section and the open cell, and the page follows the address.
const form = document.getElementById("filters");
const FILTERS = ["on", "versions", "agent", "outcome"];
const defaultPlace = (data.targets.find(({ ran }) => ran) ?? data.targets.find(({ hasRuns }) => hasRuns) ?? data.targets[0])?.place;
const sectionLinks = [...document.querySelectorAll("a[href^='#']")];
for (const link of sectionLinks) link.dataset.section = link.hash.slice(1);
let applied;

function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // the link was cut short
  }
}

const addressParts = () => new Map(location.hash.slice(1).split("&").map((part) => part.split(/=(.*)/s, 2)));
const filtersInForm = () => Object.fromEntries(FILTERS.map((name) => [name, form.elements[name].value]));

function anchorOf(last) {
  const chosen = Object.entries(form ? filtersInForm() : {}).filter(([name, value]) => value && !(name === "on" && value === defaultPlace));
  const parts = [...chosen.map(([name, value]) => `${name}=${keyOf(value)}`), last].filter(Boolean);
  return parts.length ? `#${parts.join("&")}` : "";
}

const addressOf = (cell) => location.href.split("#")[0] + anchorOf(cell && `cell=${keyOf(...subjectOf(cell))}`);

// Drawing again would take the focus from the cell that has just been closed.
function refresh() {
  const filters = filtersInForm();
  if (applied !== JSON.stringify(filters)) applyFilters(filters);
  applied = JSON.stringify(filters);
  for (const link of sectionLinks) link.setAttribute("href", anchorOf(link.dataset.section));
}

// Returns what the address asks for that this report does not have.
function fillForm(parts) {
  const lacking = [];
  const asked = (name) => decode(parts.get(name) ?? "");
  const place = targetAt(asked("on"))?.place;
  if (asked("on") && !place) lacking.push(`the target ${asked("on")}`);
  for (const radio of form.querySelectorAll("[name=on]")) radio.checked = radio.value === (place ?? defaultPlace);
  for (const name of FILTERS.slice(1)) {
    form.elements[name].value = asked(name);
    if (form.elements[name].selectedIndex !== -1) continue;
    lacking.push(`the ${name} ${asked(name)}`);
    form.elements[name].value = "";
  }
  refresh();
  return lacking;
}

function cellInAddress() {
  // Mail and chat programs may turn the commas of a link into %2C.
  const text = addressParts().get("cell");
  const parts = text?.includes(",") ? text.split(",").map(decode) : text && decode(text).split(",");
  const [stack, smoke = "a cell", place = "cpu"] = parts || [];
  return { cell: cellAt(stack, smoke, targetAt(place)?.place), name: stack && nameOf(stack, smoke, place) };
}

function followAddress() {
  const lacking = form ? fillForm(addressParts()) : [];
  const { cell, name } = cellInAddress();
  if (cell) openCell(cell);
  else dialog.close();
  if (name && !cell) lacking.push(name);
  const notice = document.getElementById("gone");
  notice.hidden = !lacking.length;
  const title = html("strong", {}, `This link names ${lacking.join(" and ")}, which this report does not have.`);
  refill(notice, title, " It may have been removed or renamed since the link was made.");
  // An entry of the history that has a state was visited before, and keeps its own place.
  const section = history.state === null && [...addressParts().keys()].map((id) => document.getElementById(id)).find(Boolean);
  if (history.state === null) history.replaceState("visited", "");
  if (lacking.length) scrollTo(0, 0);
  else if (section && !cell) goTo(section);
}

function changeFilters() {
  history.replaceState("visited", "", addressOf(null));
  document.getElementById("gone").hidden = true;
  refresh();
}

document.addEventListener("click", ({ target }) => {
  const cell = data.cells[target.closest("[data-cell]")?.dataset.cell];
  if (!cell) return;
  // However many cells are opened from one another, one step back closes them.
  if (dialog.open) history.replaceState(history.state, "", addressOf(cell));
  else history.pushState("opened", "", addressOf(cell));
  openCell(cell);
});

function followLink(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", link.href);
  followAddress();
}

function pasteLines(event) {
  const [text, field] = [event.clipboardData.getData("text"), event.target];
  if (!/[\r\n]/.test(text)) return;
  event.preventDefault();
  field.setRangeText(asOneLine(text), field.selectionStart, field.selectionEnd, "end");
  changeFilters();
}

document.addEventListener("click", followLink, { capture: true });
dialog.setAttribute("closedby", "any");
dialog.addEventListener("close", () => {
  if (dialog.open || !cellInAddress().cell) return;
  if (history.state === "opened") history.back();
  else history.replaceState("visited", "", addressOf(null));
});
addEventListener("popstate", followAddress);

if (form) {
  form.hidden = false;
  form.addEventListener("input", changeFilters);
  form.elements.versions.addEventListener("paste", pasteLines);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.elements.clear.addEventListener("click", () => {
    for (const name of FILTERS.slice(1)) form.elements[name].value = "";
    changeFilters();
  });
} else {
  showLists({ shows: () => true });
}
followAddress();
