// The page: its header, its bar, and the view that its address names.

import { AskView } from "ask-view";
import { Bar, useOverview } from "bar";
import { ChangesView } from "changes-view";
import { MapView } from "map-view";
import { Empty, html, PictureAddress } from "parts";
import { render } from "preact";
import { useCallback, useEffect, useState } from "preact/hooks";
import { address, Generation, link, Loading, site } from "server";
import { ThingsView } from "things-view";
import { capital } from "words";

const VIEWS = new Map(Object.entries({ ask: AskView, map: MapView, things: ThingsView, changes: ChangesView }));

function useLocation() {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  const [path, values] = hash.split(/\?(.*)/);
  const [, name, id] = path.split("/");
  return { name: VIEWS.has(name) ? name : "ask", id, values: Object.fromEntries(new URLSearchParams(values)) };
}

function App() {
  const { name, id, values } = useLocation();
  const { overview, unreachable } = useOverview();
  const [generation, setGeneration] = useState(0);
  const contents = overview && `${overview.keyframes} ${overview.unannotated}`;
  const [shown, setShown] = useState();
  const [wasLost, setWasLost] = useState(false);
  function refresh() {
    setGeneration(generation + 1);
    setShown(contents);
  }
  useEffect(() => {
    if (wasLost && !unreachable) refresh();
    setWasLost(!!unreachable);
  }, [!unreachable]);
  useEffect(() => setShown(contents), [name, overview?.edition, !overview?.keyframes]);
  useEffect(() => void (document.title = `${capital(name)} · ${site.title}`), [name]);

  // Once anything is forgotten, the view starts afresh, and no picture is taken from before.
  const edition = overview?.edition;
  const pictureAddress = useCallback(
    (frame, thing) => address(`api/frames/${frame}.jpg`, { thing, edition: `${edition}-${generation}` }),
    [edition, generation],
  );
  let view = html`<${VIEWS.get(name)} key=${edition} id=${id} values=${values} overview=${overview} />`;
  if (!overview) {
    view = html`<${Loading}>Waiting for the memory<//>`;
  } else if (!overview.keyframes && name !== "ask") {
    view = html`<${Empty}>The memory is empty. It fills as a camera sends frames, or as you index a recording.<//>`;
  } else if (!overview.keeps_things && (name === "things" || name === "changes")) {
    view = html`<${Empty}>This memory keeps no things, since it has no glance model that has been calibrated.<//>`;
  }
  const isBehind = shown && shown !== contents && name !== "ask";
  return html`<${PictureAddress.Provider} value=${pictureAddress}><${Generation.Provider} value=${generation}>
    <header class="top">
      <h1><span class="quiet">shallowstream</span> <bdi>${site.title}</bdi></h1>
      <nav>
        ${[...VIEWS.keys()].map(
          (view) => html`<a href=${link(view)} aria-current=${view === name && "page"}>${capital(view)}</a>`,
        )}
      </nav>
    </header>
    <${Bar} overview=${overview} unreachable=${unreachable} onRefresh=${isBehind && refresh} />
    <main class="stack">${view}</main>
  <//><//>`;
}

render(html`<${App} />`, document.body);
