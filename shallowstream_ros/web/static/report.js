// The parts of a report that the page has too: the map, the changes and the alerts. It also filters the questions.

import { changeMarks, FloorMap, isOn, Legend } from "map";
import { AlertCard, Caveats, ChangeCard, Coverage, html, PictureAddress } from "parts";
import { render } from "preact";
import { levelName, roundName } from "words";

const MOST_FLOORS = 6;
const { route, round, changes, alerts, marks, pictures } = JSON.parse(document.getElementById("data").textContent);

function Floor({ index }) {
  const level = route.levels[index];
  const own = [...marks.filter((mark) => isOn(level, mark.frame)), ...changeMarks(changes?.changes ?? [], level)];
  return html`<section class="panel">
    <h2>${levelName(level, route.levels)}</h2>
    <${FloorMap} route=${route} level=${index} marks=${own} />
    <${Legend} route=${route} marks=${own} />
  </section>`;
}

function Round() {
  const floors = route.levels.slice(-MOST_FLOORS).map((level) => route.levels.indexOf(level));
  return html`
    ${round && html`<h2 class="name">${roundName(round)}</h2>`}
    ${changes && html`<${Caveats} reply=${{ ...changes, left_out: [] }} /><${Coverage} result=${changes} />`}
    <div class="grid pairs">${floors.map((index) => html`<${Floor} index=${index} />`)}</div>
    ${floors.length < route.levels.length && html`<p class="quiet">These are the last ${MOST_FLOORS} of ${route.levels.length} maps.</p>`}
    ${!floors.length && html`<p class="quiet">No frame has a pose, so there is no map.</p>`}
    ${changes && html`<div class="grid pairs">${changes.changes.map((change) => html`<${ChangeCard} change=${change} />`)}</div>`}
    ${round &&
    html`<section class="panel">
      <h2>${alerts.length ? "Alerts" : "No alerts"}</h2>
      <div class="grid wide">${alerts.map((alert) => html`<${AlertCard} alert=${alert} />`)}</div>
    </section>`}
  `;
}

function filterQuestions(form) {
  const cards = [...document.querySelectorAll(".card")];
  function filter() {
    const tag = form.elements.tag.value;
    const words = form.elements.words.value.toLowerCase().split(/\s+/);
    for (const card of cards) {
      const parts = [...card.querySelectorAll("h3, .answer, .choices")];
      const text = parts.map((part) => part.textContent).join(" ").toLowerCase();
      const tagged = !tag || card.dataset.tags.split(",").includes(tag);
      card.hidden = !tagged || !words.every((word) => text.includes(word));
    }
    document.getElementById("nothing").hidden = cards.some((card) => !card.hidden);
  }
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  // A link from the map must reach its question even if that is filtered out.
  addEventListener("hashchange", () => {
    const target = document.getElementById(location.hash.slice(1));
    if (target?.hidden) {
      form.reset();
      filter();
      target.scrollIntoView();
    }
  });
}

const whole = html`<${PictureAddress.Provider} value=${(id) => pictures[id]}><${Round} /><//>`;
if (route) render(whole, document.getElementById("round"));
document.querySelectorAll("#filters").forEach(filterQuestions);
