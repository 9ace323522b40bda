// Everything around the pictures: which controls show, the chosen mark's facts, and what is saved, left and next.

import { $, $$, counted, html, number, refill } from "./dom.js";
import { WORDS, caption } from "./grid.js";
import { candidates } from "./outlines.js";
import { crop, shape, whole, windowAround } from "./pictures.js";
import { job } from "./server.js";
import { chosen, drawers, inList, marksOf, page, place, state } from "./state.js";

const FEWEST_ANIMALS = 5; // before Find more is suggested
const ENOUGH_ANIMALS = 50;
const TASKS = { describe: "Describing the detections", find_more: "Finding more", train_again: "Training again" };

const undecided = () => (inList() ? marksOf(page().keys).filter((mark) => !mark.verdict) : []);
const shownFrame = () =>
  state.open?.frame ??
  chosen()?.frame ??
  (place.view === "frames" ? state.sheet?.frames.find((frame) => frame.number === place.cursor) : null);

function drawControls() {
  const [mark, { status }, { view }] = [chosen(), state, place];
  const holds = {
    [job.kind]: true,
    [view]: true,
    trainable: job.trainable,
    editing: state.open,
    list: inList() && view !== "alike",
    sheet: view === "frames",
    queue: status.upcoming !== null,
    unchecked: status.unchecked || view === "unchecked",
    classes: status.classes.length > 1,
    detections: view !== "unchecked",
    undecided: undecided().length,
    mark,
    reshaped: mark?.reshaped,
    video: mark?.frame.seconds != null && mark.place.length === 4,
    deletable: state.open || mark?.score === null,
    groupable: job.kind === "scan" && mark?.verdict === "yes" && (view === "sightings" || state.open),
    candidates: place.tool === "O" || candidates.get(mark?.key)?.shapes,
    task: status.task && status.task.state !== "done" && status.task.state !== "stopped",
    running: status.task?.state === "running",
  };
  for (const node of $$("[data-when]")) {
    node.hidden = !node.dataset.when
      .split(" ")
      .every((name) => (name[0] === "!" ? !holds[name.slice(1)] : holds[name]));
  }
  document.body.classList.add("drawn");
  const counts = { ...status.counts, ...status };
  for (const button of $$("nav button")) {
    button.setAttribute("aria-pressed", button.dataset.key === ({ alike: "upcoming", search: "count" }[view] ?? view));
    button.querySelector("b")?.replaceChildren(number(counts[button.dataset.key] ?? 0));
  }
  if (!status.classes.includes(place.adding)) place.adding = status.classes[0] ?? null;
  drawClasses($("#filter"), place.filter, "Every class", true);
  drawClasses($("#adding"), place.adding, "New class…");
  drawClasses($("#label"), mark?.label, "New class…");
}

// The option that is no class has the value "".
function drawClasses(select, value, other, first = false) {
  const classes = [...new Set([...state.status.classes, value].filter(Boolean))];
  const options = classes.map((name) => [name, name]).toSpliced(first ? 0 : Infinity, 0, ["", other]);
  const unnamed = classes.length || first ? [] : [html("option", { value: " ", hidden: "" }, "not named yet")];
  refill(select, options, () => [...unnamed, ...options.map(([name, text]) => html("option", { value: name }, text))]);
  if (document.activeElement !== select) select.value = unnamed.length ? " " : (value ?? "");
}

function drawDetails() {
  const [mark, frame] = [chosen(), shownFrame()];
  const size =
    mark?.place.length === 4 &&
    `${Math.round(mark.place[2] - mark.place[0])} × ${Math.round(mark.place[3] - mark.place[1])} px`;
  const facts = {
    [mark?.score === null ? "Quality" : "Score"]:
      (mark?.score ?? mark?.quality) != null && [caption(mark), size].filter(Boolean).join(" · "),
    Frame: frame?.name,
    Position: frame?.position?.map((degrees) => degrees.toFixed(5)).join(", "),
    By: mark?.verdict && mark.reviewer,
  };
  const animals =
    state.open &&
    marksOf(state.open.keys).filter((each) => each.verdict === "yes" || (!each.verdict && each.score === null));
  $("#name").textContent = mark?.label ?? (animals ? `${counted(animals.length, "mark")} in this frame` : "");
  Object.assign($("#verdict"), { textContent: WORDS[mark?.verdict] ?? "", className: `pill ${mark?.verdict}` });
  const given = Object.entries(facts).filter(([, value]) => value);
  refill($("#facts"), given, () => given.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));

  // Beside the grid this is the whole frame, and beside the whole frame it is the crop.
  const closeUp = state.open && mark && !$("#candidates").parentNode.hidden ? null : state.open ? mark : frame;
  const window = closeUp && (state.open ? windowAround(frame, mark.place) : whole(frame));
  refill($("#preview"), closeUp && [frame.number, window, mark?.place, mark?.outline], () =>
    closeUp ? [crop(frame, window, 480, mark ? [shape({ ...mark, verdict: null })] : [])] : [],
  );

  const { start, keys, total, sightings } = (inList() && page()) || {};
  const range = total
    ? `${number(start + 1)}–${number(start + keys.length)} of ${number(total)}`
    : keys?.length
      ? `Page ${number(place.page + 1)}`
      : "";
  $("#range").textContent = sightings ? counted(sightings, "sighting") : place.view === "alike" ? "Look-alikes" : range;
  if (document.activeElement !== $("#goto")) $("#goto").value = place.cursor + 1;
  $("#frames").textContent = `of ${number(state.status.frames)}`;
}

