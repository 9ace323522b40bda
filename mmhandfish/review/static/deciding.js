// Verdicts and edits. None is given to something that was not on the screen when the key was pressed.

import { chooseClass } from "./dialogs.js";
import { counted, toast } from "./dom.js";
import { openFrame, shownAt } from "./editor.js";
import { GLANCE, WORDS, startList, tileAt, turnList } from "./grid.js";
import { goTo, goToFrame, reveal, search } from "./navigation.js";
import { asked, complete } from "./outlines.js";
import { job } from "./server.js";
import { atCursor, chosen, inList, marksOf, page, place, refresh, save, seen, state } from "./state.js";

const pictureOf = (index) => tileAt(index)?.querySelector(".crop");

function shown(time) {
  const onScreen = state.open ? shownAt(time) : pictureOf(place.at)?.since <= time;
  if (!onScreen) toast("Not done: the picture was not on the screen yet");
  return onScreen;
}

// The chosen mark, if it was on the screen at that time.
function subject(time) {
  if (chosen()) return shown(time) && chosen();
  if (inList() && !state.open && page().keys.length)
    toast("That was the last on this page. R rejects the rest, and → turns it");
  return null;
}

// A suggestion that joins an annotation file is outlined, as a click is.
function outlineSuggestions({ marks }) {
  const bare = ({ verdict, score, outline }) => verdict === "yes" && score !== null && !outline.length;
  if (job.kind === "file") marks.filter(bare).forEach(complete);
}

// The grid never turns by itself, so that Y and then R are about one page.
export async function decide(verdict, time, advance = true) {
  const mark = subject(time);
  if (!mark) return;
  outlineSuggestions(await save("decide", { marks: [seen(mark)], verdict }));
  if (!advance || mark.key !== atCursor()?.key) return state.open && refresh();
  if (!state.open) place.at++;
  else if (!(await goTo(place.at + 1))) toast("That was the last one");
}

export async function decideRest(verdict, time) {
  if (state.open || !inList() || (verdict === "no" && place.view === "unchecked")) return;
  const open = marksOf(page().keys)
    .map((mark, index) => ({ mark, picture: pictureOf(index) }))
    .filter(({ mark }) => !mark.verdict);
  const readable = open.filter(({ picture }) => picture.dataset.state !== "failed");
  if (!readable.every(({ picture }) => picture.since + GLANCE <= time))
    return toast("Not done: this page was not all on the screen yet");
  if (readable.length) {
    const answer = await save("decide", {
      marks: readable.map(({ mark }) => seen(mark)),
      verdict,
      overrule: false,
    });
    outlineSuggestions(answer);
    toast(`${WORDS[verdict]}: ${answer.changed}. Z takes it back`);
  }
  if (!(await turnList(true))) toast("That was the last page");
}

export async function step(forward) {
  asked.clear();
  const answer = await save("step", {}, { forward });
  if (answer.standing) toast(`${counted(answer.standing, "decision")} left as another tab has decided since`, "error");
  else toast(answer.changed ? (forward ? "Redone" : "Undone") : `Nothing to ${forward ? "redo" : "undo"} in this tab`);
  if (place.view === "sightings") await startList(page());
  await reveal(answer);
}

export async function edit(path, time) {
  const mark = subject(time);
  if (!mark) return;
  asked.delete(mark.key);
  await save(path, seen(mark));
  if (state.open) await refresh();
}

export async function relabel(label) {
  const mark = chosen();
  label ??= await chooseClass();
  if (label && mark) await save("relabel", { ...seen(mark), label });
}

// The chosen mark takes the next class, and so do those that are added after it.
export async function nextClass(time) {
  const { classes } = state.status;
  if (classes.length < 2) return chooseClass();
  const label = classes[(classes.indexOf(chosen()?.label ?? place.adding) + 1) % classes.length];
  if (chosen() && !shown(time)) return;
  await relabel(label);
  place.adding = label;
}

export async function finish(time) {
  if (!state.open || !shown(time)) return;
  const { number, finished } = state.open.frame;
  await save("finish", { frame: number, finished: !finished });
  if (place.view === "search" && !finished) return search();
  if (place.view === "frames" && !finished) return goToFrame(number + 1);
  await openFrame(number, place.chosen);
}

// The first call picks a mark, and the second joins another's sighting to its.
export async function join() {
  const [first, mark] = [state.marks.get(state.joining), chosen()];
  if (mark?.verdict !== "yes") return;
  state.joining = first ? null : mark.key;
  if (!first) return toast("Now choose the same animal in another frame, and press Join again");
  if (first.key !== mark.key) await regroup("join", { one: seen(first), other: seen(mark) }, "Joined");
}

export const split = () => chosen()?.verdict === "yes" && regroup("split", seen(chosen()), "Split");

async function regroup(path, body, done) {
  await save(path, body);
  toast(`${done}. Z takes it back`);
  await (place.view === "sightings" && !state.open ? startList(page()) : refresh());
}
