// A heat map. Failures are hatched and measured squares carry a sign, so colour is never needed.
const CELL = 10;
const LARGEST_ZOOM = 1.55;
const [LEFT, TOP, BOTTOM] = [58, 6, 22];
const STEPS = { ArrowUp: [1, 0], ArrowDown: [-1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const SIGNS = {
  W: (x, y) => `M${x + 2} ${y + 5}a3 3 0 1 0 6 0a3 3 0 1 0 -6 0`,
  F: (x, y) => `M${x + 2} ${y + 2}l6 6m0 -6l-6 6`,
  U: (x, y) => `M${x + 2.5} ${y + 2.5}h5v5h-5z`,
};

function layers(rows, left, top) {
  const paths = { w: "", f: "", u: "", x: "", n: "", W: "", F: "", U: "" };
  rows.forEach((letters, row) => {
    const y = top + (rows.length - 1 - row) * CELL;
    for (const { 0: run, 1: status, index } of letters.toLowerCase().matchAll(/(.)\1*/g)) {
      paths[status] += `M${left + index * CELL} ${y}h${run.length * CELL}v${CELL}h-${run.length * CELL}z`;
    }
    for (const { 0: letter, index } of letters.matchAll(/[A-Z]/g)) {
      paths[letter] += SIGNS[letter](left + index * CELL, y);
    }
  });
  const layer = (name, d) => d && svg("path", { class: name, d });
  return [
    [..."wfuxn"].map((status) => layer(`area-${status}`, paths[status])),
    layer("hatching", paths.f),
    [..."WFU"].map((letter) => layer(`sign-${letter.toLowerCase()}`, paths[letter])),
  ];
}

function axisLabels(rows, columns) {
  const bottom = TOP + rows.length * CELL;
  const every = (versions, step) => [...versions.entries()].filter(([at]) => (versions.length - 1 - at) % step === 0);
  return [
    every(rows, 2).map(([row, version]) =>
      svg("text", { x: LEFT - 5, y: bottom - row * CELL - 2, "text-anchor": "end" }, version),
    ),
    every(columns, 5).map(([column, version]) => {
      const x = LEFT + (column + 0.5) * CELL;
      return [
        svg("path", { class: "tick", d: `M${x} ${bottom}v4` }),
        svg("text", { x, y: bottom + 15, "text-anchor": "middle" }, version),
      ];
    }),
  ];
}

function heatMap(table) {
  const [rows, columns] = [versionsOf(table.library), versionsOf(table.partner)];
  const title = `${table.library} with ${table.partner}`;
  const width = LEFT + columns.length * CELL + 24;
  const cursor = svg("rect", { class: "cursor", width: CELL + 2, height: CELL + 2, visibility: "hidden" });
  const picture = svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${TOP + rows.length * CELL + BOTTOM}`,
      style: `min-width: ${width}px; max-width: ${LARGEST_ZOOM * width}px`,
      tabindex: 0,
      role: "application",
      "aria-label": `Map of ${title}. The arrow keys move between pairs of releases.`,
    },
    layers(table.squares, LEFT, TOP),
    axisLabels(rows, columns),
    cursor,
  );
  const details = html("div", { class: "square", "aria-live": "polite" });
  const within = (place, versions) => Math.max(0, Math.min(versions.length - 1, place));
  let at = null;

  function select(row, column) {
    at = [within(row, rows), within(column, columns)];
    const [x, y] = [LEFT + at[1] * CELL - 1, TOP + (rows.length - 1 - at[0]) * CELL - 1];
    fill(cursor, { x, y, visibility: "visible" }, []);
    refill(details, squareAnswer(squareAt(table, ...at)));
  }

  picture.addEventListener("click", ({ clientX, clientY }) => {
    const box = picture.getBoundingClientRect();
    const [x, y] = [clientX - box.left, clientY - box.top].map((pixels) => (pixels * width) / box.width);
    select(rows.length - 1 - Math.floor((y - TOP) / CELL), Math.floor((x - LEFT) / CELL));
  });
  picture.addEventListener("keydown", (event) => {
    const step = STEPS[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    if (at) select(at[0] + step[0], at[1] + step[1]);
    else select(rows.length - 1, columns.length - 1);
    cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  const axes = html("span", { class: "quiet" }, ` ${table.library} goes up, and ${table.partner} to the right.`);
  const heading = html("div", { class: "title" }, html("h3", {}, title), axes);
  return html("section", { class: "map card" }, heading, html("div", { class: "scroll" }, picture), details);
}

function mapKey() {
  const meanings = {
    W: "works, measured",
    w: "works, inferred",
    F: "fails, measured",
    f: "fails, inferred",
    U: "tried, with no answer",
    u: "unknown",
    x: "an installer refuses the pair, or the two are not used together",
  };
  const hatch = svg(
    "pattern",
    { id: "hatch", width: 5, height: 5, patternUnits: "userSpaceOnUse" },
    svg("path", { d: "M0 5L5 0" }),
  );
  return Object.entries(meanings).map(([letter, meaning], index) => {
    const box = { viewBox: `0 0 ${CELL} ${CELL}`, width: 16, height: 16, "aria-hidden": true };
    return html("li", {}, svg("svg", box, index === 0 && hatch, layers([letter], 0, 0)), meaning);
  });
}
