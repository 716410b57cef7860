// Building and updating elements. Text only ever becomes a text node, never markup.

export const $ = (selector) => document.querySelector(selector);

const isAbsent = (value) => value == null || value === false;

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (!isAbsent(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => !isAbsent(child)));
  return element;
}

export function el(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Give `parent` these children, changing only what differs, so focus and selection survive. */
export function show(parent, ...children) {
  patchChildren(parent, el("div", {}, children));
}

function patchChildren(shown, wanted) {
  const children = [...wanted.childNodes];
  while (shown.childNodes.length > children.length) shown.lastChild.remove();
  children.forEach((child, index) => {
    const old = shown.childNodes[index];
    if (!old) shown.append(child);
    else if (old.nodeName !== child.nodeName) old.replaceWith(child);
    else if (!old.isEqualNode(child)) patch(old, child);
  });
}

function patch(shown, wanted) {
  if (shown.nodeType === Node.TEXT_NODE) {
    shown.textContent = wanted.textContent;
    return;
  }
  const value = wanted.value;
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const attribute of wanted.attributes) shown.setAttribute(attribute.name, attribute.value);
  patchChildren(shown, wanted);
  if (shown.matches("input, select") && !shown.matches(":focus")) shown.value = value;
}
