// "Find a verdict": what was said of a message and why, and correcting it without the original.

import { act, call, events, onSubmit, outcomeOf } from "./api.js";
import { Listing, element, facts, find, number, quoted, setText, when } from "./dom.js";
import { chooser } from "./labels.js";
import { strongest, summary } from "./message.js";
import { model } from "./model.js";

const NOT_REMEMBERED = "The model remembers no verdicts. To start: streamnb set remember=7d";
const REMEMBERED = "Verdicts are shown as they were given, with the features that decided them then.";

const found = new Listing("#history", (verdict) => JSON.stringify([verdict, model.classes]), verdictRow, 3);
const form = find("#search");

export function showRemembering(stats) {
  form.hidden = !stats.settings?.remember;
  if (form.hidden) found.show([], NOT_REMEMBERED);
  else if (!found.items || found.note === NOT_REMEMBERED) found.show([], REMEMBERED);
}

async function search() {
  const query = new URLSearchParams({ search: find("#sought").value, limit: found.limit });
  const day = find("#day").value;
  if (day) query.set("until", 1000 * new Date(`${day}T24:00`));
  const { matches, verdicts } = await call(`history?${query}`);
  found.show(verdicts, matches ? `${number(matches)} found, the latest first. ${REMEMBERED}` : "No remembered verdict matches.");
}

onSubmit(form, search);
events.addEventListener("classes", () => found.redraw());
found.onmore = () => act(form, search);

function verdictRow(verdict) {
  const { at, id, label, labels, probability, user, message_id, queue_id, score, explanations = [], can_learn = true } = verdict;
  const alone = element("input", { type: "checkbox" });
  const outcome = element("small", { role: "status" });
  const teach = async (labels) => {
    const said = outcomeOf(await call("learn?source=page", { id, labels, user: alone.checked ? user : undefined }), labels);
    setText(outcome, said);
    return said;
  };
  const choices = chooser({ labels, probabilities: label ? { [label]: probability } : {} }, teach, message_id ?? id);
  if (user) choices.append(element("label", {}, alone, " For this user alone"));
  return [
    quoted("h3", message_id ?? id),
    facts(when(at / 1e6), user && `for ${user}`, queue_id && `queue id ${queue_id}`),
    element("p", {}, score !== undefined && `Score ${score.toFixed(1)}. `, summary(verdict, (each) => each === label && probability)),
    ...explanations.flatMap(strongest),
    can_learn ? choices : element("small", {}, "Its features were not kept, so a lesson needs the message itself."),
    outcome,
  ];
}
