const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const anchorOf = (cell) => `#cell=${cell.key.map(encodeURIComponent).join(",")}`;

// Left and right go in reading order, so that every cell of a sparse table can be reached.
function neighbour(button, [down, across]) {
  const buttons = [...button.closest("table").querySelectorAll("button:not(.filtered)")];
  if (across) return buttons[buttons.indexOf(button) + across];
  const column = buttons.filter((b) => b.parentNode.cellIndex === button.parentNode.cellIndex);
  return column[column.indexOf(button) + down];
}

function followAnchor() {
  const cell = data.cells.find((candidate) => anchorOf(candidate) === location.hash);
  if (cell) openCell(cell);
}

document.addEventListener("click", ({ target }) => {
  const cell = data.cells[target.closest("[data-cell]")?.dataset.cell];
  if (cell) {
    openCell(cell);
    history.replaceState(null, "", anchorOf(cell));
  }
});

document.addEventListener("keydown", (event) => {
  if (!ARROWS[event.key] || event.altKey || !event.target.matches(".grid button")) return;
  event.preventDefault();
  const next = neighbour(event.target, ARROWS[event.key]);
  if (!next) return;
  makeTabStop(next.closest("table"), next);
  next.focus();
});

dialog.setAttribute("closedby", "any");
dialog.addEventListener("close", () => {
  if (!dialog.open) history.replaceState(null, "", location.href.split("#")[0]);
});
addEventListener("hashchange", followAnchor);
followAnchor();

const filters = document.getElementById("filters");
if (filters) {
  filters.hidden = false;
  filters.addEventListener("input", () => applyFilters(filters));
  filters.addEventListener("submit", (event) => event.preventDefault());
  filters.addEventListener("reset", () => setTimeout(applyFilters, 0, filters));
  addEventListener("pageshow", () => applyFilters(filters)); // a browser restores a form's values
  applyFilters(filters);
}
