// Visits by hour or day, from the history. The figures and the CSV are those of `facestream report`.
import { address, link } from "./address.js";
import { call, request } from "./api.js";
import { showChart } from "./chart.js";
import { byId, element, showMenu } from "./dom.js";

const { timeZone: timezone } = Intl.DateTimeFormat().resolvedOptions();
const form = byId("choice");

function daysAgo(days) {
  const date = new Date();
  date.setDate(date.getDate() - days);
  return new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, 10);
}

// The address says what to show. By default that is today by hour, or the last week by day.
function choice() {
  const { camera = "", zone = "", by = "hour", from = daysAgo(by === "day" ? 6 : 0), to = daysAgo(0) } = address();
  return { camera, zone, by, from, to };
}

const query = () => new URLSearchParams({ ...choice(), timezone });

// Shows a sentence in place of the chart, or with none, the chart. The server names fields as options, with dashes.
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
  const chart = await call(`report?${query()}`);
  if (asked !== location.hash) return;
  say(chart.rows.length ? "" : "The history has nothing of this camera at that time.");
  if (chart.rows.length) showChart(chart);
}

export async function refreshReview() {
  const asked = location.hash;
  if (!byId("review").hidden) await load(asked).catch((error) => asked === location.hash && say(error.message));
}

// A plain link could not send the token.
async function download() {
  const { camera, zone, from, to } = choice();
  const href = URL.createObjectURL(await (await request(`report.csv?${query()}`)).blob());
  const name = ["visits", camera, zone, from, to].filter(Boolean).join(" ");
  Object.assign(element("a", ""), { href, download: `${name}.csv` }).click();
  URL.revokeObjectURL(href);
}

form.addEventListener("change", ({ target }) => {
  const parts = { ...address(), [target.name]: target.value };
  if (target.name === "camera") delete parts.zone;
  if (target.checkValidity()) location.hash = link(parts);
});
byId("csv").addEventListener("click", () => download().catch((error) => say(error.message)));
byId("timezone").textContent = `times in ${timezone}`;
