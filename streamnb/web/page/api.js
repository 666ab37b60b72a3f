// Talking to the server. Paths are relative, so a proxy may serve the page under any prefix.

import { toast } from "./dom.js";

// It says "locked" when the server wants a token, and "changed" after each action.
export const events = new EventTarget();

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

export function outcomeOf(receipt, labels) {
  if (receipt.reason) return receipt.reason;
  return receipt.status === "unlearned" ? "Unlearned." : `Learned as ${labels.join(", ") || "no class"}.`;
}
