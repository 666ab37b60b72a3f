// The box for pasting a message: its verdict, its deciding words, and teaching it.

import { act, call, outcomeOf } from "./api.js";
import { element, find, percent, setText } from "./dom.js";
import { model } from "./status.js";

const FEATURES_ASKED = 300;
const FEATURES_LISTED = 10;
const MOST_MARKED = 20;
const FAINTEST = 0.15; // Of the strongest word's weight.
const FIELD = /^(From |[!-9;-~]+:)/;
const MAIL_FIELD = /^(from|to|subject|received|message-id|content-type):/im;
const WORD_FEATURE = /^(?:subject:|opening:)?([^:]+)$/;
// Scripts without spaces are read as pairs of characters, so they are marked a character at a time.
const UNSPACED = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}";
const WORDS = new RegExp(`([${UNSPACED}]|(?:(?![${UNSPACED}])[\\p{L}\\p{M}\\p{N}])+)`, "u");

let message;

const wordsOf = (text) => text.split(WORDS).filter((_, place) => place % 2);
const folded = (word) => word.normalize("NFKC").toLowerCase();
const sideOf = (weight) => (weight > 0 ? "for" : "against");

function messageOf(pasted) {
  const text = pasted.trimStart();
  return FIELD.test(text) && MAIL_FIELD.test(text.split(/\n\n/, 1)[0]) ? { mail: text } : { text: pasted };
}

// A pair's weight is shared between its words.
function decidingWords(contributions) {
  const weights = new Map();
  for (const [name, weight] of contributions) {
    const words = /^\(.+\)$/.test(name) ? [] : wordsOf(name.match(WORD_FEATURE)?.[1] ?? "").map(folded);
    for (const word of words) weights.set(word, (weights.get(word) ?? 0) + weight / words.length);
  }
  const ranked = [...weights].sort((a, b) => Math.abs(b[1]) - Math.abs(a[1])).slice(0, MOST_MARKED);
  return new Map(ranked.filter(([, weight]) => Math.abs(weight) >= FAINTEST * Math.abs(ranked[0][1])));
}

function evidence({ label, against, contributions }, preview) {
  const weights = decidingWords(contributions);
  const sides = { for: `for ${label}`, against: against ? `for ${against}` : `against ${label}` };
  const text = [preview.subject, preview.text].filter(Boolean).join("\n") + (preview.is_cut ? "…" : "");
  const pieces = text.split(WORDS).map((piece) => {
    const weight = weights.get(folded(piece));
    if (!weight) return piece;
    const title = `${Math.abs(weight).toFixed(2)} ${sides[sideOf(weight)]}`;
    return element("mark", { className: sideOf(weight), title }, piece);
  });
  const key = Object.entries(sides).map(([className, words]) => element("mark", { className }, words));
  const chips = contributions.slice(0, FEATURES_LISTED).map(([name, weight]) =>
    element("li", { className: sideOf(weight) }, `${name} ${weight > 0 ? "+" : "−"}${Math.abs(weight).toFixed(2)}`));
  return [
    element("p", { className: "message" }, ...pieces),
    element("small", {}, "Words ", key[0], " and ", key[1], ". The strongest features, in log-odds:"),
    element("ul", { className: "chips" }, ...chips),
  ];
}

function summary({ outcome, label, labels, probabilities, reason }) {
  if (outcome === "untrained") return `No verdict yet. ${reason}`;
  const named = (labels ?? [label]).map((each) => `${each}, ${percent(probabilities[each])}`).join("; ");
  return `${outcome === "sure" ? "Sure" : "Unsure"}: ${named || "no class"}. ${reason ?? ""}`;
}

async function explain() {
  const asked = message;
  if (!asked) return;
  const [verdict, preview] = await Promise.all([call(`explain?top=${FEATURES_ASKED}`, asked), call("preview", asked)]);
  if (message !== asked) return;
  find("#answer").hidden = false;
  setText(find("#verdict"), summary(verdict));
  find("#evidence").replaceChildren(...(verdict.explanations ?? []).flatMap((each) => evidence(each, preview)));
}

function onSubmit(form, action) {
  form.onsubmit = (event) => {
    event.preventDefault();
    act(form, action);
  };
}

onSubmit(find("#ask"), () => {
  message = messageOf(find("#pasted").value);
  // With an id, a text that is taught twice is moved rather than counted twice.
  if (message.text) message.id = `page:${crypto.getRandomValues(new Uint32Array(2)).join("")}`;
  return explain();
});

onSubmit(find("#teach"), async () => {
  const typed = find("#label").value;
  const labels = (model.stats?.settings?.multi_label ? typed.split(",") : [typed]).map((each) => each.trim());
  const receipt = await call("learn?source=page", { ...message, labels });
  await explain();
  return outcomeOf(receipt, labels);
});

// What is taught must be what the box shows.
find("#pasted").oninput = () => {
  message = null;
  find("#answer").hidden = true;
  setText(find("#verdict"), "");
};
find("#pasted").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) find("#ask").requestSubmit();
};
