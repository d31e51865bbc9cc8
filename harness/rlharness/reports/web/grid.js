// The tables of stacks by smokes. Only rows and columns with a cell in view are drawn.
const [ROWS_AT_FIRST, TABLES_AT_FIRST] = [20, 12];
const [STACK_WIDTH, COLUMN_WIDTH] = [260, 128]; // as in the style sheet
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

// One of the data's tables, cut into as many as are needed for its columns to fit a screen.
function tablesInView(table, view) {
  const rows = table.rows
    .map(({ versions, cells }) => ({ versions, cells: new Map(cells.filter(([, index]) => view.has(data.cells[index]))) }))
    .filter(({ cells }) => cells.size);
  const used = [...new Set(rows.flatMap(({ cells }) => [...cells.keys()]))].sort((a, b) => a - b);
  const room = document.querySelector("main").clientWidth - STACK_WIDTH;
  const most = matchMedia("(max-width: 1000px)").matches ? 12 : Math.floor(room / COLUMN_WIDTH);
  const count = Math.ceil(used.length / most);
  const width = Math.ceil(used.length / count);
  return Array.from({ length: count }, (_, part) => ({ table, rows, columns: used.slice(part * width, (part + 1) * width) }));
}

const versionsInGrid = (cell) => data.tables.flatMap(({ rows }) => rows).find(({ cells }) => cells.some(([, index]) => index === cell.index)).versions;

// A row's usual versions, and those of any other package that was asked for.
function rowVersions(cell, versions, asked) {
  const headed = versions.flatMap(([heading]) => nicknames.get(heading.toLowerCase()) ?? heading);
  const others = asked.size ? packagesOf(cell).filter(([name]) => asked.has(name) && !headed.includes(name)) : [];
  return versionList([...versions, ...others.slice(0, 4)]);
}

function gridTable({ table, rows, columns }, view) {
  const headings = columns.map((column) => {
    const [name, description] = table.columns[column];
    const words = name.split(/(?<=_)/).map((word) => [word, html("wbr", {})]);
    return html("span", description ? { title: description } : {}, words);
  });
  const row = ({ versions, cells }) => {
    const first = data.cells[cells.values().next().value];
    const tag = first.external && [" ", html("span", { class: "tag" }, "not a lock"), first.card && html("span", { class: "card-name" }, first.card)];
    return html(
      "tr",
      {},
      html("th", { scope: "row" }, html("div", {}, code(first.stack), tag), rowVersions(first, versions, view.asked)),
      columns.map((column) => {
        const cell = data.cells[cells.get(column)];
        return html("td", { "data-label": table.columns[column][0] }, cell && fill(cellMark(cell), { tabindex: -1 }, []));
      }),
    );
  };
  const own = rows.filter(({ cells }) => columns.some((column) => cells.has(column)));
  const [grid, more] = pagedTable("grid", ["Stack", ...headings], own, ROWS_AT_FIRST, row);
  grid.style.setProperty("--columns", columns.length);
  grid.querySelector("button").tabIndex = 0; // each table is one stop for Tab, and the arrows move within it
  return html("section", { class: "framework card" }, html("h3", {}, table.title), html("div", { class: "scroll" }, grid), more);
}

function showGrid(view) {
  const tables = data.tables.flatMap((table) => tablesInView(table, view));
  const list = html("div", {});
  showSection("grid", tables.length > 0 && [list, paged(list, tables, TABLES_AT_FIRST, (one) => gridTable(one, view))]);
}

// Left and right go in reading order, so that every cell of a sparse table can be reached.
function neighbour(button, [down, across]) {
  const buttons = [...button.closest("table").querySelectorAll("button")];
  if (across) return buttons[buttons.indexOf(button) + across];
  const column = buttons.filter((b) => b.parentNode.cellIndex === button.parentNode.cellIndex);
  return column[column.indexOf(button) + down];
}

document.addEventListener("keydown", (event) => {
  if (!ARROWS[event.key] || event.altKey || !event.target.matches(".grid button")) return;
  event.preventDefault();
  const next = neighbour(event.target, ARROWS[event.key]);
  if (!next) return;
  next.closest("table").querySelector("[tabindex='0']").tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
});
