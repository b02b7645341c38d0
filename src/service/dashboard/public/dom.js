// Everything on the page is built here, and a string only ever becomes a text node.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export function shape(tag, attributes, ...children) {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function fill(id, ...children) {
  byId(id).replaceChildren(...children);
}

/** One entry of a `<dl>`. */
export function figure(label, value, className) {
  return element('div', className, element('dt', '', label), element('dd', '', value));
}

/** `tone` is `good`, `warn`, `bad` or `idle`. The words say the same as the colour. */
export function badge(text, tone) {
  return element('span', `badge ${tone}`, text);
}

export function bar(fraction) {
  const node = element('span', 'bar');
  node.style.setProperty('--fraction', fraction);
  return node;
}
