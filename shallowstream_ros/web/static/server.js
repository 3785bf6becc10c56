// How the page reaches its server, and keeps what it shows in its own address.

import { html } from "parts";
import { createContext } from "preact";
import { useContext, useLayoutEffect, useState } from "preact/hooks";

export const site = JSON.parse(document.getElementById("site").textContent);
const token = new URLSearchParams(location.search).get("token");

/** It rises when every view should load its data again. */
export const Generation = createContext(0);

const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));
export const address = (path, values = {}) => `${path}?${query({ ...values, token })}`;

export function link(path, values = {}) {
  const rest = `${query(values)}`;
  return `#/${path}${rest && "?"}${rest}`;
}

export const go = (path, values) => location.assign(link(path, values));

export async function send(path, values, options) {
  let response;
  try {
    response = await fetch(address(`api/${path}`, values), options);
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("The server cannot be reached.");
  }
  if (response.ok) return response;
  const isJson = response.headers.get("Content-Type") === "application/json";
  throw new Error(isJson ? (await response.json()).detail : await response.text());
}

export function post(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  return send(path, {}, { method: "POST", headers, body: JSON.stringify(body), signal });
}

/** Fetch some JSON, and again whenever the request or the generation changes. No path fetches nothing. */
export function useLoad(path, values = {}) {
  const [state, setState] = useState({});
  const [tries, setTries] = useState(0);
  const key = `${path && address(path, values)} ${useContext(Generation)} ${tries}`;
  // A plain effect would wait for the page to be painted.
  useLayoutEffect(() => {
    const stop = new AbortController();
    if (path) {
      send(path, values, { signal: stop.signal })
        .then((response) => response.json())
        .then((data) => setState({ key, data }))
        .catch((error) => stop.signal.aborted || setState({ key, error: error.message }));
    }
    return () => stop.abort();
  }, [key]);
  const loading = !!path && state.key !== key;
  const error = loading || !path ? undefined : state.error;
  return { data: path ? state.data : undefined, error, loading, reload: () => setTries(tries + 1) };
}

/** Run a request that a user has asked for, and keep whether it is under way and why it failed. */
export function useAction() {
  const [state, setState] = useState({});
  async function run(work) {
    setState({ busy: true });
    try {
      await work();
      setState({ done: true });
    } catch (error) {
      setState({ error: error.message });
    }
  }
  return { ...state, run };
}

export const Loading = ({ children = "Loading" }) => html`<p class="loading" role="status">${children}…</p>`;

export function Failure({ error, retry }) {
  if (!error) return null;
  return html`<p class="error" role="alert">
    <span>${error}</span>${retry && html`<button type="button" onClick=${retry}>Try again</button>`}
  </p>`;
}

/** Show a load's error, or that it is under way, or what `children` makes of its data. */
export function Loaded({ load, children }) {
  if (load.error) return html`<${Failure} error=${load.error} retry=${load.reload} />`;
  if (!load.data) return html`<${Loading} />`;
  return html`<div class="stack" aria-busy=${load.loading}>${children(load.data)}</div>`;
}

/** Call back with a form's fields, and the button that sent it, in place of leaving the page. */
export const submitted = (handle) => (event) => {
  event.preventDefault();
  handle(Object.fromEntries(new FormData(event.target, event.submitter)), event.target);
};

export function Choice({ name, value, options, onChange }) {
  return html`<select aria-label=${name} value=${`${value}`} onChange=${(event) => onChange(event.target.value)}>
    ${options.map(([key, text]) => html`<option value=${key}>${text}</option>`)}
  </select>`;
}

export function PlaceChoice({ value = "", onChange }) {
  const places = useLoad("places").data ?? [];
  const options = [["", "Everywhere"], ...places.map(({ name }) => [name, name])];
  return places.length > 0 && html`<${Choice} name="Place" value=${value} options=${options} onChange=${onChange} />`;
}

/** Copies a goal for Nav2's NavigateToPose. It is shown too, since a page on plain HTTP has no clipboard. */
export function CopyGoal({ pose, whyNot }) {
  const [shown, setShown] = useState({});
  if (!pose) return html`<p class="quiet">No goal: ${whyNot}.</p>`;
  const named = (numbers) => Object.fromEntries(numbers.map((value, at) => ["xyzw"[at], +value.toFixed(4)]));
  const goal = { position: named(pose.position), orientation: named(pose.orientation) };
  const text = JSON.stringify({ pose: { header: { frame_id: pose.frame_id }, pose: goal } });
  async function copy() {
    const copied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    setShown({ text, copied });
  }
  return html`<div class="goal">
    <button type="button" onClick=${copy}>${shown.text === text && shown.copied ? "Copied" : "Copy goal"}</button>
    ${shown.text === text && html`<code>${text}</code>`}
  </div>`;
}
