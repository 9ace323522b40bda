// Building elements, and messages.

export const $ = (selector) => document.querySelector(selector);
export const $$ = (selector) => [...document.querySelectorAll(selector)];
export const number = (value) => value.toLocaleString("en");
export const counted = (count, thing) => `${number(count)} ${thing}${count === 1 ? "" : "s"}`;
export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

// Children are appended as nodes or as text. Nothing on this page is ever parsed as HTML.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Fills a node again only if what it `shows` has changed, so that pictures, focus and the pointer's target stay put.
export function refill(node, shows, children) {
  const id = JSON.stringify(shows);
  if (node.shows === id) return;
  node.shows = id;
  node.replaceChildren(...children());
}

// Text that loses its start if it is too long, since the names of frames differ at their ends.
export const tail = (text, title = text) => html("span", { class: "tail", title }, html("bdi", {}, text));

let fading;
export function toast(text, kind = "") {
  $("#toast").textContent = text;
  Object.assign($("#toast"), { className: kind, hidden: false });
  clearTimeout(fading);
  fading = setTimeout(() => ($("#toast").hidden = true), kind ? 7000 : 2500);
}
