// What both pages share: requests, the queue of actions, keys, messages and building elements.

export const $ = (selector) => document.querySelector(selector);
export const number = (value) => value.toLocaleString("en");
export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

// Children are appended as nodes or as text. Nothing on these pages is ever parsed as HTML.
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

export const job = await (await fetch("/api/job")).json();
document.title = `${job.title} · mmhandfish review`;
$("#title").textContent = job.title;

// These last as long as the tab, through reloads.
export const remembered = JSON.parse(sessionStorage.getItem(job.id)) ?? { tab: crypto.randomUUID(), enhance: "" };
export const remember = (values) => sessionStorage.setItem(job.id, JSON.stringify(Object.assign(remembered, values)));
remember({});

export function address(path, query = {}) {
  return `/api/${job.id}/${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value != null))}`;
}

async function request(url, options) {
  const response = await fetch(url, options).catch(() => null);
  $("#offline").hidden = response !== null;
  if (!response) throw new Error("the server does not answer");
  if (response.status === 404) location.reload(); // another job, or a new scan, has this port now
  const answer = await response.json().catch(() => ({ detail: response.statusText }));
  if (!response.ok) throw new Error(answer.detail[0]?.msg ?? answer.detail);
  return answer;
}
export const get = (path, query) => request(address(path, query));
export const post = (path, body = {}, query = {}) =>
  request(address(path, { tab: remembered.tab, ...query }), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

let fading;
export function toast(text, kind = "") {
  Object.assign($("#toast"), { textContent: text, className: kind, hidden: false });
  clearTimeout(fading);
  fading = setTimeout(() => ($("#toast").hidden = true), kind ? 7000 : 2200);
}

// Actions run one at a time, in the order of the keys, so a fast typist's verdicts land on the right animals.
let queue = Promise.resolve();
let waiting = 0;
export function act(action) {
  document.body.ariaBusy = ++waiting > 0;
  queue = queue
    .then(() => action())
    .catch((error) => toast(`Not done: ${error.message}`, "error"))
    .then(() => (document.body.ariaBusy = --waiting > 0));
}

// Shows what another tab decided, and notices when the server stops or returns.
export function watch(revision, refresh) {
  async function check() {
    if (!document.hidden && (await get("revision").catch(revision)) !== revision()) act(refresh);
  }
  setInterval(check, 1500);
  addEventListener("focus", check);
}

const ENHANCEMENTS = { "": "Original colour", fusion: "Enhanced: Fusion", rd: "Enhanced: RD" };

// `own` maps names to {keys, run, help, repeats}. A button runs the action that its data-action names.
export function bind(own, redraw) {
  const nameColour = () => ($("#colour").textContent = ENHANCEMENTS[remembered.enhance]);
  const actions = {
    ...own,
    enhance: {
      keys: ["E"],
      help: "Colour: original, Fusion or RD",
      run() {
        const methods = Object.keys(ENHANCEMENTS);
        remember({ enhance: methods[(methods.indexOf(remembered.enhance) + 1) % methods.length] });
        nameColour();
        return redraw();
      },
    },
    hide: { keys: ["H"], help: "Hide or show the marks", run: () => document.body.classList.toggle("bare") },
    help: { keys: ["?"], help: "This list", run: () => $("#help").showModal() },
  };
  nameColour();
  const names = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };
  addEventListener("keydown", (event) => {
    const key = names[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key);
    if ($("dialog[open]") || event.altKey || ((event.ctrlKey || event.metaKey) && (key !== "Z" || event.shiftKey))) return;
    if (event.target.matches("button:focus-visible, select") && ["Space", "Enter", "↑", "↓"].includes(key)) return;
    const action = Object.values(actions).find(({ keys }) => keys.includes(key));
    if (!action) return;
    event.preventDefault();
    // A key that is held down never decides twice, and never runs ahead of the pictures.
    if (!event.repeat || (action.repeats && !waiting)) act(() => action.run(key));
  });
  addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (event.detail) button?.blur(); // so that Space and Enter keep their meaning after a click
    if (button?.dataset.action) act(() => actions[button.dataset.action].run(button.dataset.key));
  });
  const row = ({ keys, help }) =>
    html("tr", {}, html("td", {}, ...keys.map((key) => html("kbd", {}, key))), html("td", {}, help));
  $("#keys").prepend(...Object.values(actions).filter(({ help }) => help).map(row));
}

// Fills the buttons that choose which part of the list is shown.
export function showFilters(counts, chosen) {
  for (const button of document.querySelectorAll("[data-action=filter]")) {
    button.ariaPressed = button.dataset.key === chosen;
    button.querySelector("b").textContent = number(counts[button.dataset.key] ?? 0);
  }
}
