// The feed of events, newest first.
import { link } from "./address.js";
import { call } from "./api.js";
import { byId, fill, fromTemplate, showMenu } from "./dom.js";
import { duration, moment } from "./format.js";

const PAGE = 100;
const MOST = 1000; // the server's limit
const TYPES = {
  face_entered: ["→", (event) => `Face #${event.track} entered`],
  face_left: ["←", (event) => `Face #${event.track} left`],
  zone_entered: ["→", (event) => `#${event.track} entered ${event.zone}`],
  zone_left: ["←", (event) => `#${event.track} left ${event.zone}`],
  camera_up: ["↑", () => "Camera up"],
  camera_down: ["↓", () => "Camera down"],
};

const list = byId("events");
const menus = { camera: byId("events-camera"), type: byId("events-type") };
let count = PAGE;
let shown = null; // the query that the list answers, and its cursor
let held = []; // rows wait while the pointer is over the list, so that none moves under it
let pointing = false;
let recorders = []; // the sink workers, which write the history

function row(event) {
  const node = fromTemplate("event");
  const [mark, what] = TYPES[event.type] ?? ["·", () => event.type];
  const why = event.detail || event.reason?.replaceAll("_", " ");
  const details = [event.duration != null && `after ${duration(event.duration)}`, why];
  Object.assign(node.dataset, { type: event.type, id: event.id, camera: event.camera });
  node.firstElementChild.href = link({ camera: event.camera });
  fill(node, {
    mark,
    what: what(event),
    time: moment(new Date(event.at)),
    camera: event.camera,
    detail: details.filter(Boolean).map((text) => ` · ${text}`).join(""),
  });
  return node;
}

function showHeld() {
  if (!pointing) list.prepend(...held.splice(0).reverse());
  while (list.children.length > count) list.lastElementChild.remove();
  const filtered = menus.camera.value || menus.type.value;
  const none = filtered ? "No event matches." : "Faces that enter and leave will be listed here.";
  byId("held").textContent = held.length ? `${held.length} new, held while you point` : "";
  byId("events-note").textContent = list.children.length ? "" : none;
  byId("older").hidden = list.children.length < count || count >= MOST;
}

export async function refreshEvents() {
  const query = () => ({ camera: menus.camera.value, type: menus.type.value, count });
  // The list starts afresh on a new day, so that yesterday's events get their date, and with a new sink worker,
  // which may bring another history, or end the visits that a crash left open.
  const key = () => JSON.stringify([query(), new Date().toDateString(), recorders]);
  const asked = key();
  const after = asked === shown?.key ? shown.cursor : "";
  const reply = await call(`events?${new URLSearchParams({ ...query(), after })}`).catch((error) => {
    shown = null; // what happens during an outage may be in the history alone
    throw error;
  });
  if (asked !== key()) return;
  shown = { key: asked, cursor: reply.cursor };
  const known = new Set([...list.children, ...held].map((node) => node.dataset.id));
  if (after) {
    held = [...held, ...reply.events.filter((event) => !known.has(event.id)).map(row)].slice(-count);
  } else {
    held = [];
    list.replaceChildren(...reply.events.map(row).reverse());
  }
  showHeld();
}

export function followPipeline({ cameras, workers }) {
  recorders = workers.filter((worker) => worker.stage === "sink").map((worker) => worker.id);
  const names = [...cameras.map((camera) => camera.name), ...[...list.children].map((node) => node.dataset.camera)];
  showMenu(menus.camera, names, menus.camera.value, "All cameras");
}

menus.type.append(...Object.keys(TYPES).map((type) => new Option(type.replace("_", " "), type)));
for (const menu of Object.values(menus)) menu.addEventListener("change", () => (count = PAGE));
byId("older").addEventListener("click", () => (count = Math.min(count + PAGE, MOST)));
list.addEventListener("pointerenter", () => (pointing = true));
list.addEventListener("pointerleave", () => (pointing = false));
