// What the model is asked. Its answers come in their own time, and no decision waits for them.

import { toast } from "./dom.js";
import { centre, hull } from "./pictures.js";
import { post } from "./server.js";
import { absorb, act, busy, draw, save, seen, state } from "./state.js";

const PAUSE = 250; // ms that a mark must stay chosen before the model is set to work on it

export const candidates = new Map(); // by a mark's key: {shapes} or {problem}
export const asked = new Map(); // by a mark's key: the clicks that the model is answering
export const model = { working: 0, loaded: false };

// One request at a time, which leaves the browser a connection for decisions.
let line = Promise.resolve();
function inTurn(work) {
  model.working++;
  line = line.then(work).finally(() => (model.working--, draw()));
  return busy(line);
}

let warmed;
export function warmUp() {
  warmed ??= line = line.then(() => post("prepare").catch(() => {})).then(() => (model.loaded = true));
}

// Gives a mark that was stored as a point or a box its outline.
export function complete({ key }) {
  inTurn(async () => {
    try {
      const { shapes } = await post("complete", { key });
      if (shapes?.length) candidates.set(key, { shapes });
      await act(async () => absorb(await post("marks", { keys: [key] })));
    } catch (error) {
      toast(`Saved without an outline: ${error.message}`, "error");
    }
  });
}

// Once a mark has stayed chosen: the model's outlines for its click, and the view for further clicks.
let resting, prepared;
export function prepare(mark, stillChosen) {
  if (prepared === mark?.key) return;
  prepared = mark?.key;
  clearTimeout(resting);
  const { key } = mark ?? {};
  async function work() {
    try {
      if (stillChosen(key)) await post("prepare", {}, { key });
      if (stillChosen(key) && !candidates.get(key)?.shapes) candidates.set(key, await post("candidates", { key }));
    } catch (error) {
      candidates.set(key, { problem: `No outlines: ${error.message}. You can still decide, and drag a box.` });
    }
  }
  if (mark) resting = setTimeout(() => inTurn(work), PAUSE);
}

export function promptOf(mark) {
  const own = { positive: [mark.click], negative: [], box: null };
  return asked.get(mark.key) ?? mark.prompt ?? own;
}

// A click on an earlier click removes it. One that adds a part outside a dragged box lets the box go.
export function refineByClick(mark, point, negative, touches) {
  const before = promptOf(mark);
  const [positive, negatives] = [before.positive, before.negative].map((dots) =>
    dots.filter((dot) => !touches(point, dot)),
  );
  const prompt = { positive, negative: negatives, box: before.box };
  if (positive.length + negatives.length === before.positive.length + before.negative.length) {
    (negative ? negatives : positive).push(point.map((value) => Math.round(value * 10) / 10));
    if (!negative && prompt.box && `${hull(prompt.box, point)}` !== `${prompt.box}`) {
      Object.assign(prompt, { box: null, positive: [...positive, centre(prompt.box)] });
    }
  }
  const { key } = mark;
  const current = () => asked.get(key) === prompt; // neither a later click nor an undo has come since
  asked.set(key, prompt);
  inTurn(async () => {
    try {
      const shape = current() && (await post("outline", { key, prompt }));
      const kept = () => [mark.verdict, "yes"].includes(state.marks.get(key).verdict);
      await act(() => current() && kept() && save("reshape", { ...seen(mark), ...shape, prompt }));
    } catch (error) {
      toast(`Not done: ${error.message}`, "error");
    }
    if (current()) asked.delete(key);
  });
}
