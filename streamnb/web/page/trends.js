// "Is it still right?": plots of the verdicts, and of their agreement with lessons.

import { events } from "./api.js";
import { Listing, breakable, counted, element, find, number } from "./dom.js";
import { inColorOf, model } from "./model.js";

const CLASSES_PLOTTED = 5;
const OUTCOMES = ["sure", "unsure", "untrained"];
const SKEW =
  "Agreement is accuracy only if lessons are a fair sample of verdicts. If only mistakes are reported, " +
  "it is low however good the model is: watch corrections instead.";
const EMPTY = "No verdicts in this time.";

const share = (value) => `${(100 * value).toFixed(1)}%`;
const sum = (items, valueOf) => items.reduce((total, each) => total + valueOf(each), 0);
const swatch = ({ name, color }) => (color ? element("i", { className: color }) : inColorOf(name, element("i", {})));
let latest, drawn;

export const agreement = new Listing("#trends", JSON.stringify, ([label, { verdicts, lessons, agreed }, all]) => {
  const given = all ? `${share(verdicts / all)} of verdicts` : "no verdicts";
  const taught = lessons ? `${number(agreed)} of ${counted(lessons, "lesson")} agreed` : "no lessons";
  return [element("div", { className: "row" }, element("h3", {}, breakable(label)), element("small", {}, `${taught} · ${given}`))];
}, 5);

export function showTrends(trends = latest) {
  latest = trends;
  const scale = find("#scale").value;
  const periods = trends?.[scale];
  if (!periods) return;
  const [verdicts, lessons] = ["verdicts", "lessons"].map((field) => sum(periods, (each) => each[field]));
  const classes = addedUp(periods);
  const wrong = ([, each]) => each.lessons - each.agreed;
  const mostCorrected = classes.toSorted((a, b) => wrong(b) - wrong(a) || b[1].verdicts - a[1].verdicts);
  agreement.show(mostCorrected.map((each) => [...each, verdicts]), verdicts + lessons ? SKEW : EMPTY);
  find("#plots").hidden = find("#by-class").hidden = !(verdicts + lessons);
  // Drawing the same again would close the tip under the pointer.
  if (drawn === (drawn = JSON.stringify([periods, model.classes]))) return;

  const corrections = sum(classes, wrong);
  const highest = Math.max(1, ...periods.map((each) => Math.ceil(each.corrections_per_thousand ?? 0)));
  const commonest = classes.filter(([, each]) => each.verdicts).sort((a, b) => b[1].verdicts - a[1].verdicts);
  const plotted = commonest.slice(0, CLASSES_PLOTTED).map(([label]) => label).sort();
  const given = (period, label) => (Object.hasOwn(period.classes, label) ? period.classes[label].verdicts : 0);
  const ofVerdicts = (name, countOf, color) => ({ name, color, valueOf: (it) => (it.verdicts ? countOf(it) / it.verdicts : null) });
  const byClass = plotted.map((label) => ofVerdicts(label, (it) => given(it, label)));
  const tallest = Math.max(0.01, ...periods.map((it) => sum(byClass, (each) => each.valueOf(it))));
  const which = commonest.length > plotted.length ? `The commonest ${plotted.length} of ${number(commonest.length)}` : "";
  const plot = (...parts) => figure(periods, scale, ...parts);
  find("#plots").replaceChildren(
    plot("Agreement", lessons ? `${share(1 - corrections / lessons)} of ${counted(lessons, "lesson")}` : "No lessons",
      [{ color: "sure", valueOf: (it) => it.agreement }]),
    plot("Corrections", verdicts ? `${number((1000 * corrections) / verdicts)} per 1,000 verdicts` : "No verdicts",
      [{ color: "sure", valueOf: (it) => it.corrections_per_thousand }], highest, number),
    plot("Outcomes", counted(verdicts, "verdict"), OUTCOMES.map((name) => ofVerdicts(name, (it) => it.outcomes[name], name))),
    plot("Class shares", which, byClass, Math.ceil(100 * tallest - 1e-6) / 100),
  );
}

function addedUp(periods) {
  const totals = new Map();
  for (const [label, counts] of periods.flatMap((each) => Object.entries(each.classes))) {
    const total = totals.get(label) ?? { verdicts: 0, lessons: 0, agreed: 0 };
    for (const field in total) total[field] += counts[field];
    totals.set(label, total);
  }
  return [...totals];
}

// A bar for each period, with the series stacked. A period with no value has no bar, and no track.
function figure(periods, scale, title, summary, series, top = 1, format = share) {
  const form = scale === "days" ? { month: "short", day: "numeric", timeZone: "UTC" } : { timeStyle: "short" };
  const timeOf = (period) => new Date(1000 * period.start).toLocaleString([], form);
  const bars = periods.map((period) => {
    const known = series.map((each) => [each, each.valueOf(period)]).filter(([, value]) => value !== null);
    const tip = [timeOf(period), ...known.map(([{ name }, value]) => `${name ?? title}: ${format(value)}`)];
    const pieces = known.map(([each, value]) => {
      const piece = swatch(each);
      piece.style.height = `${(100 * value) / top}%`;
      return piece;
    });
    return element("div", { title: tip.join("\n"), className: known.length ? "known" : "" }, ...pieces);
  });
  const keys = series.filter((each) => each.name).map((each) => element("small", {}, swatch(each), breakable(each.name)));
  const small = (text) => element("small", {}, text);
  return element("figure", {},
    element("figcaption", { className: "row" }, element("b", {}, title), small(summary)),
    element("div", { className: "y", ariaHidden: "true" }, small(format(top).replace(".0%", "%")), small("0")),
    element("div", { className: "bars", role: "img", ariaLabel: `${title} over time` }, ...bars),
    element("div", { className: "x", ariaHidden: "true" }, small(timeOf(periods[0])), small(scale === "days" ? "today" : "now")),
    element("div", { className: "keys" }, ...keys),
  );
}

find("#scale").onchange = () => showTrends();
events.addEventListener("classes", () => showTrends());
