// Makes elements, and brings the page up to date with them. Text only ever enters as text nodes.

/** @returns {any} */
export const byId = (id) => document.getElementById(id);

const isShown = (child) => child !== null && child !== undefined && child !== false;

function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (isShown(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(isShown));
  return element;
}

export const html = (tag, attributes, ...children) =>
  furnish(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE || old.id !== fresh.id) {
    old.replaceWith(fresh);
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  patchChildren(old, [...fresh.childNodes]);
}

function patchChildren(parent, children) {
  const old = [...parent.childNodes];
  children.forEach((child, i) => i < old.length ? patch(old[i], child) : parent.append(child));
  old.slice(children.length).forEach((child) => child.remove());
}

// Changes only what differs, so that the focus, typed text and a selection outlast a refresh.
export function fill(id, ...children) {
  patchChildren(byId(id), [...html("div", {}, children).childNodes]);
}
