// The grid of cameras. Pictures are asked for only for tiles that are in sight.
import { address, link } from "./address.js";
import { byId, fromTemplate, order } from "./dom.js";
import { refresh, Screen } from "./screen.js";

const MAX_TILES_WATCHED = 48; // the server's limit
const alike = new Intl.Collator("en", { sensitivity: "base" }).compare;

const tiles = new Map(); // each camera's Screen, by name
const inSight = new WeakSet();
const sight = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) inSight[isIntersecting ? "add" : "delete"](target);
});

export const tileOf = (name) => tiles.get(name)?.root;

// Whether the name holds the text, whatever their case and accents.
function holds(...both) {
  const [name, text] = both.map((each) => each.normalize().toUpperCase());
  return name.split("").some((_, start) => alike(name.slice(start, start + text.length), text) === 0);
}

function filter() {
  const text = byId("filter").value.trim();
  let shown = 0;
  for (const [name, { root, camera }] of tiles) {
    root.hidden = !holds(name, text) || (byId("only-down").checked && camera.up);
    shown += !root.hidden;
  }
  byId("camera-count").textContent = shown === tiles.size ? shown : `${shown} of ${tiles.size}`;
  byId("no-cameras").hidden = shown > 0;
  byId("no-cameras").textContent = tiles.size ? "No camera matches." : "No cameras yet. Add one to pipeline.yaml.";
}

// The other tiles are not touched: one that is moved loses the focus.
function addTile(name) {
  const root = Object.assign(fromTemplate("tile"), { href: link({ camera: name }) });
  const after = [...byId("grid").children].find((other) => order(other.dataset.name, name) > 0);
  root.dataset.name = name;
  byId("grid").insertBefore(root, after ?? null);
  sight.observe(root);
  tiles.set(name, new Screen(root));
}

export function showCameras(cameras) {
  const names = new Set(cameras.map((camera) => camera.name));
  for (const [name, { root }] of tiles) {
    if (names.has(name)) continue;
    sight.unobserve(root);
    root.remove();
    tiles.delete(name);
  }
  for (const camera of cameras) {
    if (!tiles.has(camera.name)) addTile(camera.name);
    tiles.get(camera.name).showCamera(camera);
  }
  byId("grid").classList.toggle("dense", tiles.size > 24);
  markChosen();
  filter();
}

function markChosen() {
  const { camera } = address();
  for (const [name, { root }] of tiles) root.classList.toggle("chosen", name === camera);
}

export function refreshTiles() {
  const watched = [...tiles.values()].filter(({ root }) => inSight.has(root));
  return refresh(watched.slice(0, MAX_TILES_WATCHED), false);
}

addEventListener("hashchange", markChosen);
byId("only-down").addEventListener("change", filter);
byId("filter").addEventListener("input", filter);
byId("filter").addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  event.stopPropagation();
  byId("filter").value = "";
  filter();
});
