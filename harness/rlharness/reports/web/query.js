// Reads what people type for their versions. A query is a list of groups that must all hold, and a
// group is a list of terms of which one must. A term is a stack, a title, or a name with bounds.
const TOKEN = /\[[^\]]*\]|===?|[~!<>]=|[<>=^]|[^\s,;:@<>=!~^[]+|[!~[]/g;
const OPERATOR = /^(===?|[~!<>]=|[<>=^])$/;
const NAME = /^[a-z0-9][\w./-]*$/;
const FILLERS = new Set(["and", "&", "&&", "with", "on", "pip", "uv", "install", "version", "-", "-u", "--upgrade"]);
// What a requirements file or conda adds to a line: a comment, a hash, an address, a build's name.
const COMMENT = /#.*/g;
const TRIMMINGS = /--hash[= ]\S+|\\|@\s*\S+:\/\/[^\s,]+|(?<=\w=\d[\w.*]*)=[\w*]+/g;
const CONDITION = String.raw`[(\s]*(?:[a-z_.]+\s*(?:[<>=!~]=?=?|not in|in)\s*["'][^"']*["']|["'][^"']*["']\s*(?:[<>=!~]=?=?|not in|in)\s*[a-z_.]+)[)\s]*`;
const MARKER = new RegExp(`;${CONDITION}(?:(?:and|or)${CONDITION})*`, "g");
const HAD_MARKER = "\u{f0000}";

const squashed = (name) => name.toLowerCase().replace(/[\s()_-]+/g, "");

class NotUnderstood extends Error {}

// A field holds one line, in which a comment would swallow all that follows it.
const asOneLine = (text) => text.replace(COMMENT, "").replace(/\\\r?\n/g, " ").split(/[\r\n]+/).map((line) => line.trim()).filter(Boolean).join(", ");

// Each title of several words becomes one word. A version after it belongs to its last word.
function withTitlesJoined(text, known) {
  const titles = [...known.names].filter(([key, title]) => /\s/.test(title) && NAME.test(key)).sort(([a], [b]) => b.length - a.length);
  for (const [key, title] of titles) {
    const words = title.toLowerCase().trim().split(/\s+/);
    const phrase = words.map((word) => word.replace(/[^\w-]/g, "\\$&")).join("\\s+");
    const pattern = new RegExp(`(?<![\\w./-])${phrase}(?![\\w/-])(?=(\\s*(?:[<>=!~]|\\d+\\.[\\d.]*(?![\\w-])))?)`, "g");
    text = text.replace(pattern, (_, bound) => (bound ? `${key} ${words.at(-1)}` : key));
  }
  return text;
}

// `known` has the report's `packages`, `stacks` and `smokes` as sets, and maps of `nicknames` and
// of the `names` that the page shows.
function readQuery(text, known) {
  const bare = text.toLowerCase().replace(COMMENT, "").replace(MARKER, ` ${HAD_MARKER} `).replace(TRIMMINGS, " ");
  const plain = withTitlesJoined(bare, known).replace(/["'`“”‘’()]/g, " ").replace(/≥/g, ">=").replace(/≤/g, "<=");
  const tokens = (plain.match(TOKEN) ?? []).filter((token) => !FILLERS.has(token));
  const groups = [];
  let [term, isAlternative] = [null, false];
  const begin = (next) => {
    if (isAlternative) groups.at(-1).push(next);
    else groups.push([next]);
    [term, isAlternative] = [next, false];
  };
  const bind = (operator, typed) => {
    if (!term?.bounds) throw new NotUnderstood(`${operator}${typed} needs a package's name before it`);
    if (isAlternative) begin({ ...term, bounds: [] }); // jax 0.4 or 0.6
    term.bounds.push(readBound(term, operator, typed));
  };
  while (tokens.length) {
    const token = tokens.shift();
    if (OPERATOR.test(token)) {
      if (!tokens.length) throw new NotUnderstood(`${token} needs a version after it`);
      bind(token, tokens.shift());
    } else if (token === HAD_MARKER) {
      if (term) term.hasMarker = true;
    } else if (token === "or" || token === "|" || token === "||") {
      if (!term || !tokens.length) throw new NotUnderstood("“or” needs something on each side");
      isAlternative = true;
    } else if (term?.bounds && /^\[[\w\s,.-]*\]$/.test(token)) {
      term.extras = token.replace(/\s/g, "");
    } else if (known.stacks.has(token) && !known.packages.has(token)) {
      begin({ stack: token });
    } else if (known.names.has(squashed(token)) && !packagesCalled(token, known)) {
      begin({ title: known.names.get(squashed(token)) });
    } else if (readVersion(token.replace(/\+$/, ""))) {
      const isFree = term?.bounds && (isAlternative || !term.bounds.length);
      if (!isFree && /^3\.\d/.test(token)) begin(namedTerm("python", known));
      else if (!isFree) throw new NotUnderstood(`${token} needs a package's name before it`);
      bind("", token);
    } else {
      const [name, version] = splitGlued(token, known);
      begin(namedTerm(name, known));
      if (version) bind("", version);
    }
  }
  if (text.trim() && !groups.length) throw new NotUnderstood("it names no package");
  return withMarkedAsChoices(groups);
}

// Lines with markers give one package other versions on other machines, so any of them will do.
function withMarkedAsChoices(groups) {
  const nameOf = ([term]) => term.hasMarker && term.name;
  const first = (group) => (nameOf(group) ? groups.find((other) => nameOf(other) === nameOf(group)) : group);
  return groups.filter((group) => first(group) === group).map((group) => groups.filter((other) => first(other) === group).flat());
}

function readBound(term, operator, typed) {
  if (!operator && typed.endsWith("+")) return readBound(term, ">=", typed.slice(0, -1));
  const version = readVersion(typed);
  if (!version) throw new NotUnderstood(`“${typed}” is not a version`);
  // As in pip's markers, python<=3.10 takes in 3.10.22.
  version.isWild ||= term.packages[0] === "python" && version.release.length < 3 && /^[<>]/.test(operator);
  return { operator: /^=*$/.test(operator) ? "==" : operator, version, text: typed.replace(/^v|\.?[x*]$|\.$/g, "") };
}

function packagesCalled(word, known) {
  const name = word.replace(/[-_.]+/g, "-");
  return known.nicknames.get(name) ?? (known.packages.has(name) ? [name] : null);
}

// A name and its version may be one word, as in jax0.4 and stable-baselines3-2.1.
function splitGlued(word, known) {
  if (packagesCalled(word, known)) return [word];
  const splits = [...word.matchAll(/[-_]?v?(?<![\d.])(?=\d)/g)]
    .map(({ 0: joint, index }) => [word.slice(0, index), word.slice(index + joint.length)])
    .filter(([name, version]) => /^[a-z]/.test(name) && readVersion(version.replace(/\+$/, "")));
  const isPartOfStack = [...known.stacks].some((stack) => stack.includes(word));
  return (
    splits.find(([name]) => packagesCalled(name, known)) ??
    splits.find(([, version]) => version.includes(".") && !isPartOfStack) ?? [word]
  );
}

// A word that is no package's whole name may be a part of a package's, a stack's or a smoke's.
function namedTerm(word, known) {
  if (!NAME.test(word)) throw new NotUnderstood(`“${word}” is neither a name nor a version`);
  const exact = packagesCalled(word, known);
  if (exact) return { name: word, packages: exact, bounds: [], isKnown: exact.some((name) => known.packages.has(name)) };
  const packages = [...known.packages].filter((name) => name.includes(word.replace(/[-_.]+/g, "-")));
  const isKnown = packages.length > 0 || [...known.stacks, ...known.smokes, ...known.names.keys()].some((name) => name.includes(word));
  return { name: word, packages, bounds: [], isKnown, isPart: true };
}

function fitsTerm({ packages, bounds }, name, version) {
  if (!packages.includes(name)) return false;
  const has = bounds.length ? readVersion(version.toLowerCase()) : true;
  return Boolean(has) && bounds.every((bound) => fitsBound(has, bound.operator, bound.version));
}

function describeTerm({ stack, title, name, bounds }) {
  if (title) return title;
  if (stack) return `the stack ${stack}`;
  const limits = bounds.map(({ operator, version, text }) => {
    const isSeries = version.isWild || (/^[=!]=$/.test(operator) && version.release.length < 3);
    return `${operator === "==" ? "" : operator}${text}${isSeries ? ".x" : ""}`;
  });
  return [name, limits.join(" and ")].filter(Boolean).join(" ");
}

const describeQuery = (groups) => groups.map((terms) => terms.map(describeTerm).join(" or ")).join("; ");
