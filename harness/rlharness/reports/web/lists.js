// The sections below the grid, and the lists of what changed and of what was not expected.
const ITEMS_AT_FIRST = 6;
const PACKAGES_AT_FIRST = 6;
const MOST_STACKS = 40;

function pagedList(items, draw) {
  const list = html("ul", { class: "list" });
  return [list, paged(list, items, ITEMS_AT_FIRST, (item) => html("li", {}, draw(item)))];
}

function changeItem({ cell, name, what, packages, moved }) {
  const rest = packages.slice(PACKAGES_AT_FIRST);
  const moves = moved
    ? [between(" ", packages.slice(0, PACKAGES_AT_FIRST).map(code)), rest.length > 0 && folded(`${rest.length} more`, rest.join(", "))]
    : html("span", { class: "quiet" }, packages);
  return [
    html("div", {}, cellLink(data.cells[cell], html("strong", {}, name)), html("p", {}, what)),
    html("div", { class: "moves" }, moves),
  ];
}

// Bad news is never merely filtered out: this says how much there is, and leads to it.
function outOfView(section, subjects, view) {
  const counts = Map.groupBy(subjects, ([, , place]) => targetAt(place)?.place ?? view.place);
  const link = ([place, { length }]) => {
    const where = place === view.place ? "that the filters hide" : `under ${targetAt(place).title}`;
    return html("a", { href: `#on=${keyOf(place)}&${section}` }, `${number(length)} ${where}`);
  };
  return counts.size > 0 && html("p", { class: "quiet hint elsewhere" }, "Not shown here: ", between(", ", [...counts].map(link)), ".");
}

function showChanges(view) {
  const isInView = ({ about }) => about.some(view.shows);
  const kinds = Object.entries(data.changes).flatMap(([kind, all]) => {
    const changes = all.filter(isInView);
    return changes.length ? html("section", { class: "card kind", "data-kind": kind }, html("h3", {}, kind), pagedList(changes, changeItem)) : [];
  });
  const others = Object.values(data.changes).flat().filter((change) => !isInView(change));
  showSection("changes", kinds.length + others.length > 0 && [kinds, outOfView("changes", others.map(({ about }) => about[0]), view)]);
}

function showUnexpected(view) {
  const failure = ({ cell: index, cause, fix }) => [
    html("div", {}, cellMark(data.cells[index]), " ", html("strong", {}, cellName(data.cells[index])), html("p", {}, cause)),
    html("div", { class: "moves" }, fix.length > 0 && ["Fix: ", between(" or ", fix.map(code))]),
  ];
  const warning = ([stack, smoke, place, text]) =>
    html("div", {}, cellLink(cellAt(stack, smoke, place), html("strong", {}, nameOf(stack, smoke, place))), html("p", {}, text));
  const items = [
    ...data.unexpected.map((one) => ({ subject: subjectOf(data.cells[one.cell]), draw: () => failure(one) })),
    ...data.warnings.map((one) => ({ subject: one.slice(0, 3), draw: () => warning(one) })),
  ];
  const shown = items.filter(({ subject }) => view.shows(subject));
  const others = items.map(({ subject }) => subject).filter((subject) => !view.shows(subject));
  const card = shown.length > 0 && html("div", { class: "card kind" }, pagedList(shown, ({ draw }) => draw()));
  showSection("unexpected", items.length > 0 && [card, outOfView("unexpected", others, view)]);
}

function longCard(cell, width) {
  const { runs, deciding } = evidenceOf(cell);
  const run = runs[deciding];
  const control = runs.find((other) => other.control);
  const line = (one, name) =>
    html("p", { class: one.control ? "of-control" : "of-run" }, html("strong", {}, name), ": ", joined([scores(one), one.took]));
  const verdict = control && (control.outcome === "pass" || control.outcome === "fixed" ? "alarm" : "quiet");
  return html(
    "section",
    { class: "card training" },
    html("header", {}, html("h3", {}, run.task ?? cell.smoke), cellMark(cell)),
    html("p", { class: "quiet" }, code(wholeWords(`${cell.smoke} on ${cell.stack}`))),
    hasCurve(run) && curve(run, runs.filter((other) => other !== run), width),
    run.outcome === "not-run" ? html("p", { class: "quiet" }, sentence(run.detail)) : !run.control && line(run, "Training"),
    control && [control.outcome !== "not-run" && line(control, "Control"), html("p", { class: verdict }, sentence(control.lesson))],
    !control && run.outcome !== "not-run" && html("p", { class: "quiet" }, "Its control was not run."),
  );
}

