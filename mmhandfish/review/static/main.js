// Every action, with its keys. A button runs the action that its data-action names.

import { decide, decideRest, edit, finish, join, nextClass, relabel, split, step } from "./deciding.js";
import { chooseClass, play, showExports } from "./dialogs.js";
import { PLAIN, adjust, display, nextColour, toggleMenu } from "./display.js";
import { $, html, toast } from "./dom.js";
import { keyboard, takeCandidate, viewer } from "./editor.js";
import * as go from "./navigation.js";
import "./panel.js";
import { job, post } from "./server.js";
import { absorb, act, chosen, idle, inList, place, poll, state } from "./state.js";

const ARROWS = ["←", "→", "↑", "↓"];
const queue = () => (state.status.upcoming === null ? "unchecked" : "upcoming");
const views = () => [
  queue(),
  "yes",
  "unsure",
  "no",
  ...(job.kind === "scan" ? ["sightings", "frames", "count"] : [null, "frames"]),
];

function digit(key) {
  if (state.open && !$("#candidates").parentNode.hidden) return takeCandidate(key - 1);
  return views()[key - 1] && go.show(views()[key - 1]);
}

function enter(key, time) {
  if (keyboard.on()) return keyboard.click(key !== "Enter");
  if (place.view === "count") return go.search();
  return state.open ? place.view === "unchecked" && decide("yes", time) : go.openCursor();
}

async function judge(key, time) {
  const [index, verdict] = key.split(" ");
  place.at = Number(index);
  await decide(verdict, time, false);
}

async function useTool(tool) {
  place.tool = tool;
  if (!state.open) await go.openCursor();
}

// `repeats` lets a key that is held down act again. `run` gets the key, and the time at which it was pressed.
const actions = {
  yes: { keys: ["Y"], help: "Yes, it is this animal", run: (_, time) => decide("yes", time) },
  no: { keys: ["N"], help: "No", run: (_, time) => decide("no", time) },
  unsure: { keys: ["U"], help: "Unsure", run: (_, time) => decide("unsure", time) },
  rest: {
    keys: ["R", "⇧Y"],
    help: "Reject, or confirm, the rest of this page, and turn it",
    run: (key, time) => decideRest(key === "R" ? "no" : "yes", time),
  },
  undo: { keys: ["Z"], help: "Undo this tab's last step", run: () => step(false) },
  redo: { keys: ["⇧Z"], help: "Redo it", run: () => step(true) },
  move: {
    keys: ARROWS,
    help: "Move. In a frame, ← → show its neighbours and ↑ ↓ follow the list",
    run: go.arrow,
    repeats: true,
  },
  turn: { keys: ["PageUp", "PageDown"], help: "Turn the page", run: go.turn, repeats: true },
  ends: { keys: ["Home", "End"], help: "The start of the list, or the first without a verdict", run: go.toEnd },
  open: { keys: ["Space"], help: "Open the frame, and go back", run: go.toggleFrame },
  close: { keys: ["Esc"], run: () => ($("#display").hidden ? go.close() : toggleMenu(false)) },
  digit: {
    keys: [..."123456789"],
    shown: ["1", "…", "9"],
    help: "Go to a list, or take one of the model's outlines",
    run: digit,
  },
  tool: { keys: ["A", "D", "O"], help: "Click to add, draw a box, or refine the outline", run: useTool },
  box: { keys: ["B"], help: "Choose the frame's next mark", run: go.nextBox },
  pointer: { keys: ["K"], help: "A pointer for the keyboard: arrows move it, and Enter clicks", run: keyboard.toggle },
  enter: { keys: ["Enter", "⇧Enter"], run: enter },
  nudge: {
    keys: ARROWS.map((key) => `⇧${key}`),
    shown: ["⇧ arrows"],
    help: "Move the chosen box",
    run: go.arrow,
    repeats: true,
  },
  resize: {
    keys: ARROWS.map((key) => `Alt${key}`),
    shown: ["Alt arrows"],
    help: "Resize it",
    run: go.arrow,
    repeats: true,
  },
  restore: { keys: ["M"], help: "Go back to the model's box and outline", run: (_, time) => edit("restore", time) },
  delete: {
    keys: ["Delete", "Backspace"],
    shown: ["Del"],
    help: "Delete the mark",
    run: (_, time) => edit("delete", time),
  },
  nextClass: {
    keys: ["C"],
    help: "Give the next class to the mark, and to new ones",
    run: (_, time) => nextClass(time),
  },
  newClass: { keys: ["⇧C"], help: "Add or rename a class", run: chooseClass },
  finish: { keys: ["F"], help: "Every animal in this frame is marked", run: (_, time) => finish(time) },
  alike: { keys: ["L"], help: "More like this", run: go.showAlike },
  join: { keys: ["J"], help: "Join two sightings: press it on each", run: () => job.kind === "scan" && join() },
  split: { keys: ["S"], help: "Split this frame off its sighting", run: () => job.kind === "scan" && split() },
  play: { keys: ["P"], help: "Play the track", run: () => play(chosen()) },
  train: {
    keys: job.kind === "file" ? ["T"] : [],
    help: job.kind === "file" && "Find more",
    run: async () => absorb(await post("train")),
  },
  export: { keys: ["X"], help: job.kind === "scan" && "Export or push the confirmed animals", run: showExports },
  zoom: {
    keys: ["+", "-", "="],
    shown: ["+", "-"],
    help: "Zoom the frame, or resize the crops",
    run: go.zoom,
    repeats: true,
  },
  fit: { keys: ["0"], help: "Fit the frame", run: () => state.open && viewer.fit() },
  brightness: {
    keys: ["[", "]"],
    help: "Darker, brighter",
    run: (key) => adjust("brightness", key === "]" ? 0.1 : -0.1),
    repeats: true,
  },
  contrast: {
    keys: [",", "."],
    help: "Less contrast, more",
    run: (key) => adjust("contrast", key === "." ? 0.1 : -0.1),
    repeats: true,
  },
  enhance: { keys: ["E"], help: "Colour: original, Fusion or RD", run: () => toast(nextColour()) },
  hide: { keys: ["H"], help: "Hide or show the marks", run: () => document.body.classList.toggle("bare") },
  help: { keys: ["?"], help: "This list", run: () => $("#help").showModal() },
  view: { run: go.show },
  search: { run: go.search },
  judge: { run: judge },
  go: { run: (at) => go.goTo(Number(at)) },
  visit: { run: (number) => go.visit(Number(number)) },
  candidate: { run: (key) => takeCandidate(key - 1) },
  display: { run: () => toggleMenu() },
  copy: { run: () => navigator.clipboard.writeText(job.fit).then(() => toast("Copied")) },
  plain: { run: () => display(PLAIN) },
  stop: { run: async () => absorb(await post("stop")) },
};

const NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };
const actionOf = (key) => Object.values(actions).find(({ keys }) => keys?.includes(key));

// The key's name in `actions`; null for one that belongs to the browser or to the control that has the focus.
function keyOf(event) {
  let key = NAMES[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  const typing = event.target.matches("[type=range]") ? ARROWS.includes(key) : event.target.matches("input, select");
  if ($("dialog[open]") || (typing && key !== "Esc")) return null;
  if (event.target.matches("button:focus-visible") && ["Space", "Enter"].includes(key)) return null;
  if (event.shiftKey && actionOf(`⇧${key}`)) key = `⇧${key}`;
  if (event.getModifierState("AltGraph")) return key;
  if (event.ctrlKey || event.metaKey) return { Z: "Z", "⇧Z": "⇧Z", Y: "⇧Z" }[key];
  return event.altKey ? state.open && `Alt${key}` : key;
}

addEventListener("keydown", (event) => {
  const key = keyOf(event);
  const action = actionOf(key);
  if (!action) return;
  event.preventDefault();
  if (key === "Esc" && event.target.matches("input:not([type=range]), select")) return event.target.blur();
  // A key that is held down never decides twice, and never runs ahead of the pictures.
  if (!event.repeat || (action.repeats && idle())) act((time) => action.run(key, time));
});

// The second click of a double click does nothing, except on a crop, which it opens.
addEventListener("click", ({ target, detail }) => {
  const [button, tile] = [target.closest("button"), target.closest(".tile")];
  const { action, key } = button?.dataset ?? {};
  if (action) button.blur(); // so that Space and Enter keep their meaning
  if (action && (detail < 2 || (detail > 2 && actions[action].repeats))) act((time) => actions[action].run(key, time));
  if (!tile || button) return;
  const index = Number(tile.dataset.index);
  act(() => {
    if (inList()) place.at = index;
    else place.cursor = state.sheet.start + index;
    return (detail > 1 || !inList()) && go.openCursor();
  });
});

// A list that was opened with the keyboard counts as chosen from when Enter is pressed or the focus leaves it.
function onChoice(selector, run) {
  const control = $(selector);
  let typed, changed;
  function commit() {
    const { value } = control;
    if (changed) act(() => run(value));
    changed = false;
  }
  control.addEventListener("pointerdown", () => (typed = false));
  control.addEventListener("keydown", ({ key }) => {
    typed = key !== "Enter";
    if (!typed) setTimeout(() => control.blur());
  });
  control.addEventListener("change", () => {
    changed = true;
    if (typed) return;
    commit();
    control.blur();
  });
  control.addEventListener("blur", commit);
}
onChoice("#filter", (label) => {
  place.filter = label;
  return go.show(place.view);
});
onChoice("#adding", (label) => (label ? (place.adding = label) : chooseClass()));
onChoice("#label", (label) => relabel(label || null));
onChoice("#goto", (number) => go.goToFrame(Math.round(number) - 1));

const row = ({ keys, shown = keys, help }) => [
  html("dt", {}, ...shown.map((key) => html("kbd", {}, key))),
  html("dd", {}, help),
];
$("#keys").append(
  ...Object.values(actions)
    .filter(({ help }) => help)
    .flatMap(row),
);

act(go.resume);
setInterval(poll, 1200);
addEventListener("focus", poll);
