// What the page only shows: throughput, lag, the fleet and the classes.

import { Listing, breakable, counted, element, find, number, setText } from "./dom.js";
import { inColorOf, model } from "./model.js";

const TREND_POINTS = 60;
const FEATURES_SHOWN = 10;

let strongest = new Map();
const rates = [];

export const fleet = new Listing("#fleet", JSON.stringify, ([title, ...details]) => [
  element("b", { className: "line" }, title),
  ...details.map((detail) => element("small", {}, detail)),
]);

export const classes = new Listing("#classes", JSON.stringify, ({ label, counters, share, features }) => {
  const bar = inColorOf(label, element("div", {}));
  bar.style.width = `${share}%`;
  const counts = `${counted(counters.documents, "message")} · ${counted(counters.tokens, "token")}`;
  const chips = features.map((name) => element("li", {}, name));
  return [
    element("div", { className: "row" }, element("h3", {}, breakable(label)), element("small", {}, counts)),
    element("div", { className: "bar" }, bar),
    element("ul", { className: "chips", ariaLabel: "Strongest features" }, ...chips),
  ];
}, 20);

export function showStats(stats) {
  setText(find("#learned"), number(stats.documents));
  setText(find("#learned-note"), counted(stats.vocabulary, "feature"));
  const rows = model.classes.map((label) => ({
    label,
    counters: stats.classes[label],
    share: Math.round((100 * stats.classes[label].documents) / (stats.documents || 1)),
    features: (strongest.get(label) ?? []).slice(0, FEATURES_SHOWN).map(([name]) => name),
  }));
  const empty = "Nothing is learned yet. Teach a message under “Try a message”, or run streamnb learn.";
  classes.show(rows, rows.length ? "Each with the features that speak most for it." : empty);
}

export function showFeatures(features) {
  strongest = new Map(Object.entries(features));
  if (model.stats) showStats(model.stats);
}

export function showLag(queues) {
  const [classify, learn] = [queues?.classify, queues?.learn].map((lag) => lag?.unread + lag?.pending);
  setText(find("#lag"), queues ? number(classify + learn) : "–");
  setText(find("#lag-note"), queues ? `${number(learn)} of them to learn` : "Out of reach");
}

export function showFleet(members) {
  const sum = (field) => members.reduce((total, each) => total + each[field], 0);
  const running = (role) => members.filter((each) => each.role === role).length;
  rates.push(sum("messages_per_second"));
  rates.splice(0, rates.length - TREND_POINTS);
  const [highest, step] = [Math.max(...rates, 1), 120 / Math.max(rates.length - 1, 1)];
  const points = rates.map((rate, place) => `${place * step},${31 - (30 * rate) / highest}`);
  find("#trend").setAttribute("points", points.join(" "));
  setText(find("#rate"), number(rates.at(-1)));
  setText(find("#rate-note"), `and ${counted(sum("lessons_per_second"), "lesson")}`);
  setText(find("#workers"), number(running("worker")));
  setText(find("#workers-note"), `and ${counted(running("server"), "server")}`);
  const rows = members.map((each) => [
    `${each.role === "worker" ? "Worker" : "Server"} ${each.pid} on ${each.host}`,
    `${each.processes} ${each.processes === 1 ? "process" : "processes"} ready`,
    `${counted(each.messages, "verdict")}, ${number(each.messages_per_second)} a second`,
    `${counted(each.lessons, "lesson")}, ${number(each.lessons_per_second)} a second`,
  ]);
  fleet.show(rows, rows.length ? "" : "None has reported yet.");
}

export function failFleet(error) {
  fleet.fail(error);
  for (const id of ["#rate", "#workers"]) setText(find(id), "–");
  for (const id of ["#rate-note", "#workers-note"]) setText(find(id), "Out of reach");
}
