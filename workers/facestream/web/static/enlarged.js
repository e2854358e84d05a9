// The enlarged camera: the one that the address names.
import { address, link } from "./address.js";
import { tileOf } from "./cameras.js";
import { byId } from "./dom.js";
import { Editor } from "./editor.js";
import { refresh, Screen } from "./screen.js";

const GONE = { state: "gone", detail: "There is no camera of this name. Was it removed?", masks: [], zones: {} };

const panel = byId("enlarged");
const screen = new Screen(panel);
const editor = new Editor(screen);
let inSight = false;
let opener = null;

export function showEnlarged(cameras) {
  const { camera: name } = address();
  panel.hidden = name === undefined;
  if (panel.hidden) return screen.clear();
  const camera = cameras.find((each) => each.name === name) ?? { ...GONE, name };
  screen.showCamera(camera);
  editor.showCamera(camera);
}

// The keyboard's focus follows a camera that opens, and returns when it closes.
export function followAddress() {
  if (byId("live").hidden) return;
  if (panel.hidden) return (opener?.isConnected ? opener : tileOf(screen.camera?.name))?.focus();
  panel.focus({ preventScroll: true });
  panel.scrollIntoView({ block: "nearest" });
}

export async function refreshEnlarged() {
  if (inSight && !panel.hidden && screen.camera.state !== GONE.state) await refresh([screen], true);
}

function close() {
  location.hash = link({ view: "live" });
}

new IntersectionObserver((entries) => (inSight = entries.at(-1).isIntersecting)).observe(panel);
byId("live").addEventListener("click", (event) => {
  const pressed = event.target.closest("a");
  opener = pressed ?? opener;
  if (pressed?.hash === location.hash) followAddress(); // it is open already, but perhaps out of sight
});
byId("close").addEventListener("click", close);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && panel.offsetParent && !event.target.matches("select") && !editor.escape()) close();
});
