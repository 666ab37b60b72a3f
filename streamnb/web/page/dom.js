// Building the page. Strings only ever become text nodes, so no message can become markup.

const MOST_LISTED = 1000; // By the server.

export const find = (selector) => document.querySelector(selector);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// Someone's own words, in their own direction.
export const quoted = (tag, text, className = "") => element(tag, { className, dir: "auto" }, text);
export const facts = (...all) =>
  element("small", {}, ...all.filter(Boolean).flatMap((fact, place) => [place && " · ", element("bdi", {}, fact)]));

// A long name such as card_not_working may break between its words.
export const breakable = (name) =>
  element("bdi", {}, ...name.split(/(?<=[_./:])/).flatMap((word, place) => [place && element("wbr", {}), word]));

export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export function percent(share) {
  if (share > 0.999) return ">99.9%";
  return share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

export function when(seconds) {
  const date = new Date(1000 * seconds);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { timeStyle: "short", dateStyle: isToday ? undefined : "medium" });
}

// Leaves equal text alone, or a screen reader would repeat it at each refresh.
export function setText(target, text, failed = false) {
  if (target.textContent !== text) target.textContent = text;
  target.classList.toggle("failed", failed);
}

let toastTimer;

export function toast(text, failed = false) {
  setText(find("#toast"), text, failed);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(setText, failed ? 15000 : 5000, find("#toast"), "");
}

// A card's list. Rows that stay are not rebuilt, so a refresh takes no one's focus or selection.
export class Listing {
  constructor(id, keyOf, build, step = Infinity) {
    Object.assign(this, { card: find(id), keyOf, build, step, shown: step, rows: new Map() });
    this.list = this.card.querySelector("ul");
    this.more = element("button", { className: "plain", hidden: true }, "Show more");
    this.more.onclick = () => {
      const first = this.shown;
      this.shown += 2 * step;
      this.redraw();
      this.focusRow(first);
      this.onmore?.();
    };
    this.card.append(this.more);
  }

  // How many to ask the server for: enough for the next "Show more".
  get limit() {
    return Math.min(this.shown + 2 * this.step, MOST_LISTED);
  }

  redraw() {
    if (this.items) this.show(this.items, this.note, this.isWarning);
  }

  show(items, note, isWarning = false) {
    Object.assign(this, { items, note, isWarning });
    setText(this.card.querySelector(".note"), note, isWarning);
    const focused = [...this.list.children].findIndex((row) => row.contains(document.activeElement));
    const rows = new Map();
    for (const item of items.slice(0, this.shown)) {
      const key = this.keyOf(item);
      rows.set(key, this.rows.get(key) ?? element("li", { tabIndex: -1 }, ...this.build(item)));
    }
    for (const [key, row] of this.rows) if (!rows.has(key)) row.remove();
    [...rows.values()].forEach((row, place) => {
      if (this.list.children[place] !== row) this.list.insertBefore(row, this.list.children[place] ?? null);
    });
    this.rows = rows;
    this.more.hidden = items.length <= this.shown;
    if (focused >= 0 && !this.list.contains(document.activeElement)) this.focusRow(focused);
  }

  // The row, not its button: a key that is held down must not label the next message too.
  focusRow(place) {
    const row = this.list.children[place] ?? this.list.lastElementChild;
    (row ?? this.card.querySelector("h2")).focus({ preventScroll: true });
  }

  fail(error) {
    setText(this.card.querySelector(".note"), error.message, true);
  }

  count(value) {
    setText(this.card.querySelector(".badge"), value ? number(value) : "");
  }
}
