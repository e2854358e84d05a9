// The diagram of stages.
import { byId, fill, fromTemplate } from "./dom.js";
import { duration, number, percent } from "./format.js";

const JOBS = {
  feed: "decode, sample, shrink",
  difference: "find what changed",
  scan: "30×30 coarse network",
  verify: "two 20×20 networks",
  arbitrate: "order, merge, track",
};
const HISTORY_LENGTH = 60;
const cards = new Map();

for (const [name, job] of Object.entries(JOBS)) {
  const node = fromTemplate("stage");
  node.dataset.stage = name;
  fill(node, { name, job });
  byId("stages").append(node);
  cards.set(name, { node, rates: [] });
}

function showStage(stage, mark) {
  const { node, rates } = cards.get(stage.name);
  const state = stage.needed && !stage.workers ? "missing" : mark;
  node.dataset.state = state;
  node.classList.toggle("flowing", stage.rate > 0);
  fill(node, {
    flag: state === "missing" ? "no worker" : state,
    rate: number(stage.rate),
    workers: stage.workers,
    backlog: number(stage.backlog),
    wait: duration(stage.wait?.p99_seconds),
    work: duration(stage.processing?.p99_seconds),
    busy: `${percent(stage.utilisation)} busy`,
  });
  node.querySelector(".bar i").style.width = `${Math.min(stage.utilisation, 1) * 100}%`;

  if (rates.push(stage.rate) > HISTORY_LENGTH) rates.shift();
  const top = 1.25 * Math.max(...rates, 1);
  const step = (HISTORY_LENGTH - 1) / Math.max(rates.length - 1, 1);
  const points = rates.map((rate, index) => `${index * step},${19 - (18 * rate) / top}`);
  node.querySelector("polyline").setAttribute("points", points.join(" "));
}

function advice(stages) {
  const short = stages.filter((stage) => stage.workers && stage.needed > stage.workers);
  const counts = short.map((stage) => `${stage.name}=${stage.needed}`).join(" ");
  return counts && `Add workers: facestream scale ${counts}`;
}

export function showPipeline({ stages, limiting }) {
  // While every stage keeps up, the busiest is the one that would limit first.
  const busiest = stages.reduce((a, b) => (b.utilisation > a.utilisation ? b : a));
  const [marked, mark] = limiting ? [limiting, "limiting"] : [busiest.utilisation && busiest.name, "busiest"];
  for (const stage of stages) showStage(stage, stage.name === marked ? mark : "");
  byId("advice").textContent = advice(stages);
}
