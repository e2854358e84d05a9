// Drawing masks and zones on the enlarged camera. Nothing is sent anywhere: the result is YAML to copy.
import { areasOf, drawAreas, fault, tinted, toYaml } from "./areas.js";
import { byId, element, fill, fromTemplate, place } from "./dom.js";

const NEAR_PX = 7; // a press that moves less is no drag, and corners that come closer are merged
const FACE_MARGIN = 0.2; // of a false face's side, since its box wanders a little
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const inside = (point) => point.map((value) => Math.round(clamp(value, 0, 1) * 1000) / 1000);
const rectangle = ([x0, y0], [x1, y1]) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1]].map(inside);
const lines = (areas) => toYaml(areas).split("\n").sort().join();

// The points moved together, as far as the picture's edges allow.
function moved(points, step) {
  const [dx, dy] = step.map((by, axis) => {
    const values = points.map((point) => point[axis]);
    return clamp(by, -Math.min(...values), 1 - Math.max(...values));
  });
  return points.map(([x, y]) => inside([x + dx, y + dy]));
}

export class Editor {
  #drafts = new Map(); // by camera, so that looking at another loses nothing
  #camera = null;
  #areas = null; // the open draft
  #chosen = null;
  #drawing = false; // the chosen area is still getting its corners
  #drag = null; // takes the pointer's place while it is pressed