// A sentence, and perhaps a button's words, action and key.
function nextInFile({ counts, unchecked, upcoming, outdated, task }) {
  const animals = (counts.yes ?? 0) + unchecked;
  if (outdated) return ["New suggestions are ready.", "Show them", "view", "upcoming"];
  if (place.view === "unchecked" && unchecked)
    return ["Y accepts this outline. Click to correct it, or press N to leave it out."];
  if (task?.state === "running") return ["You can go on marking meanwhile."];
  if (animals >= ENOUGH_ANIMALS || !job.wholeFolder)
    return [`Train a detector next: ${job.fit}`, "Copy the command", "copy"];
  if (["upcoming", "alike"].includes(place.view) && upcoming)
    return ["Press Y on each animal, then R for the rest. Find more again when few are right."];
  if (animals >= FEWEST_ANIMALS) return ["That is enough to look for others like them.", "Find more", "train"];
  if (!state.open) return ["Open a frame that shows the animal.", "Open this frame", "open"];
  return [`Click ${counted(FEWEST_ANIMALS - animals, "more animal")}, then Find more. → shows the next frame.`];
}

function nextInScan({ counts, upcoming, outdated, sampled }) {
  if (outdated) return ["A new scan is ready. Your verdicts stay.", "Show it", "view", "upcoming"];
  if (place.view === "search")
    return ["Click every animal in this frame that has no ✓, then press F.", "See the count", "view", "count"];
  if (place.view === "count")
    return sampled
      ? ["Search more frames to narrow the interval, or export.", "Export", "export"]
      : ["Search frames drawn at random to get an estimate."];
  if (place.view === "sightings") return ["Frames with one number show one animal. J joins two, and S splits one off."];
  const before = marksOf(place.pages[place.page - 1]?.keys);
  const barren = place.view === "upcoming" && before.length && before.every((mark) => mark.verdict === "no");
  if (!upcoming || (barren && counts.yes))
    return [
      upcoming ? "The last page had no animal." : "Nothing is left to review.",
      "Count what was missed",
      "view",
      "count",
    ];
  if (!["upcoming", "alike"].includes(place.view)) return ["", "Go on reviewing", "view", "upcoming"];
  if (state.open) return ["Y or N judges the chosen box. Click any animal that was missed."];
  return ["Press Y on each animal, then R to reject the rest of the page."];
}

function drawFooter() {
  const { status } = state;
  const by = job.reviewer ? ` as ${job.reviewer}` : "";
  const problem = state.unsaved
    ? "The last change was not saved"
    : status.exportProblem && `Saved, but not exported: ${status.exportProblem}`;
  const saved = job.kind === "file" ? `✓ Saved in ${job.title}${by}` : `✓ All saved${by}`;
  $("#saved").className = problem ? "no" : "yes";
  $("#saved").textContent = $("#saved").title = state.saving ? "Saving…" : problem || saved;
  const left = [
    status.unchecked && `${number(status.unchecked)} to check`,
    status.upcoming && `${number(status.upcoming)} to review`,
    `${number(status.finished)} of ${counted(status.frames, "frame")} finished`,
  ];
  $("#left").textContent = left.filter(Boolean).join(" · ");
  const { name, line, state: outcome } = status.task ?? {};
  $("#task").className = outcome === "failed" ? "no" : "";
  $("#task span").textContent = $("#task").title = `${TASKS[name]}${outcome === "failed" ? " failed" : ""}: ${line}`;
  const [sentence, words, action, key] = (job.kind === "scan" ? nextInScan : nextInFile)(status);
  if ($("#next").textContent !== sentence) $("#next").textContent = $("#next").title = sentence;
  Object.assign($("#next-step"), { textContent: words, hidden: !words });
  Object.assign($("#next-step").dataset, { action, key });
}

document.title = `${job.title} · mmhandfish`;
$("#title").textContent = job.title;
drawers.unshift(drawControls); // first, so that the other parts have their sizes
drawers.push(drawDetails, drawFooter);
