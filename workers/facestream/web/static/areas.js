// A camera's masks and zones, drawn and as YAML. An area is {kind: "masks" or "zones", name, points}.
import { element, place, shape } from "./dom.js";

export const areasOf = ({ masks, zones }) => [
  ...masks.map((points) => ({ kind: "masks", points })),
  ...Object.entries(zones).map(([name, points]) => ({ kind: "zones", name, points })),
];

const only = (kind, areas) => areas.filter((area) => area.kind === kind);

// Each zone has a colour of its own, which its name shares.
export function tinted(node, area, areas) {
  const hue = 260 - 77 * only("zones", areas).indexOf(area);
  if (area.kind === "zones") node.style.setProperty("--tint", `hsl(${hue} 95% 76%)`);
  return node;
}

export function drawAreas(screen, areas) {
  for (const kind of ["masks", "zones"]) {
    const polygon = (area) => Object.assign(shape("polygon", { points: area.points.join(" ") }), { area });
    screen.layer(kind).replaceChildren(...only(kind, areas).map((area) => tinted(polygon(area), area, areas)));
  }
  const corner = (points) => points.reduce((a, b) => (b[0] + b[1] < a[0] + a[1] ? b : a));
  const labels = only("zones", areas)
    .filter((zone) => zone.points.length)
    .map((zone) => tinted(place(element("span", "label", zone.name), corner(zone.points)), zone, areas));
  screen.layer("names").replaceChildren(...labels);
  if (screen.picture.offsetParent) spread(labels, screen.picture);
}

// Moves each label into the picture, and then down, or on from the top, until it covers no other.
function spread(labels, { clientWidth, clientHeight }) {
  const taken = [];
  for (const label of labels) {
    const { offsetWidth: width, offsetHeight: height } = label;
    const left = Math.min(label.offsetLeft, clientWidth - width);
    let top = Math.min(label.offsetTop, clientHeight - height);
    const covers = (it) => left < it.right && it.left < left + width && top < it.bottom && it.top < top + height;
    for (let tries = 0, other; tries < labels.length && (other = taken.find(covers)); tries++) {
      top = other.bottom + height <= clientHeight ? other.bottom : 0;
    }
    taken.push({ left, top, right: left + width + 1, bottom: top + height + 1 });
    place(label, [left / clientWidth, top / clientHeight]);
  }
}

// Why pipeline.yaml would refuse these areas, if it would.
export function fault(areas) {
  const names = only("zones", areas).map((zone) => zone.name);
  if (names.some((name) => !name.trim())) return "Give every zone a name.";
  if (new Set(names).size < names.length) return "Two zones have the same name.";
  if (areas.some(({ points }) => new Set(points.map(String)).size < 3)) return "An area needs three corners.";
}

// Indented to stand under the camera's name. A JSON string is a YAML string; odd spaces are made visible.
export function toYaml(areas) {
  const escaped = (space) => `\\u${space.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const quoted = (name) => JSON.stringify(name).replace(/[^\S ]/g, escaped);
  const key = (name) => (/^[a-z][\w-]*( [\w-]+)*$/i.test(name) ? name : quoted(name));
  const list = (points) => JSON.stringify(points).replaceAll(",", ", ");
  const masks = only("masks", areas).map(({ points }) => `\n      - ${list(points)}`);
  const zones = only("zones", areas).map(({ name, points }) => `\n      ${key(name)}: ${list(points)}`);
  return `    masks:${masks.join("") || " []"}\n    zones:${zones.join("") || " {}"}\n`;
}
