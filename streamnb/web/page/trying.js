// The box for pasting a message: its verdict, its deciding words, and teaching it.

import { call, onSubmit, outcomeOf } from "./api.js";
import { element, find, setText } from "./dom.js";
import { chooser } from "./labels.js";
import { hiddenParts, onSide, strongest, summary } from "./message.js";
import { setStats } from "./model.js";

const FEATURES_ASKED = 300;
const NAMING_CHARACTERS = 100;
const MOST_MARKED = 20;
const FAINTEST = 0.15; // Of the strongest word's weight.
const FIELD = /^(From |[!-9;-~]+:)/;
const MAIL_FIELD = /^(from|to|subject|received|message-id|content-type):/im;
const WORD_FEATURE = /^(?:subject:|opening:)?([^:]+)$/;
// Scripts without spaces are read as pairs of characters, so they are marked a character at a time.
const UNSPACED = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}";
const WORDS = new RegExp(`([${UNSPACED}]|(?:(?![${UNSPACED}])[\\p{L}\\p{M}\\p{N}])+)`, "u");

// What was taught from this tab, by id. The server keeps no text of it.
export const pastedNames = new Map();
let message;

const wordsOf = (text) => text.split(WORDS).filter((_, place) => place % 2);
const folded = (word) => word.normalize("NFKC").toLowerCase();

// Only a mail model reads a header. With no model yet, a mail starts one.
function messageOf(pasted, settings) {
  const text = pasted.trimStart();
  const isMail = (settings?.features ?? "mail") === "mail" && FIELD.test(text) && MAIL_FIELD.test(text.split(/\n\n/, 1)[0]);
  return isMail ? { mail: text } : { text: pasted };
}

// One text has one id, so teaching it again moves it. This is FNV-1a, as `crypto.subtle` needs HTTPS.
function idOf(text) {
  const step = (hash, byte) => BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return `page:${new TextEncoder().encode(text).reduce(step, 0xcbf29ce484222325n).toString(16)}`;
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

function evidence(explanation, preview) {
  const weights = decidingWords(explanation.contributions);
  const text = [preview.subject, preview.text].filter(Boolean).join("\n") + (preview.is_cut ? "…" : "");
  const pieces = text.split(WORDS).map((piece) => {
    const weight = weights.get(folded(piece));
    return weight ? onSide(explanation, weight, element("mark", { title: weight.toFixed(2) }, piece)) : piece;
  });
  return [element("p", { className: "message" }, ...pieces), ...strongest(explanation)];
}

async function explain() {
  const pasted = find("#pasted").value;
  const stats = await call("stats");
  setStats(stats);
  if (!pasted || pasted !== find("#pasted").value) return;
  const asked = (message = messageOf(pasted, stats.settings));
  const [verdict, preview] = await Promise.all([call(`explain?top=${FEATURES_ASKED}`, asked), call("preview", asked)]);
  if (message !== asked) return;
  const teach = async (labels) => {
    const receipt = await call("learn?source=page", { ...asked, labels, id: asked.text && idOf(asked.text) });
    pastedNames.set(receipt.id, (preview.subject || preview.text).slice(0, NAMING_CHARACTERS));
    await explain();
    return outcomeOf(receipt, labels);
  };
  const choices = chooser(verdict, teach, "this message");
  choices.prepend("Teach it as");
  const hadFocus = find("#answer").contains(document.activeElement) || document.activeElement === document.body;
  const reasons = (verdict.explanations ?? []).flatMap((each) => evidence(each, preview));
  find("#evidence").replaceChildren(...reasons, hiddenParts(preview) || "", choices);
  find("#answer").hidden = false;
  setText(find("#verdict"), summary(verdict, (label) => verdict.probabilities[label]));
  if (hadFocus) find("#answer").focus({ preventScroll: true });
}

onSubmit(find("#ask"), explain);

// What is taught must be what the box shows.
find("#pasted").oninput = () => {
  message = null;
  find("#answer").hidden = true;
  setText(find("#verdict"), "");
};
find("#pasted").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) find("#ask").requestSubmit();
};
