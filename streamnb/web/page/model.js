// What the page knows of the model: its classes, and each one's colour.

import { events } from "./api.js";

export const model = { stats: null, classes: [] };
const places = new Map(); // In order of first sight, so that a new class recolours no other.

export function setStats(stats) {
  const [before, classes] = [model.classes, Object.keys(stats.classes).sort()];
  Object.assign(model, { stats, classes });
  for (const label of classes) if (!places.has(label)) places.set(label, places.size);
  if (JSON.stringify(before) !== JSON.stringify(classes)) events.dispatchEvent(new Event("classes"));
}

// A class has one hue all over the page. The first two, often ham and spam, are blue and amber.
export function inColorOf(label, target) {
  const place = places.get(label);
  if (place >= 0) target.style.setProperty("--hue", 250 + 180 * (place % 2) + 69 * Math.floor(place / 2));
  target.classList.add(place >= 0 ? "hued" : "grey");
  return target;
}
