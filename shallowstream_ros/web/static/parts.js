// The parts that the page and the report share. Preact writes every value as text.

import htm from "htm";
import { createContext, h } from "preact";
import { useContext, useState } from "preact/hooks";
import { capital, count, percent, point, when } from "words";

const MOST_ZOOM = 2.5;

export const html = htm.bind(h);

/** Gives the address of a keyframe's picture, or of a thing's crop in it. */
export const PictureAddress = createContext(() => null);

export function Picture({ frame, thing, alt }) {
  const address = useContext(PictureAddress);
  const source = frame.image ?? address(frame.id, thing);
  const [failed, setFailed] = useState(null);
  if (!source || failed === source) return html`<div class="blank">no picture</div>`;
  return html`<img src=${source} alt=${alt} loading="lazy" onError=${() => setFailed(source)} />`;
}

/** A frame with its region outlined. The region is in the camera's own pixels, and the picture is upright. */
export function Frame({ frame, alt = "", close = false }) {
  const [isClose, setClose] = useState(close);
  let { width, height } = frame;
  const { x_offset, y_offset, width: across, height: down } = frame.region;
  let box = [x_offset / width, y_offset / height, across / width, down / height];
  for (let turned = 0; turned < frame.rotation; turned += 90) {
    box = [1 - box[1] - box[3], box[0], box[3], box[2]];
    [width, height] = [height, width];
  }
  const [left, top, wide, high] = box.map((share) => `${100 * share}%`);
  const zoom = across ? Math.min(MOST_ZOOM, Math.max(1, 0.4 / Math.max(box[2], box[3]))) : 1;
  const shift = (centre) => `${100 * Math.min(0, Math.max(1 - zoom, 0.5 - zoom * centre))}%`;
  const closer = { scale: `${zoom}`, translate: `${shift(box[0] + box[2] / 2)} ${shift(box[1] + box[3] / 2)}` };
  return html`<div class="frame" style=${{ "--shape": width / height }}>
    <div class="view" style=${isClose ? closer : {}}>
      <${Picture} frame=${frame} alt=${alt} />
      ${across > 0 && html`<div class="region" style=${{ left, top, width: wide, height: high }} />`}
    </div>
    ${zoom > 1.2 && html`<button type="button" onClick=${() => setClose(!isClose)}>${isClose ? "Whole" : "Closer"}</button>`}
  </div>`;
}

export const Tag = ({ tone, children }) => html`<span class="tag ${tone ?? ""}">${children}</span>`;
export const Note = ({ children }) => html`<p class="note">${children}</p>`;
export const Empty = ({ children }) => html`<p class="empty">${children}</p>`;

export function Caveats({ reply, waiting = "searched for things" }) {
  return html`
    ${reply.pending > 0 && html`<${Note}>${count(reply.pending, "keyframe")} still to be ${waiting}.<//>`}
    ${reply.left_out.map((line) => html`<${Note}>This leaves out ${line}.<//>`)}
  `;
}

export function Coverage({ result }) {
  if (!result.coverage && !result.not_revisited.length) {
    return html`<${Empty}>There is no earlier round to compare with.<//>`;
  }
  return html`<section class="panel coverage">
    <h2>${count(result.changes.length, "change")}</h2>
    <p>${percent(result.coverage)} of the views of the round before were seen again.</p>
    <meter value=${result.coverage} aria-label="Coverage" />
    ${result.not_revisited.length > 0 &&
    html`<p><strong>Not revisited, so nothing is known of:</strong></p>
      <ul>${result.not_revisited.map((part) => html`<li dir="auto">${part}</li>`)}</ul>`}
  </section>`;
}

export function ChangeCard({ change, link }) {
  const { kind, thing, old_position: from, new_position: to } = change;
  const name = html`<bdi>${capital(thing.name)}</bdi>`;
  const side = (title, frame, position) => html`<figure>
    <${Frame} frame=${frame} alt="${title}: ${thing.name}" close />
    <figcaption><strong>${title}</strong> ${when(frame)}${position && html`<br />${point(position)}`}</figcaption>
  </figure>`;
  return html`<article class="panel change">
    <header>
      <${Tag} tone=${kind}>${kind}<//>
      <h3>${link ? html`<a href=${link}>${name}</a>` : name}</h3>
      <span class="quiet">${[change.place, `${percent(change.confidence)} sure`].filter(Boolean).join(" · ")}</span>
    </header>
    <div class="pair">${side("Before", change.before, from)}${side("After", change.after, to)}</div>
  </article>`;
}

export function AlertCard({ alert }) {
  return html`<figure class="alert">
    <${Frame} frame=${alert.evidence} alt=${alert.condition} />
    <figcaption>
      <strong dir="auto">${alert.name}</strong>${alert.condition !== alert.name && `: ${alert.condition}`}<br />
      ${when(alert.evidence)} · ${percent(alert.confidence)} sure
    </figcaption>
  </figure>`;
}
