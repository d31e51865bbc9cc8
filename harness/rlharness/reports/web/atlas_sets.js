// One set of releases for several packages. As `solve` does, it takes the newest hubs first.
// `picks` and a set are both maps from a package to a release.
function withHubs(picks) {
  const wanted = new Map(picks);
  for (const name of wanted.keys()) {
    const { hubs } = data.packages[name];
    if (hubs.length && !hubs.some((hub) => wanted.has(hub))) wanted.set(hubs[0], ANY);
  }
  return wanted;
}

// Whether two releases can stand together, by their table, their requirements and the rules.
function fitting(name, other, accepted) {
  const tables = tablesOf(name).filter((table) => otherOf(table, name) === other);
  const bars = data.bars.flatMap(([first, its, second, others]) => {
    if (first === name && second === other) return [[its, others]];
    return first === other && second === name ? [[others, its]] : [];
  });
  const letter = (table, place, at) => (table.library === name ? table.squares[place][at] : table.squares[at][place]);
  return (place, at) =>
    tables.every((table) => accepted.includes(letter(table, place, at).toLowerCase())) &&
    !bars.some(([its, others]) => its[place] === "1" && others[at] === "1");
}

// `left` has each package that is still to choose, with its possible releases, the newest first.
function firstSet(left, accepted) {
  if (!left.length) return [];
  const [[name, places], ...rest] = left;
  const fits = rest.map(([other]) => fitting(name, other, accepted));
  const failed = new Set(); // what is left often recurs, and would fail again
  for (const place of places) {
    const narrowed = rest.map(([other, its], index) => [other, its.filter((at) => fits[index](place, at))]);
    if (narrowed.some(([, its]) => !its.length) || failed.has(String(narrowed))) continue;
    const found = firstSet(narrowed, accepted);
    if (found) return [[name, place], ...found];
    failed.add(String(narrowed));
  }
  return null;
}

// `accepted` are the letters that a pair may have. The answer names every Python that has the set.
function newestSet(picks, accepted) {
  const rank = (name) => (data.hubs.includes(name) ? data.hubs.indexOf(name) : data.hubs.length);
  const wanted = [...withHubs(picks)].sort(([a], [b]) => rank(a) - rank(b));
  const runsOn = (python, name, place) => (data.packages[name].pythons[place] >> python) & 1;
  const sets = data.pythons.map((_, python) => {
    const left = wanted.map(([name, pinned]) => {
      const places = pinned === ANY ? [...versionsOf(name).keys()].reverse() : [pinned];
      return [name, places.filter((place) => runsOn(python, name, place))];
    });
    return firstSet(left, accepted);
  });
  const newerFirst = (a, b) => b.map(([, place], index) => place - a[index][1]).find(Boolean) ?? 0;
  const [best] = sets.filter(Boolean).sort(newerFirst);
  if (!best) return null;
  const pythons = data.pythons.filter((_, python) => best.every((pin) => runsOn(python, ...pin)));
  return { releases: new Map(best), pythons };
}

function squaresAmong(releases) {
  const pinned = new Map([...releases].filter(([, place]) => place !== ANY));
  return tablesAmong(pinned).map((table) => squareAt(table, pinned.get(table.library), pinned.get(table.partner)));
}
