// Choosing a message's class: the likeliest first, and a search for any other.

import { button } from "./api.js";
import { breakable, element, percent } from "./dom.js";
import { model } from "./model.js";

const MOST_OFFERED = 5;
const MOST_FOUND = 8;

const folded = (name) => name.toLowerCase().replaceAll(/[\s_-]+/g, " ").trim();

// `teach` takes the labels, and says how it went.
export function chooser({ probabilities = {}, labels }, teach, about) {
  const chances = new Map(Object.entries(probabilities));
  // A verdict may be older than a class, or name one that has gone since.
  const former = (model.stats?.class_changes ?? []).filter((each) => each.redirects).map((each) => each.old);
  const known = [...new Set([...model.classes, ...[...chances.keys()].filter((each) => !former.includes(each))])];
  known.sort((a, b) => (chances.get(b) ?? 0) - (chances.get(a) ?? 0));
  // A few classes keep one order for every message, so that the hand learns it.
  const offered = known.length > MOST_OFFERED ? known.slice(0, MOST_OFFERED) : known.toSorted();
  const named = (label) => [breakable(label), " ", chances.has(label) && element("small", {}, percent(chances.get(label)))];

  const [choices, found] = [element("span", {}), element("span", {})];
  const search = element("input", { type: "search", ariaLabel: "Another class", placeholder: "Another class", maxLength: 200 });
  const boxes = new Map();
  const boxOf = (label) => {
    if (!boxes.has(label)) {
      boxes.set(label, element("input", { type: "checkbox" }));
      choices.append(element("label", {}, boxes.get(label), " ", ...named(label)));
    }
    return boxes.get(label);
  };
  const isMultiLabel = model.stats?.settings?.multi_label;
  const pick = (label) => {
    search.value = "";
    found.replaceChildren();
    if (!isMultiLabel) return teach([label]);
    boxOf(label).checked = true;
    search.focus();
  };
  const choice = (label) => button({ className: "choice" }, () => pick(label), ...named(label));

  search.oninput = () => {
    const [typed, words] = [search.value.trim(), folded(search.value).split(" ")];
    const exact = known.filter((label) => label.toLowerCase() === typed.toLowerCase());
    const matches = new Set([...exact, ...known.filter((label) => words.every((word) => folded(label).includes(word)))]);
    const create = () => confirm(`There is no class “${typed}”. Make it?`) && pick(typed);
    const fresh = exact.length ? [] : [button({ className: "plain" }, create, "New class “", breakable(typed), "”")];
    found.replaceChildren(...(typed ? [...[...matches].slice(0, MOST_FOUND).map(choice), ...fresh] : []));
    search.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      found.firstChild?.[exact.length || !matches.size ? "click" : "focus"]();
    };
  };

  const ticked = () => [...boxes].filter(([, box]) => box.checked).map(([label]) => label);
  if (isMultiLabel) {
    const given = (labels ?? []).filter((label) => known.includes(label));
    for (const label of [...offered, ...given]) boxOf(label).checked = given.includes(label);
  } else {
    choices.append(...offered.map(choice));
  }
  const learn = isMultiLabel && button({ className: "choice" }, () => teach(ticked()), "Learn");
  return element("div", { className: "actions", role: "group", ariaLabel: `Label ${about}` }, choices, search, found, learn);
}
