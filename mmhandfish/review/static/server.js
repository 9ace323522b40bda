// Requests, and what lasts as long as the tab.

import { $ } from "./dom.js";

const token = new URLSearchParams(location.search).get("token");
export const job = await (await fetch(`/api/job?${new URLSearchParams({ token })}`)).json();

export const remembered = JSON.parse(sessionStorage.getItem(job.id)) ?? {};
export const remember = (values) => sessionStorage.setItem(job.id, JSON.stringify(Object.assign(remembered, values)));

// Undo belongs to a tab, through reloads. A duplicated tab inherits the name, but finds its lock taken.
const hold = (name) =>
  new Promise((resolve) => {
    const held = () => (resolve(name), new Promise(() => {}));
    navigator.locks.request(name, { signal: AbortSignal.timeout(500) }, held).catch(() => resolve(null));
  });
const earlier = sessionStorage.getItem("tab");
const tab = (earlier && (await hold(earlier))) || (await hold(crypto.randomUUID())) || crypto.randomUUID();
sessionStorage.setItem("tab", tab);

export function address(path, query = {}) {
  const given = Object.entries({ ...query, job: job.id, token }).filter(([, value]) => value != null && value !== "");
  return `/api/${path}?${new URLSearchParams(given)}`;
}

export async function respond(url, options) {
  const response = await fetch(url, options).catch(() => null);
  $("#offline").hidden = response !== null && response.status !== 403;
  if (!response) throw new Error("the server does not answer");
  if (response.status === 410) location.reload(); // the server has a new scan now
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: "the server failed; its terminal says why" }));
  throw Object.assign(new Error(detail[0]?.msg ?? detail), { stale: response.status === 409 });
}

export const get = async (path, query) => (await respond(address(path, query))).json();

export async function post(path, body = {}, query = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await respond(address(path, { tab, ...query }), options)).json();
}
