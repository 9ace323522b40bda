// Naming a class, playing a track, exports and Squidle+.

import { $, counted, html, toast } from "./dom.js";
import { rectangle, whole } from "./pictures.js";
import { address, get, job, post, respond } from "./server.js";
import { busy, place, refresh, save, state } from "./state.js";

// Asks for a name, makes it the class of new animals, and returns it. It is null if no class was added.
export async function chooseClass() {
  const dialog = $("#naming");
  const { name, rename } = dialog.querySelector("form").elements;
  Object.assign(rename, { textContent: `Rename “${place.adding}”`, hidden: !place.adding });
  name.value = dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (!dialog.returnValue) return null;
  const old = dialog.returnValue === "rename" ? place.adding : null;
  place.adding = (await save("class", { name: name.value, old })).name;
  if (old) await refresh();
  return old ? null : place.adding;
}

let playing;
export function play(mark) {
  if (mark?.frame.seconds == null) return;
  const dialog = $("#player");
  const [title, image, overlay, slider, time] = ["h2", "img", "svg", "input", "output"].map((tag) =>
    dialog.querySelector(tag),
  );
  function start(frames) {
    const show = (index) => {
      const { picture, box, seconds } = frames[(slider.value = index)];
      [image.src, time.value] = [picture, `${seconds.toFixed(1)} s`];
      overlay.replaceChildren(box ? rectangle(box, "box") : "");
    };
    const run = (on) => {
      clearInterval(playing);
      playing = on && setInterval(() => show((slider.valueAsNumber + 1) % frames.length), 100);
      $("#pause").textContent = on ? "Pause" : "Play";
    };
    if (!frames.length) throw new Error("this part of the video cannot be read");
    slider.max = frames.length - 1;
    slider.oninput = () => {
      run(false);
      show(slider.valueAsNumber);
    };
    $("#pause").onclick = () => run(!playing);
    dialog.onclose = () => run(false);
    title.textContent = mark.label;
    show(0);
    run(dialog.open);
  }
  title.textContent = "Reading the video…";
  image.removeAttribute("src");
  overlay.replaceChildren();
  overlay.setAttribute("viewBox", whole(mark.frame).join(" "));
  dialog.showModal();
  busy(
    get("clip", { key: mark.key })
      .then(start)
      .catch((error) => (title.textContent = `Not played: ${error.message}`)),
  );
}

// A file may take a while to make, or be refused with a reason.
export async function download(button, url) {
  button.disabled = true;
  try {
    const href = URL.createObjectURL(await (await respond(url)).blob());
    html("a", { href, download: button.dataset.file }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    $("#summary").textContent = `Not downloaded: ${error.message}`;
    toast($("#summary").textContent, "error");
  }
  button.disabled = false;
}

const form = $("#push");
let labelFields = [];

export function showExports() {
  if (job.kind !== "scan") return;
  labelFields = state.status.classes.map((name) => [
    name,
    html("input", { type: "number", min: 1, placeholder: "found by name" }),
  ]);
  $("#labels").replaceChildren(...labelFields.map(([name, field]) => html("label", {}, `Label ID for ${name}`, field)));
  $("#summary").textContent = "Writing the exports…";
  $("#export").showModal();
  busy(
    post("export")
      .then(
        ({ summary }) => summary,
        (error) => `Not written: ${error.message}`,
      )
      .then((text) => ($("#summary").textContent = text)),
  );
}

function downloadButton([name, description]) {
  const onclick = ({ currentTarget, detail }) => detail < 2 && download(currentTarget, address(`download/${name}`));
  return html("button", { "data-file": name, onclick }, html("b", {}, name), html("span", {}, description));
}
$("#downloads").append(...Object.entries(job.downloads).map(downloadButton));

// Nothing is sent before a check has said what would be.
$("#host").textContent = job.squidle;
form.hidden = !job.squidle;
form.addEventListener("input", () => (form.elements.send.disabled = true));
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { send: button, set, outcome } = form.elements;
  const send = event.submitter === button;
  const ids = labelFields.filter(([, field]) => field.value).map(([name, field]) => [name, field.valueAsNumber]);
  button.disabled = true;
  outcome.value = send ? "Sending…" : "Checking…";
  try {
    const result = await post("push", { annotation_set: set.valueAsNumber, label_ids: Object.fromEntries(ids), send });
    outcome.value = `${send ? "Sent" : "Ready to send"}: ${counted(result.new, "animal")}. Already there: ${result.present}.`;
    if (result.unmatched.length) outcome.value += ` Frames that are not in the set: ${result.unmatched.join(", ")}.`;
    button.disabled = send || !result.new;
  } catch (error) {
    outcome.value = error.message;
  }
});
