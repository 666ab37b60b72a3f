// Keeps the page current, and asks for the token when the server wants one.

import { call, events } from "./api.js";
import { find, setText } from "./dom.js";
import { showRemembering } from "./history.js";
import { dead, recent, review, showDead, showRecent, showReview } from "./lists.js";
import { setStats } from "./model.js";
import { classes, failFleet, showFeatures, showFleet, showLag, showStats } from "./status.js";
import { agreement, showTrends } from "./trends.js";

const LATE_SECONDS = 3;

const problems = new Set();
let isLocked = false;

// Each part has one request out at most, so a slow one delays no other.
function watch(update, seconds, fail, patience = LATE_SECONDS) {
  let timer, isBusy, isWanted;

  function report(error) {
    problems.add(update);
    fail(error);
    showLink();
  }

  async function refresh() {
    isWanted = true;
    if (isBusy || isLocked || document.hidden) return;
    clearTimeout(timer);
    [isBusy, isWanted] = [true, false];
    // A Redis that is paused gives no error for a long time.
    const late = setTimeout(report, 1000 * patience, new Error("Waiting for an answer…"));
    try {
      await update();
      problems.delete(update);
      showLink();
    } catch (error) {
      report(error);
    }
    clearTimeout(late);
    isBusy = false;
    timer = setTimeout(refresh, isWanted ? 0 : 1000 * seconds);
  }

  events.addEventListener("changed", refresh);
  document.addEventListener("visibilitychange", refresh);
  refresh();
}

function showLink() {
  find("main").hidden = isLocked;
  find("#login").hidden = !isLocked;
  const state = problems.size ? "Some figures are out of date" : "Live";
  setText(find("#link"), isLocked ? "Locked" : state, isLocked || problems.size > 0);
}

events.addEventListener("locked", () => {
  if (isLocked) return;
  isLocked = true;
  setText(find("#login-note"), sessionStorage.token ? "That token is wrong." : "It is kept until this tab closes.");
  sessionStorage.removeItem("token");
  showLink();
  find("#token").focus();
});

find("#login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = find("#token").value.trim();
  location.reload();
};

async function updateStats() {
  const stats = await call("stats");
  for (const show of [setStats, showStats, showRemembering]) show(stats);
}

async function updateQueues() {
  const queues = await call("queues");
  showLag(queues);
  await showDead(queues.dead);
}

function failQueues(error) {
  showLag(null);
  dead.fail(error);
}

watch(updateStats, 1, (error) => classes.fail(error));
watch(() => call(`review?limit=${review.limit}`).then(showReview), 2, (error) => review.fail(error));
watch(() => call("fleet").then(showFleet), 2, failFleet);
watch(updateQueues, 2, failQueues);
watch(() => call("trends").then(showTrends), 10, (error) => agreement.fail(error));
// These two may take a scan. The last features stay if that fails.
watch(() => call("recent").then(showRecent), 2, (error) => recent.fail(error), 30);
watch(() => call("features").then(showFeatures), 5, () => {}, 60);
