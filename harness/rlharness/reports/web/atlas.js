// The pickers and the address. The address holds the whole question, so that it can be linked to.
const form = document.getElementById("pickers");
const maps = new Map(); // each is drawn when it is first shown
const address = () => new URLSearchParams(location.hash.slice(1));
const OLDER_KEYS = ["have", "need"]; // of links from when the page took two packages

function readAddress() {
  const asked = address();
  const older = OLDER_KEYS.filter((key) => asked.get(key)).map((key) => `${asked.get(key)} ${asked.get(`${key}-version`) ?? ""}`);
  const pins = [...older, ...asked.getAll("pick")].filter((text) => text.trim()).map(readPin);
  const picks = new Map(pins.filter((pin) => pin.name).map(({ name, place }) => [name, place]));
  const pair = (asked.get("square") ?? "").split(",").filter(Boolean).map(readPin);
  const [square] = squaresAmong(pair.filter((pin) => pin.name).map(({ name, place }) => [name, place]));
  return { picks, square, problems: pins.map((pin) => pin.problem).filter(Boolean) };
}

function addressOf(picks, square) {
  const parts = [...picks].map((pin) => `pick=${writePin(...pin)}`);
  if (square) {
    const { table, row, column } = square;
    parts.push(`square=${writePin(table.library, row)},${writePin(table.partner, column)}`);
  }
  return `#${parts.join("&").replaceAll("+", "%2B")}`;
}

function ask(picks) {
  history.pushState(null, "", addressOf(picks));
  show();
}

// A walk with the arrow keys is one step for the Back button, and so is each tap.
function chooseSquare(square, isStep) {
  const { picks, square: before } = readAddress();
  history[isStep && before ? "replaceState" : "pushState"](null, "", addressOf(picks, square));
  for (const [table, map] of maps) map.select(table === square.table ? square : null);
}

function menu(name, label, blank, values, chosen, change) {
  const options = values.map((value) => new Option(value, value, false, value === chosen));
  const select = html("select", { name, "aria-label": label }, new Option(blank, ""), options);
  select.addEventListener("change", () => change(select.value));
  return select;
}

function picker(picks, name) {
  const versions = versionsOf(name);
  const setVersion = (version) => ask(new Map(picks).set(name, versions.indexOf(version)));
  const remove = html("button", { type: "button", name: `remove-${name}`, "aria-label": `Remove ${name}` }, "×");
  remove.addEventListener("click", () => ask(new Map([...picks].filter(([other]) => other !== name))));
  const version = menu(`version-${name}`, `The version of ${name}`, "any version", versions.toReversed(), versions[picks.get(name)], setVersion);
  return html("div", { class: "pick" }, html("strong", {}, name), version, remove);
}

// Arrow keys change a closed menu at once, so a package is added only by the button.
function showPickers(picks) {
  const focused = form.contains(document.activeElement) && document.activeElement.name;
  const others = Object.keys(data.packages).filter((name) => !picks.has(name));
  const choice = menu("package", "A package to add", "a package", others, "", () => {});
  const add = html("button", { type: "button", name: "add" }, "Add");
  add.addEventListener("click", () => {
    if (!choice.value) return choice.focus();
    ask(new Map(picks).set(choice.value, ANY));
    form.elements[`version-${choice.value}`].focus();
  });
  refill(form, [...picks.keys()].map((name) => picker(picks, name)), html("div", { class: "pick" }, choice, add));
  if (focused) (form.elements[focused] ?? choice).focus();
}

function showMaps(picks, set, square) {
  const among = tablesAmong(withHubs(picks));
  const own = picks.size ? [...picks.keys()].flatMap(tablesOf) : data.tables;
  const tables = [...new Set([...(among.length ? among : own), ...(square ? [square.table] : [])])];
  for (const table of tables) if (!maps.has(table)) maps.set(table, heatMap(table, chooseSquare));
  refill(document.getElementById("maps"), tables.map((table) => maps.get(table).element));
  const marked = among.length && set ? set.releases : picks;
  for (const table of tables) {
    maps.get(table).mark(marked.get(table.library) ?? ANY, marked.get(table.partner) ?? ANY);
    maps.get(table).select(table === square?.table ? square : null);
  }
}

function show() {
  const { picks, square, problems } = readAddress();
  const set = picks.size ? (newestSet(picks, "wn") ?? newestSet(picks, "wnu")) : null;
  const notices = problems.map((problem) => html("p", { class: "notice" }, problem));
  showPickers(picks);
  refill(document.getElementById("answer"), notices, answerFor(picks, set));
  showMaps(picks, set, square);
  return square;
}

addEventListener("hashchange", show);
fill(document.getElementById("key"), {}, mapKey());
const linked = show();
if (linked) maps.get(linked.table).element.scrollIntoView();
