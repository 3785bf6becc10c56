// The things as crops, and one thing with its history.

import { Caveats, Empty, Frame, html, Note, Picture, Tag } from "parts";
import { useState } from "preact/hooks";
import { CopyGoal, Failure, go, link, Loaded, PlaceChoice, post, send, site, submitted, useAction, useLoad } from "server";
import { capital, count, when, whereabouts } from "words";

const PAGE = 48;

export function ThingCard({ thing }) {
  const { sighting } = thing;
  return html`<a class="panel thing" href=${link(`things/${thing.id}`)}>
    <${Picture} frame=${sighting.evidence} thing=${thing.id} alt="" />
    <h3><bdi>${capital(thing.name)}</bdi> ${thing.state === "gone" && html`<${Tag} tone="gone">gone<//>`}</h3>
    ${thing.text && html`<q dir="auto">${thing.text}</q>`}
    <span class="quiet">${sighting.place || whereabouts(sighting) || when(sighting.evidence, sighting.end)}</span>
  </a>`;
}

async function download(filters) {
  const href = URL.createObjectURL(await (await send("things.csv", filters)).blob());
  Object.assign(document.createElement("a"), { href, download: "things.csv" }).click();
  URL.revokeObjectURL(href);
}

function ThingList({ values }) {
  const { text, place, include_gone } = values;
  const filters = { text, place, include_gone };
  const [most, setMost] = useState(PAGE);
  const load = useLoad("things", { ...filters, max_results: most });
  const exporting = useAction();
  const change = (changes) => go("things", { ...filters, ...changes });
  const list = (result) => html`
    <${Caveats} reply=${result} />
    ${result.things.length
      ? html`<div class="grid">${result.things.map((thing) => html`<${ThingCard} key=${thing.id} thing=${thing} />`)}</div>`
      : html`<${Empty}>${text || place ? "No listed thing matches." : "No things have been found yet."}
          ${text && html`<a href=${link("ask", { q: `Did you see ${text}?` })}>Ask, which searches whole frames too</a>`}
        <//>`}
    ${result.more && (result.things.length < most
      ? html`<${Note}>There may be more. A place or a closer name narrows the search.<//>`
      : html`<button type="button" onClick=${() => setMost(2 * most)}>Show more than these ${most}</button>`)}
  `;
  return html`
    <form class="row" onSubmit=${submitted(change)}>
      <input type="search" name="text" class="grow" defaultValue=${text} maxlength="2000" dir="auto"
        aria-label="Search things" placeholder="a mug, something to drink, pump 3" />
      <button class="primary">Search</button>
      <${PlaceChoice} value=${place} onChange=${(name) => change({ place: name })} />
      <label class="row">
        <input type="checkbox" checked=${!!include_gone} onChange=${({ target }) => change({ include_gone: target.checked })} />
        Gone too
      </label>
      <button type="button" disabled=${exporting.busy} onClick=${() => exporting.run(() => download(filters))}>
        ${exporting.busy ? "Exporting…" : "Export as CSV"}
      </button>
    </form>
    <${Failure} error=${exporting.error} />
    <${Loaded} load=${load}>${list}<//>
  `;
}

function Teaching({ thing, onTaught }) {
  const { run, busy, done, error } = useAction();
  const teach = (lesson) => run(() => post(`things/${thing.id}`, lesson).then(onTaught));
  return html`<section class="stack">
    <form class="row" onSubmit=${submitted(teach)}>
      <input key=${thing.name} name="name" class="grow" required maxlength="100" aria-label="Name" placeholder="Your name for it"
        defaultValue=${thing.taught ? thing.name : ""} dir="auto" />
      <button disabled=${busy}>Rename</button>
    </form>
    <form class="row" onSubmit=${submitted(teach)}>
      <input key=${thing.note} name="note" class="grow" required maxlength="2000" aria-label="Note" placeholder="A note"
        defaultValue=${thing.note} dir="auto" />
      <button disabled=${busy}>Save note</button>
    </form>
    <div class="row">
      <button type="button" disabled=${busy} onClick=${() => teach({ reject: thing.name })}>It is not “${thing.name}”</button>
      <button type="button" disabled=${busy} onClick=${() => confirm("Take back its name, note and rejections?") && teach({ reset: true })}>
        Take back what was taught
      </button>
      <span class="quiet" role="status">${done && "Saved."}</span>
    </div>
    <${Failure} error=${error} />
  </section>`;
}

function ThingPage({ id }) {
  const load = useLoad(`things/${encodeURIComponent(id)}`);
  const page = ({ things: [thing], history }) => {
    const { sighting, size } = thing;
    const facts = [
      ["Where", whereabouts(sighting) || `Not known: ${sighting.no_position}`],
      ["Size", size && `${Math.round(100 * size[0])} × ${Math.round(100 * size[2])} cm`],
      ["Written on it", thing.text],
      ["Note", thing.note],
      ["Last checked", when(sighting.evidence, thing.checked)],
      ["Id", thing.id],
    ];
    const visit = (seen) => html`<figure class="panel">
      <${Frame} frame=${seen.evidence} alt=${thing.name} />
      <figcaption>
        <strong>${when(seen.evidence, seen.start)}</strong> ${seen.gone && html`<${Tag} tone="gone">gone from there<//>`}<br />
        ${[whereabouts(seen), seen.source].filter(Boolean).join(" · ")}
      </figcaption>
      <a href=${link("map", { time: seen.evidence.offset, camera: seen.evidence.camera })}>On the map</a>
    </figure>`;
    return html`
      <section class="panel detail">
        <${Picture} frame=${sighting.evidence} thing=${thing.id} alt=${thing.name} />
        <div class="stack">
          <header>
            <h2 class="name" dir="auto">${capital(thing.name)}</h2>
            <${Tag} tone=${thing.state === "gone" ? "gone" : "good"}>${thing.state}<//>
            ${!thing.taught && html`<span class="quiet">its likeliest name</span>`}
          </header>
          <dl class="facts">
            ${facts.map(([name, value]) => value && html`<dt>${name}</dt><dd dir="auto">${value}</dd>`)}
          </dl>
          <${CopyGoal} pose=${sighting.goal} whyNot=${sighting.no_goal} />
        </div>
        ${!site.readOnly && html`<${Teaching} thing=${thing} onTaught=${load.reload} />`}
      </section>
      <h2>Seen on ${count(history.length, "visit")}</h2>
      <div class="grid wide">${history.map(visit)}</div>
    `;
  };
  return html`<a href=${link("things")}>← All things</a><${Loaded} load=${load}>${page}<//>`;
}

export function ThingsView({ id, values }) {
  return id ? html`<${ThingPage} key=${id} id=${id} />` : html`<${ThingList} values=${values} />`;
}
