// A message and the reasons for its verdict, all as text.

import { breakable, element, facts, percent, quoted } from "./dom.js";
import { inColorOf } from "./model.js";

const FEATURES_LISTED = 10;

// Characters that reorder or hide others could pass "fdp.exe" off as "exe.pdf".
const unmasked = (text) => text.replaceAll(/\p{Cf}/gu, (each) => `[U+${each.codePointAt(0).toString(16).toUpperCase()}]`);

// What a mail program would hide. A target is never a link, so nobody follows one by accident.
export function hiddenParts({ attachments = [], links = [] }) {
  const rows = [
    ...attachments.map(([name, type]) => ["Attachment", unmasked(name || "(no name)"), type]),
    ...links.map(([text, target]) => ["Link", unmasked(target), text && text !== target && `“${text}”`]),
  ];
  const row = ([kind, name, note]) => element("li", {}, element("small", {}, kind), " ", element("code", {}, name), " ", facts(note));
  return rows.length > 0 && element("ul", { className: "parts", tabIndex: 0, ariaLabel: "Attachments and links" }, ...rows.map(row));
}

export const textOf = ({ text, is_cut }) => quoted("p", text + (is_cut ? "…" : ""), "message");

export function summary({ outcome, label, labels, reason }, chanceOf) {
  if (outcome === "untrained") return `No verdict yet. ${reason ?? ""}`;
  const named = (labels ?? [label]).map((each) => (chanceOf(each) ? `${each}, ${percent(chanceOf(each))}` : each));
  return `${outcome === "sure" ? "Sure" : "Unsure"}: ${named.join("; ") || "no class"}. ${reason ?? ""}`;
}

// In the colour of the class that it speaks for. What speaks against the verdict is underlined too.
export function onSide({ label, against }, weight, target) {
  target.classList.toggle("against", weight < 0);
  return inColorOf(weight < 0 ? against : label, target);
}

export function strongest(explanation) {
  const { label, against, contributions } = explanation;
  const key = (weight, ...words) => onSide(explanation, weight, element("mark", {}, ...words));
  const chip = ([name, weight]) => onSide(explanation, weight,
    element("li", {}, element("bdi", {}, name), ` ${weight < 0 ? "−" : "+"}${Math.abs(weight).toFixed(2)}`));
  return [
    element("small", { className: "key" }, "The strongest features ", key(1, "for ", breakable(label)), " and ",
      key(-1, against ? "for " : "against ", breakable(against ?? label)), ", in log-odds:"),
    element("ul", { className: "chips" }, ...contributions.slice(0, FEATURES_LISTED).map(chip)),
  ];
}
