// Signs in, and then keeps every part of the page up to date.
import { lock, signIn } from "./access.js";
import { address, link } from "./address.js";
import { repeat, Unauthorised } from "./api.js";
import { refreshTiles, showCameras } from "./cameras.js";
import { byId, fill } from "./dom.js";
import { followAddress, refreshEnlarged, showEnlarged } from "./enlarged.js";
import { followPipeline, refreshEvents } from "./events.js";
import { duration, number, percent } from "./format.js";
import { readStatus, showError } from "./notices.js";
import { showPipeline } from "./pipeline.js";
import { refreshReview } from "./review.js";

let cameras = null;

function showTotals({ latency, dropped_share, used_memory_bytes }) {
  fill(byId("totals"), {
    cameras: `${cameras.filter((camera) => camera.up).length} of ${cameras.length}`,
    rate: number(cameras.reduce((total, camera) => total + camera.fps, 0)),
    latency: duration(latency?.p99_seconds),
    dropped: percent(dropped_share),
    memory: `${number(used_memory_bytes / 2 ** 20)} MiB`,
  });
}

function showView() {
  const { view, camera } = address();
  const reviewing = view === "review";
  byId("live").hidden = reviewing;
  byId("review").hidden = !reviewing;
  for (const [tab, current] of [["live", !reviewing], ["review", reviewing]]) {
    Object.assign(byId(`to-${tab}`), { href: link({ view: tab, ...(camera && { camera }) }), ariaCurrent: current });
  }
  document.title = [reviewing && "Review", camera, "facestream"].filter(Boolean).join(" · ");
  if (cameras) showEnlarged(cameras);
}

async function refreshStatus() {
  const status = await readStatus();
  cameras = status.cameras.map((camera) => ({ ...camera, up: camera.state === "up" }));
  if (!location.hash && cameras.length === 1) history.replaceState(null, "", link({ camera: cameras[0].name }));
  showTotals(status);
  showPipeline(status);
  showCameras(cameras);
  followPipeline(status);
  showView();
}

await signIn(showError);
document.body.classList.add("signed-in");
showView();
addEventListener("hashchange", () => {
  showView();
  followAddress();
  refreshReview();
});
repeat(refreshStatus, 1000, (error) => (error instanceof Unauthorised ? lock() : showError(error)));
repeat(refreshEnlarged, 50);
repeat(refreshTiles, 200);
repeat(refreshEvents, 700);
repeat(refreshReview, 30000);
