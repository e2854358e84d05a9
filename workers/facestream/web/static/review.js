// Visits by hour or day, from the history. The figures and the CSV are those of `facestream report`.
import { address, link } from "./address.js";
import { call, request } from "./api.js";
import { byId, element, fill, showMenu } from "./dom.js";
import { duration } from "./format.js";

const AXIS_LABEL_PX = 64;
const { timeZone: timezone } = Intl.DateTimeFormat().resolvedOptions();
const form = byId("choice");

function daysAgo(days) {
  const date = new Date();
  date.setDate(date.getDate() - days);
  return new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, 10);
}

// The address says what to show; what it leaves out is as in `facestream report`.
function choice() {
  const { camera = "", zone = "", by = "hour", from = daysAgo(by === "day" ? 6 : 0), to = daysAgo(0) } = address();
  return { camera, zone, by, from, to };
}

const query = () => new URLSearchParams({ ...choice(), timezone });

// A period is named by its local date, and for an hour its time, such as 2027-03-28T03:00+02:00.
function names(period) {
  const day = new Date(`${period.slice(0, 10)}T12:00`).toLocaleDateString(undefined, { day: "numeric", month: "short" });
  return [day, period.slice(11, 16)];
}

function cells(period, row) {
  const when = names(period).filter(Boolean).join(", ");
  if (!row) return [when, "–", "–", "–"];
  return [when, row.visits.toLocaleString("en"), duration(row.mean_dwell_seconds), row.down_seconds ? duration(row.down_seconds) : "–"];
}

// The smallest of 4, 8, 20, 40, 80... that holds the highest bar, so that its quarters are round numbers.
function scaleTop(highest) {
  for (let power = 1; ; power *= 10) for (const top of [4, 8, 20]) if (top * power >= highest) return top * power;
}

function bar(period, row, top) {
  const node = element("li", row ? "" : "unknown");
  const [when, visits, stay, down] = cells(period, row);
  const facts = row ? [`visits ${visits}`, `mean stay ${stay}`, `camera down ${down}`] : ["not recorded"];
  const read = () => (byId("readout").textContent = `${when}: ${facts.filter((fact) => !fact.endsWith("–")).join(", ")}`);
  node.addEventListener("pointerenter", read);
  if (row?.down_seconds) node.appendChild(element("i", "down")).style.width = `${(100 * row.down_seconds) / (row.down_seconds + row.up_seconds)}%`;
  if (row?.visits) node.appendChild(element("i", "visits")).style.height = `${(100 * row.visits) / top}%`;
  return node;
}

function draw(periods, rows) {
  const byPeriod = new Map(rows.map((row) => [row.period, row]));
  const sum = (value) => rows.reduce((total, row) => total + value(row), 0);
  const timed = sum((row) => (row.mean_dwell_seconds === null ? 0 : row.visits));
  const down = sum((row) => row.down_seconds);
  const top = scaleTop(Math.max(...rows.map((row) => row.visits), 0));
  const bars = periods.map((period) => bar(period, byPeriod.get(period), top));
  const least = (periods.length * AXIS_LABEL_PX) / byId("bars").clientWidth;
  const step = [1, 2, 3, 6, 12].find((each) => each >= least) ?? 24 * Math.ceil(least / 24);
  for (let index = 0; index < periods.length; index += step) {
    const [day, time] = names(periods[index]);
    bars[index].append(element("span", "note", time && time !== "00:00" && step < 24 ? time : day));
  }
  byId("bars").replaceChildren(...bars);
  byId("readout").textContent = "";
  byId("scale").replaceChildren(...[4, 3, 2, 1, 0].map((quarters) => element("li", "note", ((top * quarters) / 4).toLocaleString("en"))));
  byId("rows").replaceChildren(...rows.map((row) => {
    const line = element("tr", "");
    line.append(...cells(row.period, row).map((text) => element("td", "", text)));
    return line;
  }));
  fill(byId("summary"), {
    visits: sum((row) => row.visits).toLocaleString("en"),
    dwell: duration(timed ? sum((row) => row.mean_dwell_seconds * row.visits) / timed : null),
    down: down ? duration(down) : "never",
  });
}

function say(text) {
  Object.assign(byId("review-note"), { textContent: text.replace(/--(?=from|to|by)/g, ""), hidden: !text });
  byId("report").hidden = Boolean(text);
}

async function load(asked) {
  const { camera, zone, ...rest } = choice();
  for (const [name, value] of Object.entries(rest)) if (form[name] !== document.activeElement) form[name].value = value;
  const places = new Map(Object.entries(await call("places")));
  if (asked !== location.hash) return;
  showMenu(form.camera, places.keys(), camera);
  showMenu(form.zone, places.get(camera) ?? [], zone, "Whole picture");
  if (!places.size) return say("The history has nothing yet.");
  if (!camera) return location.replace(link({ ...address(), camera: form.camera.options[0].value }));
  const { periods, rows } = await call(`report?${query()}`);
  if (asked !== location.hash) return;
  say(rows.length ? "" : "The history has nothing of this camera at that time.");
  if (rows.length) draw(periods, rows);
}

export async function refreshReview() {
  const asked = location.hash;
  if (!byId("review").hidden) await load(asked).catch((error) => asked === location.hash && say(error.message));
}

// A plain link could not send the token.
async function download() {
  const { camera, zone, from, to } = choice();
  const href = URL.createObjectURL(await (await request(`report.csv?${query()}`)).blob());
  Object.assign(element("a", ""), { href, download: `${["visits", camera, zone, from, to].filter(Boolean).join(" ")}.csv` }).click();
  URL.revokeObjectURL(href);
}

form.addEventListener("change", ({ target }) => {
  const parts = { ...address(), [target.name]: target.value };
  if (target.name === "camera") delete parts.zone;
  if (target.checkValidity()) location.hash = link(parts);
});
byId("csv").addEventListener("click", () => download().catch((error) => say(error.message)));
byId("timezone").textContent = `times in ${timezone}`;