  constructor(screen) {
    this.screen = screen;
    const { picture } = screen;
    picture.addEventListener("pointerdown", (event) => this.#press(event));
    picture.addEventListener("pointermove", (event) => this.#move(event));
    picture.addEventListener("lostpointercapture", () => (this.#drag = null));
    picture.addEventListener("keydown", (event) => this.#nudge(event));
    screen.layer("tracks").addEventListener("click", (event) => this.#mask(event.target.closest(".face").box));
    const buttons = {
      "set-up": () => (this.#areas ? this.#close() : this.#open()),
      "add-zone": () => this.#add({ kind: "zones", name: this.#freeName(), points: [] }),
      "add-mask": () => this.#add({ kind: "masks", points: [] }),
      reset: () => this.#open(areasOf(this.#camera)),
      copy: () => this.#copy(),
    };
    for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener("click", action);
    new ResizeObserver(() => this.#camera && this.#draw()).observe(picture);
  }

  showCamera(camera) {
    if (this.#areas && camera.name !== this.#camera.name) this.#close();
    this.#camera = camera;
    // The areas of a camera that is not up may be unknown, and YAML made without them would remove them.
    byId("set-up").disabled = !this.#areas && !camera.up;
    this.#areas ? this.#explain() : this.#draw();
  }

  // Backs out of one step, and says whether there was one.
  escape() {
    if (!this.#areas) return false;
    this.#drawing ? this.#remove(this.#chosen) : this.#close();
    return true;
  }

  #open(areas = this.#drafts.get(this.#camera.name) ?? areasOf(this.#camera)) {
    this.#areas = areas;
    this.#drafts.set(this.#camera.name, this.#areas);
    [this.#chosen, this.#drawing] = [null, false];
    this.#list();
  }

  #close() {
    this.#choose(null);
    if (this.#isInUse()) this.#drafts.delete(this.#camera.name);
    if (byId("editor").contains(document.activeElement)) byId("set-up").focus();
    this.#areas = null;
    this.#list();
  }

  #isInUse() {
    return lines(this.#areas) === lines(areasOf(this.#camera));
  }

  #freeName(count = 1) {
    return this.#areas.some((area) => area.name === `zone ${count}`) ? this.#freeName(count + 1) : `zone ${count}`;
  }

  // Choosing anything ends the drawing of an area, which is dropped if it has too few corners.
  #choose(area) {
    if (this.#drawing && this.#chosen.points.length < 3) this.#remove(this.#chosen);
    [this.#chosen, this.#drawing] = [this.#areas.includes(area) ? area : null, false];
  }

  #add(area) {
    this.#areas.push(area);
    this.#choose(area);
    this.#drawing = !area.points.length;
    this.#list();
  }

  #remove(area) {
    this.#areas.splice(this.#areas.indexOf(area), 1);
    if (area === this.#chosen) [this.#chosen, this.#drawing] = [null, false];
    this.#list();
  }

  #mask([x, y, width, height]) {
    if (!this.#areas) this.#open();
    const at = (share) => [x + share * width, y + share * height];
    this.#add({ kind: "masks", points: rectangle(at(-FACE_MARGIN), at(1 + FACE_MARGIN)) });
  }

  #point({ clientX, clientY }) {
    const { left, top, width, height } = this.screen.picture.getBoundingClientRect();
    return inside([(clientX - left) / width, (clientY - top) / height]);
  }

  #near([x0, y0], [x1, y1]) {
    const { clientWidth, clientHeight } = this.screen.picture;
    return Math.hypot((x1 - x0) * clientWidth, (y1 - y0) * clientHeight) < NEAR_PX;
  }

  #press(event) {
    if (!this.#areas || event.button || !event.isPrimary || event.target.closest(".face")) return;
    this.screen.picture.setPointerCapture(event.pointerId);
    this.#drag = this.#grab(event.target, this.#point(event));
    this.#draw();
  }

  #move(event) {
    if (!this.#drag || !event.isPrimary) return;
    this.#drag(this.#point(event));
    this.#draw();
  }

  // Starts whatever a press on this target means, and returns what dragging from there does.
  #grab(target, start) {
    const [area, points] = [this.#chosen, this.#chosen?.points];
    const { corner, edge } = target;
    if (this.#drawing && corner !== undefined) {
      if (points.length >= 3) this.#choose(area);
      return null;
    }
    if (this.#drawing && !points.length) {
      area.points = [start];
      return (at) => {
        this.#drawing = this.#near(start, at);
        area.points = this.#drawing ? [start] : rectangle(start, at);
      };
    }
    if (this.#drawing || edge !== undefined) {
      const insert = (at) => (area.points = points.toSpliced(this.#drawing ? points.length : edge + 1, 0, at));
      insert(start);
      return insert;
    }
    if (corner !== undefined) {
      const others = points.toSpliced(corner, 1);
      const merges = (at) => others.length >= 3 && others.some((other) => this.#near(other, at));
      return (at) => (area.points = merges(at) ? others : points.with(corner, at));
    }
    this.#choose(target.area);
    const whole = target.area?.points;
    if (!whole) return null;
    return (at) => {
      target.area.points = this.#near(start, at) ? whole : moved(whole, [at[0] - start[0], at[1] - start[1]]);
    };
  }

  #nudge(event) {
    const { corner } = event.target;
    if (corner === undefined || !(event.key in ARROWS)) return;
    event.preventDefault();
    const [point] = moved([this.#chosen.points[corner]], ARROWS[event.key].map((sign) => sign * 0.005));
    this.#chosen.points = this.#chosen.points.with(corner, point);
    this.#draw();
    this.screen.layer("handles").children[corner].focus();
  }

  // Of the ways to copy, only this one works on a page that comes over plain HTTP.
  #copy() {
    byId("yaml").select();
    byId("copy").textContent = document.execCommand("copy") ? "Copied" : "Now press Ctrl+C";
  }

  #list() {
    const rows = (this.#areas ?? []).map((area) => {
      const row = Object.assign(tinted(fromTemplate("area"), area, this.#areas), { area });
      const [name, remove] = row.children;
      row.className = area.kind;
      Object.assign(name, { value: area.name ?? "mask", readOnly: area.kind === "masks" });
      name.addEventListener("focus", () => {
        if (area !== this.#chosen) this.#choose(area);
        this.#draw();
      });
      name.addEventListener("input", () => {
        area.name = name.value.replace(/\p{Cc}/gu, " ").trim();
        this.#draw();
      });
      remove.addEventListener("click", () => {
        this.#remove(area);
        byId("add-zone").focus();
      });
      return row;
    });
    byId("areas").replaceChildren(...rows);
    byId("editor").hidden = !this.#areas;
    byId("set-up").ariaExpanded = Boolean(this.#areas);
    this.#draw();
  }

  #draw() {
    drawAreas(this.screen, this.#areas ?? areasOf(this.#camera));
    const points = this.#chosen?.points ?? [];
    const corners = points.map((point, corner) =>
      Object.assign(place(element("button", "corner"), point), { corner, ariaLabel: `Corner ${corner + 1}` }),
    );
    const edges = (this.#drawing ? [] : points).map(([x, y], edge) => {
      const [nextX, nextY] = points[(edge + 1) % points.length];
      return Object.assign(place(element("span", "edge"), [(x + nextX) / 2, (y + nextY) / 2]), { edge });
    });
    this.screen.layer("handles").replaceChildren(...corners, ...edges);
    this.screen.picture.classList.toggle("drawing", this.#drawing);
    if (!this.#areas) return;
    for (const row of byId("areas").children) row.classList.toggle("chosen", row.area === this.#chosen);
    byId("yaml").value = toYaml(this.#areas);
    byId("copy").textContent = "Copy";
    this.#explain();
  }

  #explain() {
    const wrong = fault(this.#areas);
    const where = `under “${this.#camera.name}” in pipeline.yaml`;
    const paste = `Not in use yet. Paste these lines ${where}, in place of its masks and zones.`;
    byId("copy").disabled = Boolean(wrong);
    byId("editor").dataset.step = this.#drawing ? "drawing" : this.#chosen ? "adjusting" : "choosing";
    fill(byId("editor"), { verdict: wrong ?? (this.#isInUse() ? "The camera is using these areas." : paste) });
  }
}
