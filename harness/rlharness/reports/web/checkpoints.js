// Which stack loads which one's checkpoint. Only the stacks in view are rows and columns.
function pairMark(tag, slug, ...more) {
  const { symbol, label } = data.pairMarks[slug];
  return html(tag, { class: `mark ${slug}` }, html("b", {}, symbol), label, more);
}

function pairTable({ title, stacks, pairs, notes, untried }, kept) {
  const square = (saver, loader) => {
    const [slug, note, log] = pairs[saver][loader];
    const name = `saved in ${stacks[saver]}, loaded in ${stacks[loader]}: ${data.pairMarks[slug].label}`;
    const mark = pairMark("a", slug, note && html("small", {}, `(${note})`));
    return html("td", {}, fill(mark, { "aria-label": name, ...(log && { href: log }) }, []));
  };
  const row = (first, squares) => html("tr", {}, first, squares, html("td", { class: "gap" }));
  const heading = (scope) => (stack) => html("th", { scope }, stacks[stack]);
  const head = row(html("th", {}, "Saved in ↓, loaded in →"), kept.map(heading("col")));
  const rows = kept.map((saver) => row(heading("row")(saver), kept.map((loader) => square(saver, loader))));
  const used = new Set(kept.flatMap((saver) => kept.map((loader) => pairs[saver][loader][1])));
  return html(
    "section",
    { class: "pairs card" },
    html("h3", {}, title),
    html("div", { class: "scroll" }, html("table", {}, html("thead", {}, head), html("tbody", {}, rows))),
    notes.map(([note, text, run]) => used.has(note) && html("div", { class: "note" }, html("p", {}, `(${note}) ${text}`), command(run))),
    untried.length > 0 && html("p", { class: "note quiet" }, `Not run, though the smoke works there: ${untried.join(", ")}.`),
  );
}

function showCheckpoints(view) {
  const counts = new Map(Object.keys(data.pairMarks).map((slug) => [slug, 0]));
  const tables = data.checkpoints.flatMap((table) => {
    const isInView = (stack) => view.shows([stack, table.smoke, table.place]);
    const kept = [...table.stacks.keys()].filter((stack) => isInView(table.stacks[stack]));
    for (const [slug] of kept.flatMap((saver) => kept.map((loader) => table.pairs[saver][loader]))) counts.set(slug, counts.get(slug) + 1);
    return kept.length ? pairTable({ ...table, untried: table.untried.filter(isInView) }, kept) : [];
  });
  const key = ([slug, count]) =>
    count > 0 && html("div", {}, html("dt", {}, pairMark("span", slug, html("small", {}, number(count)))), html("dd", {}, data.pairMarks[slug].meaning));
  showSection("checkpoints", tables.length > 0 && [html("dl", { class: "legend" }, [...counts].map(key)), tables]);
}
