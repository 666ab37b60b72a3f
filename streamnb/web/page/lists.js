// The lists that a person acts on: unsure messages, recent learns and dead letters.

import { button, call, events, outcomeOf } from "./api.js";
import { Listing, breakable, element, facts, find, number, quoted, setText, when } from "./dom.js";
import { chooser } from "./labels.js";
import { hiddenParts, textOf } from "./message.js";
import { model } from "./model.js";
import { pastedNames } from "./trying.js";

const NOT_KEPT = "Messages are private, so none is kept unless you start serve or work with --review.";
const FULL = "The list is full, so new unsure messages are not kept. Label or skip some, or raise review_messages or review_bytes.";

export const review = new Listing("#review", (unsure) => JSON.stringify([unsure.name, model.classes]), unsureRow, 3);
export const recent = new Listing("#recent", JSON.stringify, lessonRow, 4);
export const dead = new Listing("#dead", (letter) => letter.letter, letterRow, 4);

events.addEventListener("classes", () => review.redraw());
review.onmore = dead.onmore = () => events.dispatchEvent(new Event("changed"));

export function showReview({ model, keeping, waiting, messages, is_full }) {
  setText(find("#model"), model);
  document.title = `${waiting ? `(${waiting}) ` : ""}${model} · streamnb`;
  review.count(waiting);
  const empty = keeping ? "Nothing waits. Messages appear here when the model is unsure." : NOT_KEPT;
  const note = waiting ? "The model is unsure of these, so their labels teach it most." : empty;
  review.show(messages, is_full ? FULL : note, is_full);
}

export function showRecent(lessons) {
  // A new row would slide another lesson's Undo under the mouse.
  const isAiming = matchMedia("(hover: hover)").matches && recent.list.matches(":hover");
  if (isAiming && !recent.list.querySelector("[aria-busy]")) return;
  recent.show(lessons, lessons.length ? "" : "None lately.");
}

// RabbitMQ hides dead letters from others while it lists them, so they are listed only when needed.
let listedFor;
events.addEventListener("changed", () => (listedFor = null));

export async function showDead(total) {
  dead.count(total);
  const wanted = `${total} at ${Math.floor(Date.now() / 60000)}`;
  if (listedFor === wanted) return dead.redraw();
  listedFor = wanted;
  const letters = await (total ? call(`dead?limit=${dead.limit}`) : Promise.resolve([])).catch((error) => {
    listedFor = null;
    throw error;
  });
  const shown = Math.min(dead.shown, letters.length);
  const part = shown < total ? `The oldest ${number(shown)} of ${number(total)}. streamnb dead lists them all.` : "";
  dead.show(letters, total ? part : "No queued message has failed.");
}

function unsureRow({ name, kept, verdict, preview }) {
  const teach = async (labels) => outcomeOf(await call(`review/${name}`, { labels }), labels);
  const skip = () => call(`review/${name}`, undefined, "DELETE").then(() => "Skipped, and deleted.");
  const content = element("div", { className: "start" }, textOf(preview), hiddenParts(preview));
  const open = button({ className: "plain", ariaExpanded: "false" }, async () => {
    const isWhole = content.className === "start";
    const shown = isWhole ? await call(`review/${name}`) : preview;
    const header = shown.header && element("pre", { tabIndex: 0, ariaLabel: "Header" }, shown.header);
    content.replaceChildren(...[header, textOf(shown), hiddenParts(shown)].filter(Boolean));
    content.className = isWhole ? "whole" : "start";
    Object.assign(open, { textContent: isWhole ? "Show less" : "Show all", ariaExpanded: String(isWhole) });
  }, "Show all");
  const choices = chooser(verdict, teach, preview.subject || "this message");
  choices.append(open, button({ className: "plain" }, skip, "Skip"));
  return [
    preview.subject && quoted("h3", preview.subject),
    facts(preview.sender, verdict.id, when(kept), verdict.reason),
    content,
    choices,
  ];
}

function lessonRow({ id, labels, source, user, submitted, can_undo, restores, message }) {
  const undo = async () => outcomeOf(await call("recent/undo", { id, user, submitted }), restores);
  const [label, name] = [labels.join(", ") || "no class", message || pastedNames.get(id) || id];
  const about = element("div", {},
    element("b", {}, breakable(label)), " ", facts(user ? `for ${user} alone` : source && `by ${source}`, when(submitted / 1e6)),
    Object.assign(quoted("small", name, "line"), { title: id }));
  const action = can_undo
    ? button({ className: "plain", ariaLabel: `Undo ${label} for ${name}` }, undo, "Undo")
    : element("small", {}, "Too old to undo");
  return [element("div", { className: "row" }, about, action)];
}

function letterRow({ letter, queue, id, reason, retryable, at, excerpt }) {
  const action = (name, done) => button({ className: "plain", ariaLabel: `${name} ${id}` }, async () => {
    const { count } = await call(`dead/${name.toLowerCase()}`, { letters: [letter] });
    return count ? done : "It is no longer there.";
  }, name);
  const about = element("div", {},
    element("b", { className: "line", title: id }, id), facts(at && when(at), `From the ${queue} queue: ${reason}`));
  const actions = [retryable && action("Retry", "Queued again."), action("Discard", "Discarded.")];
  return [element("div", { className: "row" }, about, ...actions), excerpt && element("pre", { tabIndex: 0 }, excerpt)];
}
