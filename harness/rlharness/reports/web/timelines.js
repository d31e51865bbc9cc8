// A cell is null, "fails", or a chain of comparisons with a behaviour within that chain.
const form = document.getElementById("pickers");
const byPackage = Map.groupBy(data, (section) => section.package);
const byVersion = new Intl.Collator("en", { numeric: true }).compare;

function picker(name, sections) {
  const versions = [...new Set(sections.flatMap((section) => section.versions))].sort(byVersion).reverse();
  const select = (side, label) => html(
    "select",
    { name: `${name}.${side}`, "aria-label": `The ${name} that ${label}` },
    html("option", { value: "" }, label),
    versions.map((version) => html("option", {}, version)),
  );
  return html("div", {}, html("strong", {}, name), select("old", "I had"), select("new", "I have"));
}

function verdict({ cells }, from, to) {
  const [before, after] = [cells[from], cells[to]];
  if (Array.isArray(before) && after === "fails") return "Stops working";
  if (!Array.isArray(before) || !Array.isArray(after) || before[0] !== after[0]) return "Not compared";
  return before[1] === after[1] ? "No different, but for rounding" : "Changed";
}

function answerOf(section, old, now) {
  const [from, to] = [old, now].map((version) => section.versions.indexOf(version));
  const crossed = section.versions.slice(Math.min(from, to) + 1, Math.max(from, to) + 1);
  const groups = Map.groupBy(section.rows, (row) => verdict(row, from, to));
  const story = ({ subject, notes }) => html(
    "li", {}, html("strong", {}, subject),
    crossed.filter((version) => notes[version]).map((version) => html("div", {}, `${version}: ${notes[version]}`)),
  );
  const told = (title) => groups.has(title) && [html("h3", {}, title), html("ul", {}, groups.get(title).map(story))];
  const listed = (title) => groups.has(title) && html("p", {}, html("strong", {}, `${title}: `), groups.get(title).map((row) => row.subject).join(", "));
  return html(
    "div", { class: "card" },
    html("h3", {}, `${section.package} ${old} → ${now}`),
    html("p", { class: "quiet" }, `Recorded: ${section.about}.`),
    ["Changed", "Stops working"].map(told),
    ["No different, but for rounding", "Not compared"].map(listed),
    command(`rlharness atlas diff ${section.package}==${old} ${section.package}==${now}`),
  );
}

function timeLine({ subject, cells, notes }, versions) {
  const starts = [...cells.keys()].filter((at) => at === 0 || `${cells[at]}` !== `${cells[at - 1]}`);
  const note = html("p", { class: "notice plain", hidden: "" });
  const known = starts.filter((at) => cells[at] !== null);
  // The colour turns at a change, and not at a gap with the same behaviour on both sides.
  const turns = known.filter((at, index) => index > 0 && `${cells[at]}` !== `${cells[known[index - 1]]}`);
  const tone = (start) => (turns.filter((at) => at <= start).length % 2 ? "other" : "");
  const bar = (start, index) => {
    const end = starts[index + 1] ?? cells.length;
    const style = `flex: ${end - start} 1 0`;
    if (cells[start] === null) return html("span", { style });
    const fails = cells[start] === "fails";
    const span = [...new Set([versions[start], versions[end - 1]])].join(" to ");
    const text = [span + (fails ? " fails" : ""), notes[versions[start]]].filter(Boolean).join(": ");
    const button = html("button", { type: "button", style, class: fails ? "fails" : tone(start), title: text, "aria-label": `${subject}, ${text}` }, versions[start]);
    button.addEventListener("click", () => Object.assign(note, { textContent: text, hidden: !note.hidden && note.textContent === text }));
    return button;
  };
  return html("div", { class: "line" }, html("span", {}, subject), html("div", { class: "bars" }, starts.map(bar)), note);
}

function show() {
  const asked = new URLSearchParams(location.hash.slice(1));
  for (const select of form.elements) select.value = asked.get(select.name) ?? "";
  const unknown = [...form.elements].filter((select) => select.selectedIndex < 0);
  for (const select of unknown) select.value = "";
  const side = (section, name) => form.elements[`${section.package}.${name}`].value;
  const picked = data.filter((section) => side(section, "old") && side(section, "new"));
  refill(
    document.getElementById("answer"),
    unknown.map(({ name }) => html("p", { class: "notice" }, `${name.replace(/\.\w+$/, "")} ${asked.get(name)} was not run, so nothing is said of it.`)),
    picked.map((section) => answerOf(section, side(section, "old"), side(section, "new"))),
  );
  refill(document.getElementById("lines"), (picked.length ? picked : data).map(({ package: name, about, versions, rows }) => html(
    "section", { class: "card" },
    html("h3", {}, `${name} ${versions[0]} to ${versions.at(-1)}`),
    html("p", { class: "quiet" }, `Recorded in ${counted(versions.length, "release")}: ${about}.`),
    rows.map((row) => timeLine(row, versions)),
  )));
}

refill(form, [...byPackage].map(([name, sections]) => picker(name, sections)));
form.addEventListener("change", () => {
  location.hash = new URLSearchParams([...new FormData(form)].filter(([, version]) => version));
});
addEventListener("hashchange", show);
show();
