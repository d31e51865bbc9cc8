// From the filters to the cells in view, and to what the page says of them.
const nicknames = new Map(Object.entries(data.nicknames));
const deviceOf = ({ place }) => place.split(" ").at(-1);
const namesOf = (cell) => [...cell.names, ...(cell.card?.split(", ") ?? []), deviceOf(cell), data.statuses[cell.status]?.label, cell.label].filter(Boolean);
const known = {
  names: new Map([...new Set(data.cells.flatMap(namesOf))].map((name) => [squashed(name), name])),
  packages: new Set(data.pins.map(([name]) => name)),
  stacks: new Set(data.cells.map(({ stack }) => stack.toLowerCase())),
  smokes: new Set(data.cells.map(({ smoke }) => smoke.toLowerCase())),
  nicknames,
};
const MOST_NAMED = 12;
const MOST_UNTRIED = 30;

function termTest(term) {
  if (term.stack) return (cell) => cell.stack.toLowerCase() === term.stack;
  if (term.title) return (cell) => namesOf(cell).some((name) => squashed(name) === squashed(term.title));
  const pins = data.pins.map(([name, version]) => fitsTerm(term, name, version));
  const sets = data.packageSets.map((set) => set.some((pin) => pins[pin]));
  const isLoose = term.isPart && !term.bounds.length;
  return (cell) => sets[cell.packages] || (isLoose && [cell.stack, cell.smoke, ...namesOf(cell)].join(" ").toLowerCase().includes(term.name));
}

function viewOf({ on, agent, outcome, versions }) {
  let [groups, fault] = [[], ""];
  try {
    groups = readQuery(versions, known);
  } catch (error) {
    if (!(error instanceof NotUnderstood)) throw error;
    fault = error.message;
  }
  const tests = groups.map((terms) => terms.map(termTest));
  const isFitting = (cell) =>
    (!agent || cell.agent === agent) &&
    (!outcome || (outcome === "patched" ? cell.patched : cell.status === outcome)) &&
    tests.every((group) => group.some((test) => test(cell)));
  const fitting = data.cells.map(isFitting);
  return {
    place: on,
    groups,
    fault,
    asked: new Set(groups.flat().flatMap((term) => term.packages ?? [])),
    fits: (cell) => fitting[cell.index],
    has: (cell) => cell.place === on && fitting[cell.index],
    // What is of a target that this run lacks has no tab of its own, and so is on every one.
    shows: (subject) => (subject[2] === on || !targetAt(subject[2])) && isFitting(standIn(...subject)),
  };
}

function someOf(names) {
  const more = names.length > MOST_NAMED ? ` and ${number(names.length - MOST_NAMED)} more` : "";
  return [between(", ", names.slice(0, MOST_NAMED).map(code)), more];
}

function showReading({ groups, fault }) {
  const reading = document.getElementById("reading");
  const field = form.elements.versions;
  reading.className = fault ? "alarm" : "quiet";
  field.setAttribute("aria-invalid", Boolean(fault));
  if (fault) refill(reading, `Not understood: ${fault}. No versions are filtered. Try `, code(field.placeholder), ".");
  else if (groups.length) refill(reading, "Showing cells with ", html("strong", {}, describeQuery(groups)), ".", groups.flat().some(({ hasMarker }) => hasMarker) && " Markers are ignored.");
  else refill(reading, "Type packages and versions as you would for pip, or any name on this page.");
}

function showUntried({ title, ran, hasRuns, locked, outside, untried, dryRuns, command: run }) {
  const notice = document.getElementById("untried");
  notice.hidden = hasRuns && !untried.length && !(outside && !ran);
  const subject = untried.length === 1 ? "One stack has a lock that was" : `${number(untried.length)} stacks have a lock that was`;
  const stacks = html("p", {}, `${subject} never tried here: `, between(", ", untried.slice(0, MOST_UNTRIED).map(code)));
  refill(
    notice,
    !hasRuns && html("strong", {}, `Nothing in this report was run with ${title}.`),
    dryRuns > 0 && html("p", {}, `${counted(dryRuns, "cell")} had a dry run, in which no GPU takes part.`),
    outside > 0 && html("p", {}, html("strong", {}, `${counted(outside, "cell")} ran here outside any lock${ran ? "" : ", and none in a stack"}. `), data.aboutExternal),
    untried.length > 0 && fill(stacks, {}, [untried.length > MOST_UNTRIED ? " and the others in the grid." : "."]),
    locked > 0 && html("div", { class: "try" }, "To try them, run this on such a machine:", command(run)),
    !hasRuns && !locked && html("p", {}, "It lists no cell for it either."),
  );
}

// What there is instead of what was asked for: other versions, or the same on another target.
function nearMisses(view) {
  const misses = view.groups.flat().map((term) => {
    if (term.stack || term.title || (term.isKnown && !term.bounds.length)) return null;
    const pins = data.pins.filter(([name]) => term.packages.includes(name));
    if (!pins.length) return html("p", {}, `No stack here has a package called ${term.name}.`);
    if (pins.some((pin) => fitsTerm(term, ...pin))) return null;
    const versions = [...new Set(pins.map(([, version]) => version))];
    versions.sort((a, b) => b.localeCompare(a, "en", { numeric: true }));
    return html("p", {}, `The stacks here have ${term.name} `, someOf(versions), ".");
  });
  const places = new Set(data.cells.filter(view.fits).map(({ place }) => targetAt(place).title));
  return [misses, places.size > 0 && html("p", {}, `Some match under ${[...places].join(", and ")}.`)];
}

function showNothing(view, isEmpty) {
  const notice = document.getElementById("nothing");
  notice.hidden = !isEmpty;
  if (!isEmpty) return;
  const atlas = document.querySelector("nav a[href$='atlas.html']");
  const further = html(
    "p",
    {},
    atlas && [html("a", { href: atlas.getAttribute("href") }, "The atlas"), " covers many more releases. "],
    code("rlharness solve"),
    " takes your requirements, and finds versions that work with them.",
  );
  refill(notice, html("strong", {}, "No cell matches these filters."), nearMisses(view), view.groups.length > 0 && further);
}

function applyFilters(filters) {
  const [view, target] = [viewOf(filters), targetAt(filters.on)];
  const shown = data.cells.filter(view.has).length;
  form.elements.shown.value = `${number(shown)} of ${counted(target.cells, "cell")}`;
  for (const tag of document.querySelectorAll(".in-view")) tag.textContent = target.title;
  showReading(view);
  showUntried(target);
  showNothing(view, target.cells > 0 && !shown);
  showAnswers(view);
  showGrid(view);
  showLong(view);
  showLists(view);
}

function showLists(view) {
  for (const show of [showChanges, showUnexpected, showDryRuns, showRates, showCheckpoints, showNumbers]) show(view);
}
