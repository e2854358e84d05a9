// A report's rows as totals, a bar chart and a table.
import { byId, element, fill } from "./dom.js";
import { duration } from "./format.js";

const AXIS_LABEL_PX = 64;
const count = (value) => value.toLocaleString("en");

// A period is named by its local date, and for an hour its time, such as 2027-03-28T03:00+02:00.
function dayAndTime(period) {
  const noon = new Date(`${period.slice(0, 10)}T12:00`);
  return [noon.toLocaleDateString(undefined, { day: "numeric", month: "short" }), period.slice(11, 16)];
}

const when = (period) => dayAndTime(period).filter(Boolean).join(", ");

const figures = (row) => [count(row.visits), duration(row.mean_dwell_seconds), duration(row.down_seconds || null)];

// The smallest of 4, 8, 20, 40, 80... that holds the highest bar, so that its quarters are round numbers.
function scaleTop(highest) {
  for (let power = 1; ; power *= 10) for (const top of [4, 8, 20]) if (top * power >= highest) return top * power;
}

function describe(row) {
  const facts = ["visits", "mean stay", "camera down"].map((name, index) => `${name} ${figures(row)[index]}`);
  return facts.filter((fact) => !fact.endsWith("–")).join(", ");
}

function bar(period, row, top) {
  const node = element("li", row ? "" : "unknown");
  const add = (kind, side, share) => (node.appendChild(element("i", kind)).style[side] = `${100 * share}%`);
  if (row?.down_seconds) add("down", "width", row.down_seconds / (row.down_seconds + row.up_seconds));
  if (row?.visits) add("visits", "height", row.visits / top);
  node.addEventListener("pointerenter", () => {
    byId("readout").textContent = `${when(period)}: ${row ? describe(row) : "not recorded"}`;
  });
  return node;
}

function showBars(periods, rows) {
  const byPeriod = new Map(rows.map((row) => [row.period, row]));
  const top = scaleTop(Math.max(...rows.map((row) => row.visits)));
  const bars = periods.map((period) => bar(period, byPeriod.get(period), top));
  const least = (periods.length * AXIS_LABEL_PX) / byId("bars").clientWidth;
  const step = [1, 2, 3, 6, 12].find((each) => each >= least) ?? 24 * Math.ceil(least / 24);
  for (let index = 0; index < periods.length; index += step) {
    const [day, time] = dayAndTime(periods[index]);
    bars[index].append(element("span", "note", time && time !== "00:00" && step < 24 ? time : day));
  }
  byId("bars").replaceChildren(...bars);
  byId("scale").replaceChildren(...[1, 0.75, 0.5, 0.25, 0].map((share) => element("li", "note", count(top * share))));
  byId("readout").textContent = "";
}

function showTable(rows) {
  byId("rows").replaceChildren();
  for (const row of rows) {
    const cells = [when(row.period), ...figures(row)].map((text) => element("td", "", text));
    byId("rows").insertRow().append(...cells);
  }
}

function showSummary(rows) {
  const sum = (value) => rows.reduce((total, row) => total + value(row), 0);
  const timed = sum((row) => (row.mean_dwell_seconds === null ? 0 : row.visits));
  const down = sum((row) => row.down_seconds);
  fill(byId("summary"), {
    visits: count(sum((row) => row.visits)),
    dwell: duration(timed ? sum((row) => row.mean_dwell_seconds * row.visits) / timed : null),
    down: down ? duration(down) : "never",
  });
}

export function showChart({ periods, rows }) {
  showSummary(rows);
  showBars(periods, rows);
  showTable(rows);
}