function showLong(view) {
  const cells = data.cells.filter((cell) => cell.long && view.has(cell));
  const list = html("div", { class: "trainings" });
  const width = Math.min(400, innerWidth - 54);
  showSection("long", cells.length > 0 && [list, paged(list, cells, 6, (cell) => longCard(cell, width))]);
}

function intervalBar({ share, interval: [low, high] }) {
  const at = (value) => 4 + 112 * value;
  return svg(
    "svg",
    { class: "interval", width: 120, height: 12, "aria-hidden": true },
    svg("path", { class: "track", d: `M${at(0)} 6H${at(1)}` }),
    svg("path", { d: `M${at(low)} 6H${at(high)}` }),
    svg("circle", { cx: at(share), cy: 6, r: 4 }),
  );
}

function showRates(view) {
  const rates = data.rates.filter(({ key }) => view.shows(key));
  const headings = ["Cell", "Passed", "95% interval", "Controls that passed", "Failing seeds", "Date"];
  const row = (rate) => {
    const values = [
      rate.count,
      rate.range && html("span", { class: "range" }, intervalBar(rate), rate.range),
      html("span", { class: rate.alarming ? "alarm" : "" }, rate.controls),
      rate.failing,
      rate.date,
    ];
    const name = html("th", { scope: "row" }, cellLink(cellAt(...rate.key), nameOf(...rate.key)));
    return html("tr", {}, name, values.map((value, index) => html("td", { "data-label": headings[index + 1] }, value)));
  };
  showSection("rates", rates.length > 0 && pagedTable("card rates stacked", headings, rates, 25, row));
}

function showDryRuns(view) {
  const rows = data.dryRuns.map(([index, values]) => [data.cells[index], values]).filter(([cell]) => view.shows(subjectOf(cell)));
  const row = ([cell, values]) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, cellLink(cell, `${cell.smoke} on ${cell.stack}`)),
      values.map((value, index) => html("td", { "data-label": data.dryRunHeadings[index + 1] }, html("span", { class: value === "failed" ? "alarm" : "" }, value))),
    );
  showSection("dry", rows.length > 0 && pagedTable("card rates stacked", data.dryRunHeadings, rows, 25, row));
}

function showNumbers(view) {
  const rows = data.numbers.flatMap((groups) => {
    const inView = (twins) => twins.map((index) => data.cells[index]).filter((cell) => view.shows(subjectOf(cell)));
    const kept = groups.map((group) => ({ ...group, twins: group.twins.map(inView).filter(({ length }) => length) }));
    return kept.filter(({ twins }) => twins.length).map((group, index) => ({ ...group, isFirst: !index }));
  });
  const row = ({ twins, seed, end, parting, note, command: run, isFirst }) => {
    const name = html("span", {}, twins[0][0].smoke, " ", html("small", { class: "quiet" }, `seed ${seed}`));
    const stacks = twins.map((cells) => cells.map(({ stack }) => stack).join(" = ")).join(", ");
    return html(
      "tr",
      { class: isFirst ? "" : "same" },
      html("th", { scope: "row" }, name),
      html("td", {}, twins.flat().length > MOST_STACKS ? folded("Many stacks", code(stacks)) : code(wholeWords(stacks))),
      html("td", { "data-label": "Ends at" }, end),
      html("td", {}, parting && [html("p", {}, sentence(parting), " ", html("span", { class: "quiet" }, note)), command(run)]),
    );
  };
  const headings = ["Smoke", "Stacks", "Ends at", "Where it parts"];
  showSection("numbers", rows.length > 0 && pagedTable("card numbers stacked", headings, rows, 12, row));
}
