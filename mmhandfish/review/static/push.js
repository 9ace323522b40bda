// The form that pushes confirmed animals to Squidle+. Nothing is sent before a check has said what would be.

import { $, html, job, post } from "./common.js";

const form = $("#push");
const fields = job.classes.map((name) => [name, html("input", { type: "number", min: 1, placeholder: "found by name" })]);
$("#host").textContent = job.squidle;
$("#labels").append(...fields.map(([name, field]) => html("label", {}, `Label ID for ${name}`, field)));
form.hidden = !job.squidle;
form.addEventListener("input", () => (form.elements.send.disabled = true));
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { send: button, set, outcome } = form.elements;
  const send = event.submitter === button;
  const ids = fields.filter(([, field]) => field.value).map(([name, field]) => [name, field.valueAsNumber]);
  button.disabled = true;
  outcome.value = send ? "Sending…" : "Checking…";
  try {
    const result = await post("push", { annotation_set: set.valueAsNumber, label_ids: Object.fromEntries(ids), send });
    outcome.value = `${send ? "Sent" : "Ready to send"}: ${result.new}. Already there: ${result.present}.`;
    if (result.unmatched.length) outcome.value += ` Frames that are not in the set: ${result.unmatched.join(", ")}.`;
    button.disabled = send || !result.new;
  } catch (error) {
    outcome.value = error.message;
  }
});
