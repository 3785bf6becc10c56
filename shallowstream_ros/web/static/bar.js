// The bar on every view: the cameras, the backlog, the storage and the alerts.

import { AlertCard, html } from "parts";
import { useLayoutEffect, useState } from "preact/hooks";
import { send } from "server";
import { count, size, when } from "words";

const PERIOD = 3000; // milliseconds
const SEEN = "shallowstream seen alerts";

/** Ask for the overview, over and over while the page is in sight. A failure keeps the last one. */
export function useOverview() {
  const [state, setState] = useState({});
  useLayoutEffect(() => {
    let timer;
    async function ask() {
      if (!document.hidden) {
        const reply = await send("overview").then(
          (response) => response.json(),
          (error) => ({ unreachable: error.message }),
        );
        const { unreachable } = reply;
        setState((old) => ({ overview: unreachable ? old.overview : reply, unreachable }));
      }
      timer = setTimeout(ask, PERIOD);
    }
    ask();
    return () => clearTimeout(timer);
  }, []);
  return state;
}

function cameras({ live, cameras, keyframes, indexed_until }) {
  if (!live) {
    const until = keyframes && indexed_until > 1e9 ? `, until ${when({ stamp: indexed_until })}` : "";
    return ["", `${count(cameras.length, "camera")} recorded${until}`];
  }
  const followed = cameras.filter((camera) => camera.followed);
  if (!followed.length) return ["warn", "No camera is sending"];
  const silent = followed.filter((camera) => !camera.sending).map((camera) => camera.name);
  if (!silent.length) return ["good", `${count(followed.length, "camera")} sending`];
  return ["warn", `No frames from ${silent.join(", ")}`];
}

function backlog({ pending, unannotated }) {
  if (pending) return ["warn", `${count(pending, "keyframe")} not searchable yet`];
  return unannotated ? ["", `${count(unannotated, "keyframe")} to search for things`] : ["good", "Nothing waiting"];
}

function storage({ size_bytes, budget_bytes }) {
  const isFull = budget_bytes && size_bytes > 0.95 * budget_bytes;
  const of = budget_bytes ? ` of ${size(budget_bytes)}` : "";
  return [isFull ? "warn" : "", `${size(size_bytes)}${of} used${isFull ? ", so it is full" : ""}`];
}

function Alerts({ alerts }) {
  const keys = alerts.map(({ evidence, confidence }) => `${evidence.id} ${evidence.stamp} ${confidence}`);
  const [seen, setSeen] = useState(() => JSON.parse(localStorage.getItem(SEEN)) ?? []);
  const fresh = keys.filter((key) => !seen.includes(key)).length;
  const [isOpen, setOpen] = useState(false);
  function toggle() {
    localStorage.setItem(SEEN, JSON.stringify(keys));
    setSeen(keys);
    setOpen(!isOpen);
  }
  if (!alerts.length) return html`<span>No alerts</span>`;
  return html`
    <button type="button" class=${fresh ? "urgent" : ""} aria-expanded=${isOpen} aria-live="polite" onClick=${toggle}>
      ${fresh ? count(fresh, "new alert") : "Earlier alerts"}
    </button>
    ${isOpen && html`<div class="grid alerts">${alerts.map((alert) => html`<${AlertCard} alert=${alert} />`)}</div>`}
  `;
}

export function Bar({ overview, unreachable, onRefresh }) {
  if (unreachable) {
    return html`<div class="bar"><span class="bad" role="alert">Trying again. ${unreachable}</span></div>`;
  }
  if (!overview) return html`<div class="bar"><span>Opening the memory…</span></div>`;
  const items = [cameras(overview), backlog(overview), storage(overview)];
  if (overview.fault) items.push(["bad", overview.fault]);
  if (overview.left_out.length) items.push(["warn", `${overview.left_out.length} of its memories left out`]);
  return html`<div class="bar">
    ${items.map(([tone, text]) => html`<span class=${tone}>${text}</span>`)}
    ${onRefresh && html`<button type="button" onClick=${onRefresh}>Show what is new</button>`}
    <${Alerts} alerts=${overview.alerts} />
  </div>`;
}
