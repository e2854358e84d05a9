// What is wrong, in a bar that stays in view: that the page is out of date, or else the pipeline's problems.
import { call, NO_ANSWER, request, Unauthorised } from "./api.js";
import { byId, element, showList } from "./dom.js";
import { moment } from "./format.js";

// With a second between requests, the notice comes within 3 seconds of the last answer.
const LATE_MS = 1500;
const STALE = "out of date";
let freshAt = null;

function show(state, texts) {
  document.body.dataset.connection = state;
  showList(byId("connection"), [state], (text) => text);
  showList(byId("notices"), texts, (text) => element("li", "", text));
}

export function showError(error) {
  if (error instanceof Unauthorised) return show("locked", []);
  const lead = freshAt ? `Out of date since ${moment(freshAt)}` : "Nothing to show yet";
  show(STALE, [`${lead}: ${error.message}`]);
}

// A frozen server gives no error for a long time. If it answers a request that needs no Redis, Redis is frozen.
export async function readStatus() {
  let cause = NO_ANSWER;
  const timers = [
    setTimeout(() => request("access").then(() => (cause = "Redis does not answer"), () => {}), LATE_MS / 3),
    setTimeout(() => document.body.dataset.connection === STALE || showError(new Error(cause)), LATE_MS),
  ];
  const status = await call("status").finally(() => timers.forEach(clearTimeout));
  freshAt = new Date();
  const problems = status.problems.map((problem) => problem.text);
  show(problems.length ? "needs attention" : "live", problems);
  return status;
}

// Nothing is scrolled to a place under the bar.
new ResizeObserver(([{ target }]) => {
  document.documentElement.style.setProperty("--notices", `${target.offsetHeight}px`);
}).observe(byId("notices"));
