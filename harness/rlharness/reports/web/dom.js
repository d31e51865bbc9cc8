const data = JSON.parse(document.getElementById("data").textContent);

// Strings become text nodes, never markup. Empty children are left out.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

function refill(element, ...children) {
  element.replaceChildren();
  return fill(element, {}, children);
}

function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const numbers = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 4,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});
const number = (value) => numbers.format(value + 0); // adding zero turns -0 into 0
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const code = (text) => html("code", {}, text);
const between = (separator, items) => items.map((item, index) => [index > 0 && separator, item]);

// Each word is a box, so that a line never breaks inside a flag.
const wholeWords = (text) => between(" ", text.split(" ").map((word) => html("span", {}, word)));

function command(text) {
  const button = html("button", { class: "copy", type: "button" }, "Copy");
  return html("div", { class: "command" }, code(wholeWords(text)), button);
}

// Draws the first items into `list`, and returns a button for the next, if there are any.
function paged(list, items, size, draw) {
  const button = html("button", { class: "more", type: "button" });
  let shown = 0;
  const showMore = () => {
    const first = shown;
    shown = Math.min(items.length, Math.max(size, 2 * shown));
    const drawn = items.slice(first, shown).map((item, index) => draw(item, first + index));
    fill(list, {}, drawn);
    button.textContent = `Show more (${number(shown)} of ${number(items.length)} shown)`;
    button.hidden = shown === items.length;
    return drawn.flat(Infinity)[0];
  };
  // The button moves away or goes, so reading goes on at the first new item.
  button.addEventListener("click", () => Object.assign(showMore(), { tabIndex: -1 }).focus());
  showMore();
  return !button.hidden && button;
}

async function copy(button) {
  const text = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    // A page served over plain HTTP has no clipboard.
    getSelection().selectAllChildren(text);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

document.addEventListener("click", (event) => {
  if (event.target.matches(".copy")) copy(event.target);
  // The address holds a page's state, so a link within the page must not replace it.
  const section = document.getElementById(event.target.closest("a[href^='#']")?.hash.slice(1));
  if (!section || event.defaultPrevented) return;
  event.preventDefault();
  goTo(section);
});

function goTo(section) {
  section.tabIndex = -1;
  section.focus({ preventScroll: true });
  section.scrollIntoView();
}
