// One camera's caption, and its picture with the layers on top. All coordinates run from 0 to 1.
import { call } from "./api.js";
import { element, fill, fromTemplate, place, shape } from "./dom.js";
import { moment, number, percent } from "./format.js";

// A camera is searched only a few times a second; without this, what a search found would flicker.
const SEARCH_SHOWN_MS = 700;

const rectangle = ([x, y, width, height], more) => shape("rect", { x, y, width, height, ...more });

// Asks for the screens' next pictures, and shows them.
export async function refresh(screens, large) {
  if (!screens.length) return;
  const wishes = screens.map(({ camera, view }) => ({ camera: camera.name, large, seen: view?.key }));
  const views = await call("views", wishes);
  await Promise.all(views.map((view, index) => view && screens[index].show(wishes[index].camera, view)));
}

export class Screen {
  camera = null;
  view = null;
  #faces = new Map(); // by track. A face keeps its node from picture to picture, so that it can be clicked.
  #shownAt = 0;
  #searchedAt = 0;

  constructor(root) {
    this.root = root;
    this.frame = root.querySelector(".screen");
    this.picture = this.frame.appendChild(fromTemplate("picture"));
  }

  layer(name) {
    return this.picture.querySelector(`.${name}`);
  }

  clear() {
    this.view = null;
    this.picture.hidden = true;
    this.picture.querySelector("img").removeAttribute("src");
    this.#showFaces([]);
    this.#searchedAt = 0;
  }

  showCamera(camera) {
    const renamed = camera.name !== this.camera?.name;
    this.camera = camera;
    if (this.view && (renamed || !this.#isCurrent(this.view))) this.clear();
    const dropping = camera.up && camera.dropped_share > 0;
    const rate = `${number(camera.fps ?? 0)} fps${dropping ? `, ${percent(camera.dropped_share)} dropped` : ""}`;
    this.root.dataset.state = dropping ? "dropping" : camera.state;
    fill(this.root, { name: camera.name, note: camera.up ? rate : camera.state });

    // A picture that no longer moves must not pass for a live one, but a slow camera is not late.
    const late = Date.now() - this.#shownAt > Math.max(3000, 2500 / (camera.received_fps || 1));
    const waiting = this.view ? `no picture since ${moment(new Date(this.#shownAt))}` : "waiting for a picture";
    this.frame.classList.toggle("stale", !this.view || late);
    this.frame.dataset.message = camera.up ? waiting : camera.detail || camera.state;
  }

  // A camera's epoch grows whenever its source is opened again, and that may be another source.
  #isCurrent(view) {
    return this.camera.up && view.epoch >= this.camera.epoch;
  }

  async show(name, view) {
    const image = Object.assign(new Image(), { alt: "", draggable: false, src: `data:image/jpeg;base64,${view.jpeg}` });
    await image.decode(); // so that the picture and its boxes change together
    if (name !== this.camera.name || !this.#isCurrent(view)) return;
    this.view = view;
    this.#shownAt = Date.now();
    this.picture.querySelector("img").replaceWith(image);
    this.picture.style.setProperty("--shape", image.naturalWidth / image.naturalHeight);
    this.picture.hidden = false;
    this.frame.classList.remove("stale");
    this.#showFaces(view.faces, view.source_size);
    if (view.layers) this.#showLayers(view);
  }

  #showFaces(faces, [width] = []) {
    const before = this.#faces;
    this.#faces = new Map(faces.map(({ track }) => [track, before.get(track) ?? fromTemplate("face")]));
    for (const [track, node] of before) if (!this.#faces.has(track)) node.remove();
    for (const { box, track, score } of faces) {
      const node = Object.assign(place(this.#faces.get(track), box), { box });
      node.classList.toggle("high", box[1] < 0.1);
      node.classList.toggle("right", box[0] > 0.7);
      fill(node, { track: `#${track}`, score: ` ${score.toFixed(2)}`, size: ` · ${Math.round(box[2] * width)} px` });
      if (!node.parentNode) this.layer("tracks").append(node);
    }
  }

  #showLayers({ layers: { changed, region, candidates, verified }, min_face_px, source_size: [width, height] }) {
    Object.assign(this.layer("min-face").style, {
      width: `${(100 * min_face_px) / width}%`,
      height: `${(100 * min_face_px) / height}%`,
    });
    this.layer("min-face").replaceChildren(element("span", "label", `min_face: ${number(min_face_px)} px`));
    if (region) this.#searchedAt = this.#shownAt;
    if (!region && this.#shownAt - this.#searchedAt < SEARCH_SHOWN_MS) return;
    const outline = region ? [rectangle(region, { class: "region" })] : [];
    this.layer("changed").replaceChildren(...changed.map((box) => rectangle(box)), ...outline);
    this.layer("candidates").replaceChildren(...candidates.map((box) => rectangle(box)));
    this.layer("verified").replaceChildren(...verified.map((box) => rectangle(box)));
  }
}
