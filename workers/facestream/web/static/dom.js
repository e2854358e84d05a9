// Text reaches the page only through textContent, so a camera's name can never become markup.

export const byId = (id) => document.getElementById(id);

export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

export function fill(root, texts) {
  for (const [field, text] of Object.entries(texts)) {
    const node = root.querySelector(`[data-field="${field}"]`);
    if (node.textContent !== String(text)) node.textContent = text;
  }
}

export function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

export function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

// Puts a node at a point, or over a box, given in shares of its parent.
export function place(node, [left, top, width, height]) {
  for (const [side, share] of Object.entries({ left, top, width, height })) {
    if (share !== undefined) node.style[side] = `${share * 100}%`;
  }
  return node;
}

// Gives a parent one child for each text. An unchanged list is left alone, so that an open menu stays open.
export function showList(parent, texts, child) {
  const key = JSON.stringify(texts);
  if (parent.shown !== key) parent.replaceChildren(...texts.map(child));
  parent.shown = key;
}

// Offers names in a menu, whose empty choice is called `all`. The chosen name stays, even if it is gone.
export function showMenu(select, names, chosen, all) {
  const values = [...new Set([...names, chosen])].filter(Boolean).sort(order);
  showList(select, all ? ["", ...values] : values, (value) => new Option(value || all, value));
  if (select.value !== chosen) select.value = chosen;
}

export const order = new Intl.Collator(undefined, { numeric: true }).compare;
