// Talking to the server. Paths are relative, so a proxy may serve the page under any prefix.

import { element, toast } from "./dom.js";

// It says "locked" when the server wants a token, "changed" after each action, and "classes" when those change.
export const events = new EventTarget();

// The link that `serve` gives has the token. It must not stay in the address bar.
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return false;
  sessionStorage.token = token;
  history.replaceState(null, "", location.pathname);
  return true;
}
takeToken();
onhashchange = () => takeToken() && location.reload();

export async function call(path, body, method = body ? "POST" : "GET") {
  const headers = body ? { "Content-Type": "application/json" } : {};
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  const text = JSON.stringify(body, (_, value) => value?.toWellFormed?.() ?? value);
  const signal = AbortSignal.timeout(60000);
  const response = await fetch(`v1/${path}`, { method, headers, body: text, signal }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.status === 401) events.dispatchEvent(new Event("locked"));
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.error ?? `The server answered ${response.status}.`);
}

// Carries out a person's action, one at a time in each place, and says how it went.
export async function act(place, action) {
  if (place.ariaBusy === "true") return;
  place.ariaBusy = "true";
  try {
    const outcome = await action();
    if (outcome) toast(outcome);
  } catch (error) {
    toast(error.message, true);
  }
  place.ariaBusy = "false";
  events.dispatchEvent(new Event("changed"));
}

export function button(properties, action, ...children) {
  const made = element("button", { type: "button", ...properties }, ...children);
  // The second click of a double click would land on the row that has moved up.
  made.onclick = (event) => event.detail > 1 || act(made.closest(".card > ul > li, .card"), action);
  return made;
}

export function onSubmit(form, action) {
  form.onsubmit = (event) => {
    event.preventDefault();
    act(form, action);
  };
}

export function outcomeOf(receipt, labels) {
  if (receipt.reason) return receipt.reason;
  return receipt.status === "unlearned" ? "Unlearned." : `Learned as ${labels.join(", ") || "no class"}.`;
}
