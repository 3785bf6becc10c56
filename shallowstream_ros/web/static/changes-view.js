// What changed in a round, before and after.

import { Caveats, ChangeCard, Coverage, html } from "parts";
import { Choice, go, link, Loaded, PlaceChoice, useLoad } from "server";
import { roundName } from "words";

export function ChangesView({ values: { round, place } }) {
  const rounds = useLoad("rounds").data ?? [];
  const load = useLoad("changes", { round, place });
  const options = rounds.map((one) => [one.number, roundName(one)]).reverse();
  const card = (change) => html`<${ChangeCard} change=${change} link=${link(`things/${change.thing.id}`)} />`;
  const list = (result) => html`
    <${Caveats} reply=${result} />
    <${Coverage} result=${result} />
    <div class="grid pairs">${result.changes.map(card)}</div>
  `;
  return html`
    <div class="row">
      ${rounds.length > 0 &&
      html`<${Choice} name="Round" value=${round ?? rounds.length} options=${options}
        onChange=${(number) => go("changes", { round: number, place })} />`}
      <${PlaceChoice} value=${place} onChange=${(name) => go("changes", { round, place: name })} />
    </div>
    <${Loaded} load=${load}>${list}<//>
  `;
}
