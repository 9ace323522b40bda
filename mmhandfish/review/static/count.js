// The estimate, with its table and its plot.

import { download } from "./dialogs.js";
import { $, $$, html, number } from "./dom.js";
import { address, get } from "./server.js";
import { busy } from "./state.js";

const ground = () => Object.fromEntries(new FormData($("#ground")));
const cell = (tag, value) => html(tag, {}, typeof value === "number" ? number(value) : (value ?? "–"));
let latest;

// Counting compares the frames of the confirmed animals, so it is not in the queue of actions.
export function showCount() {
  $("#headline").textContent = "Counting…";
  $("#count").classList.add("waiting");
  const request = (latest = get("count", ground()));
  function fill({ headline, cells: [headings, rows], notes }) {
    if (request !== latest) return;
    $("#headline").textContent = headline;
    const row = (tag) => (values) => html("tr", {}, ...values.map((value) => cell(tag, value)));
    $("#totals").replaceChildren(row("th")(headings), ...rows.map(row("td")));
    $("#notes").replaceChildren(...notes.map((note) => html("li", {}, note)));
    $("#plot").src = address("estimate.png", ground()) + `&at=${Date.now()}`;
    $("#count").classList.remove("waiting");
  }
  busy(request.then(fill, (error) => ($("#headline").textContent = `No count: ${error.message}`)));
}

$("#ground").addEventListener("change", showCount);
$("#ground").addEventListener("submit", (event) => event.preventDefault());
for (const button of $$("#count [data-file]")) {
  button.addEventListener(
    "click",
    ({ detail }) => detail < 2 && download(button, address(button.dataset.file, ground())),
  );
}
