// A heat map. Failures are hatched and measured squares carry a sign, so colour is never needed.
const CELL = 10;
const STEPS = { ArrowUp: [1, 0], ArrowDown: [-1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const SIGNS = {
  W: (x, y) => `M${x + 2} ${y + 5}a3 3 0 1 0 6 0a3 3 0 1 0 -6 0`,
  F: (x, y) => `M${x + 2} ${y + 2}l6 6m0 -6l-6 6`,
  U: (x, y) => `M${x + 2.5} ${y + 2.5}h5v5h-5z`,
};

function layers(rows) {
  const paths = { w: "", f: "", u: "", x: "", n: "", W: "", F: "", U: "" };
  rows.forEach((letters, row) => {
    const y = (rows.length - 1 - row) * CELL;
    for (const { 0: run, 1: status, index } of letters.toLowerCase().matchAll(/(.)\1*/g)) {
      paths[status] += `M${index * CELL} ${y}h${run.length * CELL}v${CELL}h-${run.length * CELL}z`;
    }
    for (const { 0: letter, index } of letters.matchAll(/[A-Z]/g)) {
      paths[letter] += SIGNS[letter](index * CELL, y);
    }
  });
  const layer = (name, d) => d && svg("path", { class: name, d });
  return [
    [..."wfuxn"].map((status) => layer(`area-${status}`, paths[status])),
    layer("hatching", paths.f),
    [..."WFU"].map((letter) => layer(`sign-${letter.toLowerCase()}`, paths[letter])),
  ];
}

// `choose` is told of each square that is tapped or stepped on. The labels stay in sight.
function heatMap(table, choose) {
  const [rows, columns] = [versionsOf(table.library), versionsOf(table.partner)];
  const title = `${table.library} with ${table.partner}`;
  const [picked, cursor] = ["picked", "cursor"].map((name) => svg("rect", { class: name, visibility: "hidden" }));
  const picture = svg(
    "svg",
    {
      viewBox: `0 0 ${columns.length * CELL} ${rows.length * CELL}`,
      tabindex: 0,
      role: "application",
      "aria-label": `Map of ${title}. The arrow keys move between pairs of releases.`,
    },
    layers(table.squares),
    picked,
    cursor,
  );
  const labels = (name, versions) => html("div", { class: name, "aria-hidden": true }, versions.map((version) => html("span", {}, version)));
  const [side, top] = [labels("rows", rows.toReversed()), labels("columns", columns)];
  const size = `--rows: ${rows.length}; --columns: ${columns.length}`;
  const scroller = html("div", { class: "scroll", style: size, tabindex: -1 }, html("div", { class: "corner" }), top, side, picture);
  const details = html("div", { class: "square", "aria-live": "polite" });
  const within = (place, versions) => Math.max(0, Math.min(versions.length - 1, place));
  const squareNear = (row, column) => squareAt(table, within(row, rows), within(column, columns));
  let [start, selected] = [null, null];

  // Around one square, or around a whole row or column if the other is ANY.
  function outline(rect, row, column) {
    const [x, width] = column === ANY ? [0, columns.length] : [column, 1];
    const [y, height] = row === ANY ? [0, rows.length] : [rows.length - 1 - row, 1];
    const visibility = row === ANY && column === ANY ? "hidden" : "visible";
    fill(rect, { x: x * CELL, y: y * CELL, width: width * CELL, height: height * CELL, visibility }, []);
  }

  // Only the map's own box moves, and only if the square is out of sight.
  function reveal({ row, column }) {
    const cell = picture.clientWidth / columns.length;
    const shown = (now, at, room) => (now <= at && at + cell <= now + room ? now : at - room / 2);
    scroller.scrollLeft = shown(scroller.scrollLeft, column * cell, scroller.clientWidth - side.offsetWidth);
    scroller.scrollTop = shown(scroller.scrollTop, (rows.length - 1 - row) * cell, scroller.clientHeight - top.offsetHeight);
  }

  // The arrow keys start at the pick. With half a pick, that is the newest release that works.
  function mark(row, column) {
    outline(picked, row, column);
    const newest = (name, place) => rangesOf(table, name, place).findLast(({ status }) => status === "w")?.last;
    if (row === ANY) row = (column === ANY ? null : newest(table.partner, column)) ?? rows.length - 1;
    if (column === ANY) column = newest(table.library, row) ?? columns.length - 1;
    start = squareAt(table, row, column);
    reveal(start);
  }

  function select(square) {
    selected = square;
    outline(cursor, square?.row ?? ANY, square?.column ?? ANY);
    refill(details, square && squareAnswer(square));
    if (square) reveal(square);
  }

  picture.addEventListener("click", ({ clientX, clientY }) => {
    const box = picture.getBoundingClientRect();
    const [column, down] = [clientX - box.left, clientY - box.top].map((x) => Math.floor((x * columns.length) / box.width));
    choose(squareNear(rows.length - 1 - down, column), false);
  });
  picture.addEventListener("keydown", (event) => {
    const step = STEPS[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    choose(selected ? squareNear(selected.row + step[0], selected.column + step[1]) : start, true);
    cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  const axes = html("span", { class: "quiet" }, ` ${table.library} goes up, and ${table.partner} to the right.`);
  const heading = html("div", { class: "title" }, html("h3", {}, title), axes);
  return { element: html("section", { class: "map card" }, heading, scroller, details), mark, select };
}

function mapKey() {
  const meanings = {
    W: "works, measured",
    w: "works, inferred",
    F: "fails, measured",
    f: "fails, inferred",
    U: "unknown, though tried",
    u: "unknown",
    x: "excluded",
  };
  const hatch = svg(
    "pattern",
    { id: "hatch", width: 5, height: 5, patternUnits: "userSpaceOnUse" },
    svg("path", { d: "M0 5L5 0" }),
  );
  return Object.entries(meanings).map(([letter, meaning], index) => {
    const box = { viewBox: `0 0 ${CELL} ${CELL}`, width: 16, height: 16, "aria-hidden": true };
    return html("li", {}, svg("svg", box, index === 0 && hatch, layers([letter])), meaning);
  });
}
